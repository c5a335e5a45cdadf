"""All free hyperparameters as one unconstrained vector."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A rising map from the real line to each element's range: identity, exp or logistic.

    `init` is on the natural scale, and NaN where there is none.
    """

    shapes: Mapping[str, tuple[int, ...]]
    lower: np.ndarray
    upper: np.ndarray
    init: np.ndarray

    @property
    def is_bounded(self) -> np.ndarray:
        return np.isfinite(self.lower) | np.isfinite(self.upper)

    @property
    def start(self) -> np.ndarray:
        """The `init` where there is one, and zero elsewhere."""
        return np.nan_to_num(self.free(self.init))

    def natural(self, free: Any, xp: Any = np) -> Any:
        has_lower, has_upper = np.isfinite(self.lower), np.isfinite(self.upper)
        lower, upper = np.where(has_lower, self.lower, 0), np.where(has_upper, self.upper, 0)
        growth = xp.exp(xp.clip(free, -300, 300))
        bounded = xp.where(has_lower, lower + growth, upper - 1 / growth)
        between = lower + (upper - lower) * (growth / (1 + growth))
        return xp.where(has_lower & has_upper, between, xp.where(self.is_bounded, bounded, free))

    def free(self, natural: np.ndarray) -> np.ndarray:
        above = np.where(np.isfinite(self.lower), natural - self.lower, 1)
        below = np.where(np.isfinite(self.upper), self.upper - natural, 1)
        return np.where(self.is_bounded, np.log(above) - np.log(below), natural)

    def named(self, flat: Any) -> dict[str, Any]:
        """Split the last axis into the hyperparameters."""
        return split(flat, tuple(self.shapes.items()))


def split(flat: Any, shapes: tuple[tuple[str, tuple[int, ...]], ...]) -> dict[str, Any]:
    parts, start = {}, 0
    for name, shape in shapes:
        end = start + int(np.prod(shape))
        parts[name] = flat[..., start:end].reshape(flat.shape[:-1] + shape)
        start = end
    return parts
