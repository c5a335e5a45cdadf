"""All free hyperparameters as one unconstrained vector."""

import functools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A rising map from the real line to each element's range: identity, exp or logistic.

    `init` is on the natural scale, and NaN where there is none. For a hyperparameter that has one
    of the `structures`, all of these are of its parts. `weights` names those of flows.
    """

    shapes: Mapping[str, tuple[int, ...]]
    lower: np.ndarray
    upper: np.ndarray
    init: np.ndarray
    structures: Mapping[str, Any] = field(default_factory=dict)
    weights: Collection[str] = ()

    @functools.cached_property
    def is_weight(self) -> np.ndarray:
        return self._among(self.weights)

    @functools.cached_property
    def is_structured(self) -> np.ndarray:
        return self._among(self.structures)

    def _among(self, names: Collection[str]) -> np.ndarray:
        sizes = [prod(shape) for shape in self.shapes.values()]
        return np.repeat([name in names for name in self.shapes], sizes)

    @functools.cached_property
    def is_bounded(self) -> np.ndarray:
        return np.isfinite(self.lower) | np.isfinite(self.upper)

    @property
    def outward(self) -> np.ndarray:
        """The way from each coordinate's bound: 1, -1, or 0 if it has none."""
        return np.where(np.isfinite(self.lower), 1, -1 * np.isfinite(self.upper))

    @property
    def start(self) -> np.ndarray:
        """The `init` where there is one, and zero elsewhere."""
        return np.nan_to_num(self.free(self.init))

    @functools.cached_property
    def _terms(self) -> tuple[np.ndarray, ...]:
        has_lower, has_upper = np.isfinite(self.lower), np.isfinite(self.upper)
        is_between = has_lower & has_upper
        bound = np.where(has_lower, self.lower, np.where(has_upper, self.upper, 0))
        width = np.where(is_between, np.nan_to_num(self.upper) - bound, self.outward)
        return bound, width, self.outward, is_between

    def natural(self, free: Any, xp: Any = np) -> Any:
        bound, width, outward, is_between = self._terms
        growth = xp.exp((outward * free).clip(-300, 300))
        return xp.where(self.is_bounded, bound + width * growth / (1 + is_between * growth), free)

    def free(self, natural: np.ndarray) -> np.ndarray:
        above = np.where(np.isfinite(self.lower), natural - self.lower, 1)
        below = np.where(np.isfinite(self.upper), self.upper - natural, 1)
        return np.where(self.is_bounded, np.log(above) - np.log(below), natural)

    def named(self, flat: Any) -> dict[str, Any]:
        """Split the last axis into the hyperparameters."""
        return split(flat, tuple(self.shapes.items()))

    def values(self, free: Any, xp: Any = np) -> dict[str, Any]:
        """The hyperparameters as the model takes them."""
        named = self.named(self.natural(free, xp))
        return named | {name: each.build(named[name], xp) for name, each in self.structures.items()}

    def located(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """The inverse of `values`."""
        parts = {name: each.parts(values[name]) for name, each in self.structures.items()}
        return self.free(np.hstack([np.ravel(parts.get(n, values[n])) for n in self.shapes]))

    def elements(self, free: np.ndarray) -> np.ndarray:
        """For each coordinate, the element of the `values` that it chiefly sets."""
        flat = {
            n: v.reshape(*free.shape[:-1], prod(v.shape[free.ndim - 1 :]))
            for n, v in self.values(free).items()
        }
        flat |= {name: flat[name][..., each.places] for name, each in self.structures.items()}
        return np.concatenate(list(flat.values()), -1)


def split(flat: Any, shapes: tuple[tuple[str, tuple[int, ...]], ...]) -> dict[str, Any]:
    parts, start = {}, 0
    for name, shape in shapes:
        end = start + prod(shape)
        parts[name] = flat[..., start:end].reshape(flat.shape[:-1] + shape)
        start = end
    return parts
