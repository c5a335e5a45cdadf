"""The randomness that a simulation consumes.

Small sites read from numbers made on the host, which can be quasi-random. Large sites, sites
inside a scan and families with no known recipe use a JAX key, of which each draw has its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special
from scipy.stats import qmc

from credo.runtime.keys import key_words
from credo.runtime.seeds import name_code

NOISE_WIDTH = 2048
_SOBOL_BITS = 30


class Kind(Enum):
    UNIFORM = "uniform"
    NORMAL = "normal"
    HALF_NORMAL = "half normal"


@dataclass(frozen=True)
class Request:
    site: str
    kind: Kind
    size: int


type Layout = tuple[Request, ...]


class Tap:
    """Hands one site its share of the noise of one draw, noting the numbers taken in `layout`."""

    def __init__(
        self, site: str, numbers: jax.Array, key: jax.Array, layout: list[Request], most: int
    ) -> None:
        self._site, self._numbers, self._key = site, numbers, key
        self._layout, self._most = layout, most
        self._keys_taken = 0

    def take(self, kind: Kind, shape: tuple[int, ...]) -> jax.Array:
        start, size = width_of(self._layout), prod(shape)
        if size <= self._most and start + size <= NOISE_WIDTH:
            self._layout.append(Request(self._site, kind, size))
            return jax.lax.slice(self._numbers, (start,), (start + size,)).reshape(shape)
        if kind is Kind.UNIFORM:
            return jax.random.uniform(self.key(), shape, minval=np.finfo(float).eps)
        normal = jax.random.normal(self.key(), shape)
        return normal if kind is Kind.NORMAL else jnp.abs(normal)

    def key(self) -> jax.Array:
        self._keys_taken += 1
        return jax.random.fold_in(self._key, name_code(f"{self._site} {self._keys_taken}"))


def width_of(layout: Layout | list[Request]) -> int:
    return sum(request.size for request in layout)


class Noise:
    """An endless sequence of draws' worth of noise, for one layout."""

    def __init__(self, layout: Layout, random: np.random.Generator, *, quasi: bool) -> None:
        self._places, self._random = list(_places(layout)), random
        self._width = width_of(layout)
        self._sobol = qmc.Sobol(self._width, bits=_SOBOL_BITS, rng=random) if quasi else None

    def next(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Return numbers and key words, a line of each for each draw."""
        if self._sobol is None or not self._width:
            source = np.maximum(self._random.random((size, self._width)), np.finfo(float).eps)
        else:
            balanced = 1 << (size - 1).bit_length()
            source = self._sobol.random(balanced)[:size] + 2.0 ** -(_SOBOL_BITS + 1)
        numbers = np.empty((size, self._width))
        for kind, taken, given in self._places:
            numbers[:, given] = _shaped(kind, source[:, taken])
        return numbers, key_words(self._random, size)


def _places(layout: Layout) -> Iterator[tuple[Kind, slice, slice]]:
    """The best Sobol dimensions go to the smallest sites, whatever order the model has them in."""
    starts, taken = np.cumsum([0, *(request.size for request in layout)]), 0
    for at in sorted(range(len(layout)), key=lambda at: (layout[at].size, layout[at].site)):
        yield (
            layout[at].kind,
            slice(taken, taken + layout[at].size),
            slice(starts[at], starts[at + 1]),
        )
        taken += layout[at].size


def _shaped(kind: Kind, uniform: np.ndarray) -> Any:
    if kind is Kind.UNIFORM:
        return uniform
    return special.ndtri(uniform if kind is Kind.NORMAL else (1 + uniform) / 2)
