"""The randomness that a simulation consumes.

Small sites read rows of a matrix made on the host, which can be quasi-random. Large sites, sites
inside a scan and families with no known recipe use a JAX key, of which each draw has its own.
"""

from dataclasses import dataclass
from enum import Enum
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special
from scipy.stats import qmc

from credo.runtime.seeds import name_code

MOST_ROWS = 512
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
    """Hands one site its share of the noise of one draw, noting the rows taken in `layout`."""

    def __init__(
        self, site: str, rows: jax.Array, key: jax.Array, layout: list[Request], most: int
    ) -> None:
        self._site, self._rows, self._key, self._layout, self._most = site, rows, key, layout, most
        self._keys_taken = 0

    def take(self, kind: Kind, shape: tuple[int, ...]) -> jax.Array:
        start, size = row_count(self._layout), prod(shape)
        if size <= self._most and start + size <= MOST_ROWS:
            self._layout.append(Request(self._site, kind, size))
            return jax.lax.slice(self._rows, (start,), (start + size,)).reshape(shape)
        if kind is Kind.UNIFORM:
            return jax.random.uniform(self.key(), shape, minval=np.finfo(float).eps)
        normal = jax.random.normal(self.key(), shape)
        return normal if kind is Kind.NORMAL else jnp.abs(normal)

    def key(self) -> jax.Array:
        self._keys_taken += 1
        return jax.random.fold_in(self._key, name_code(f"{self._site} {self._keys_taken}"))


def row_count(layout: Layout | list[Request]) -> int:
    return sum(request.size for request in layout)


class Noise:
    """An endless sequence of draws' worth of noise, for one layout."""

    def __init__(self, layout: Layout, random: np.random.Generator, *, quasi: bool) -> None:
        self._layout, self._random = layout, random
        self._rows = row_count(layout)
        self._sobol = qmc.Sobol(self._rows, bits=_SOBOL_BITS, rng=random) if quasi else None

    def next(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Return (rows, size) numbers and (2, size) key words."""
        if self._sobol is None or not self._rows:
            source = np.maximum(self._random.random((self._rows, size)), np.finfo(float).eps)
        else:
            balanced = 1 << (size - 1).bit_length()
            source = self._sobol.random(balanced)[:size].T + 2.0 ** -(_SOBOL_BITS + 1)
        rows = np.empty((self._rows, size))
        starts = np.cumsum([0, *(request.size for request in self._layout)])
        # The best Sobol dimensions go to the smallest sites, whatever order the model has them in.
        placed = sorted(
            zip(self._layout, starts, strict=False), key=lambda p: (p[0].size, p[0].site)
        )
        taken = 0
        for request, start in placed:
            uniform = source[taken : taken + request.size]
            rows[start : start + request.size] = _shaped(request.kind, uniform)
            taken += request.size
        return rows, self._random.integers(2**32, size=(2, size), dtype=np.uint32)


def _shaped(kind: Kind, uniform: np.ndarray) -> Any:
    if kind is Kind.UNIFORM:
        return uniform
    return special.ndtri(uniform if kind is Kind.NORMAL else (1 + uniform) / 2)
