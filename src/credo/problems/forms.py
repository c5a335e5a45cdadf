"""The usual priors in closed form, so that a search over NumPy code need compile nothing.

Each gives the log density, less its constant, and its slope. `xp` is NumPy or JAX's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from credo.runtime.slopes import Slopes

type Form = Callable[..., tuple[Any, Any]]


def normal(xp: Any, z: Any) -> tuple[Any, Any]:
    return -0.5 * z * z, -z


def laplace(xp: Any, z: Any) -> tuple[Any, Any]:
    return -abs(z), -xp.sign(z)


def student(xp: Any, z: Any, freedom: Any = 1.0) -> tuple[Any, Any]:
    return -(freedom + 1) / 2 * xp.log1p(z * z / freedom), -(freedom + 1) * z / (freedom + z * z)


def uniform(xp: Any, z: Any) -> tuple[Any, Any]:
    return 0 * z, 0 * z


def log_uniform(xp: Any, z: Any, low: Any, high: Any) -> tuple[Any, Any]:
    return -xp.log(z), -1 / z


def log_normal(xp: Any, z: Any, spread: Any) -> tuple[Any, Any]:
    logarithm = xp.log(z)
    return -logarithm * (1 + logarithm / (2 * spread**2)), -(1 + logarithm / spread**2) / z


def log_laplace(xp: Any, z: Any, rate: Any) -> tuple[Any, Any]:
    logarithm = xp.log(z)
    power = 1 + rate * xp.sign(logarithm)
    return -power * logarithm, -power / z


def weibull(xp: Any, z: Any, shape: Any) -> tuple[Any, Any]:
    value, slope = _power(xp, z, shape - 1)
    return value - z**shape, slope - shape * z ** (shape - 1)


def gamma(xp: Any, z: Any, shape: Any) -> tuple[Any, Any]:
    value, slope = _power(xp, z, shape - 1)
    return value - z, slope - 1


def beta(xp: Any, z: Any, a: Any, b: Any) -> tuple[Any, Any]:
    (left, rising), (right, falling) = _power(xp, z, a - 1), _power(xp, 1 - z, b - 1)
    return left + right, rising - falling


def _power(xp: Any, base: Any, exponent: Any) -> tuple[Any, Any]:
    base = xp.where(exponent == 0, 1, base)
    return exponent * xp.log(base), exponent / base


@dataclass(frozen=True, eq=False)
class ClosedForm:
    """Less the log density of independent elements that are all of one family."""

    form: Form
    location: np.ndarray
    scale: np.ndarray
    shapes: tuple[np.ndarray, ...]
    constant: float

    def __call__(self, rows: np.ndarray) -> Slopes:
        values, slopes = self.form(np, (rows - self.location) / self.scale, *self.shapes)
        return Slopes(-values.sum(1) - self.constant, slopes / -self.scale, {})

    def traced(self, vector: Any) -> Any:
        z = (vector - self.location) / self.scale
        return -self.form(vector.__array_namespace__(), z, *self.shapes)[0].sum() - self.constant
