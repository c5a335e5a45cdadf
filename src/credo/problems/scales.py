"""Linear and logarithmic coordinates, element by element, in NumPy or in JAX."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

# The natural logarithm of each scale's base.
FACTORS = {"lin": 0.0, "log": 1.0, "log10": float(np.log(10))}


@dataclass(frozen=True, eq=False)
class Scales:
    """`factors` has an entry of `FACTORS` for each element along the last axis."""

    factors: np.ndarray

    @functools.cached_property
    def is_linear(self) -> bool:
        return not self.factors.any()

    def scaled(self, natural: Any, xp: Any = np) -> Any:
        if self.is_linear:
            return natural
        is_log = self.factors > 0
        with np.errstate(all="ignore"):
            logarithm = xp.log(xp.where(is_log, natural, 1))
        return xp.where(is_log, logarithm / np.maximum(self.factors, 1), natural)

    def natural(self, scaled: Any, xp: Any = np) -> Any:
        if self.is_linear:
            return scaled
        with np.errstate(over="ignore"):
            return xp.where(self.factors > 0, xp.exp(self.factors * scaled), scaled)

    def slope(self, natural: Any, xp: Any = np) -> Any:
        """Of the natural value, by the scaled one."""
        return xp.where(self.factors > 0, self.factors * natural, 1.0)
