"""Finite differences that never leave the bounds."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


def least_step(value: Any) -> Any:
    """Enough to change a number, even zero."""
    return abs(value) * np.finfo(float).eps + 1e-300


def roughness(
    values_at: Callable[[np.ndarray], Any],
    centre: np.ndarray,
    steps: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
) -> float:
    """The noise in a function, from high differences along a line; NaN if it fails there.

    It is zero if a step never changes the value, so longer steps must then be tried.
    """
    steps = np.minimum(steps, (upper - lower) / 20) * (
        0.6 + 0.4 * np.cos(np.arange(len(steps))) ** 2
    )
    way = np.where(centre + 8 * steps > upper, -steps, steps)
    values = np.asarray(values_at(centre + np.arange(1, 9)[:, None] * way), float)
    with np.errstate(all="ignore"):
        return float(np.sqrt(np.mean(np.diff(values, 5) ** 2) / 252))


class Stencil(NamedTuple):
    """Two more places for each element: one on each side, or both on the side that has room."""

    centre: np.ndarray
    first: np.ndarray
    second: np.ndarray

    @classmethod
    def around(
        cls, centre: np.ndarray, steps: np.ndarray, lower: np.ndarray, upper: np.ndarray
    ) -> "Stencil":
        steps = np.minimum(np.maximum(steps, 1e-13 * abs(centre)), (upper - lower) / 4)
        up, down = centre + steps, centre - steps
        first = np.where(up > upper, centre - 2 * steps, up)
        return cls(centre, first, np.where(down < lower, centre + 2 * steps, down))

    def rows(self, elements: np.ndarray) -> np.ndarray:
        """The centre with each of `elements` moved to its first place, and then to its second.

        If they have two axes, a whole row of them is moved at once.
        """
        rows, at = np.tile(self.centre, (2, len(elements), 1)), np.arange(len(elements))
        at = at.reshape(at.shape + (1,) * (elements.ndim - 1))
        rows[:, at, elements] = self.first[elements], self.second[elements]
        return rows.reshape(-1, len(self.centre))

    def derivatives(
        self, middle: np.ndarray, found: np.ndarray, elements: np.ndarray
    ) -> np.ndarray:
        """From what was `found` at `rows`; a row for each element. Exact for a quadratic.

        If `elements` has two axes, it says which one moved each number that was found.
        """
        found = found.reshape(2, len(elements), *np.shape(middle))
        axes = (slice(None),) + (None,) * (1 + np.ndim(middle) - elements.ndim)
        a, b = ((end - self.centre)[elements][axes] for end in (self.first, self.second))
        with np.errstate(all="ignore"):
            first, second = (found[0] - middle) / a, (found[1] - middle) / b
            both = (first * b - second * a) / (b - a)
        return np.where(np.isfinite(both), both, np.where(np.isfinite(first), first, second))
