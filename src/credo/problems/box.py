"""The flat vector of a problem's parameters: its bounds, its scales and its free elements."""

import functools
from dataclasses import dataclass

import numpy as np

from credo.problems.scales import Scales


@dataclass(frozen=True, eq=False)
class Box:
    """Bounds are natural. A `point` has the free elements alone, on the working `scales`."""

    lower: np.ndarray
    upper: np.ndarray
    scales: Scales

    @functools.cached_property
    def free(self) -> np.ndarray:
        return np.flatnonzero(self.lower < self.upper)

    @functools.cached_property
    def inner(self) -> "Box":
        """Of the free elements."""
        return self[self.free]

    def __getitem__(self, elements: np.ndarray) -> "Box":
        return Box(
            self.lower[elements], self.upper[elements], Scales(self.scales.factors[elements])
        )

    @functools.cached_property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The bounds on the working scales."""
        return self.scales.scaled(self.lower), self.scales.scaled(self.upper)

    def points(self, vectors: np.ndarray) -> np.ndarray:
        return self.inner.scales.scaled(vectors[..., self.free])

    def vectors(self, points: np.ndarray) -> np.ndarray:
        """An element on a bound gets that bound exactly."""
        inner, values = self.inner, points
        if not inner.scales.is_linear:
            values = np.clip(inner.scales.natural(points), inner.lower, inner.upper)
            values = np.where(points <= inner.ends[0], inner.lower, values)
            values = np.where(points >= inner.ends[1], inner.upper, values)
        if len(self.free) == len(self.lower):
            return values
        vectors = np.tile(self.lower, (len(points), 1))
        vectors[:, self.free] = values
        return vectors
