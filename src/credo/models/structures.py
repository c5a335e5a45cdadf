"""Hyperparameters whose elements are bound together, as a simplex's or a covariance's are.

Each is built from `parts` that have plain bounds. `xp` is NumPy or JAX's.
"""

import abc
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Structure(abc.ABC):
    size: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size,)

    @property
    def places(self) -> np.ndarray:
        """For each part, the flat index of the element that it chiefly sets."""
        return np.arange(len(self.box[0]))

    @property
    @abc.abstractmethod
    def box(self) -> tuple[np.ndarray, np.ndarray]: ...

    @abc.abstractmethod
    def build(self, parts: Any, xp: Any = np) -> Any:
        """The parts run along the last axis."""

    @abc.abstractmethod
    def parts(self, value: np.ndarray) -> np.ndarray: ...

    def holds(self, value: np.ndarray) -> bool:
        try:
            with np.errstate(all="ignore"):
                parts, (lower, upper) = self.parts(value), self.box
                is_inside = ((lower < parts) & (parts < upper)).all()
                tolerance = 1e-6 * abs(value).max()
                return bool(is_inside and np.allclose(self.build(parts), value, 0, tolerance))
        except np.linalg.LinAlgError:
            return False


@dataclass(frozen=True)
class Simplex(Structure):
    """The parts are logarithms of ratios to the last element."""

    @property
    def box(self) -> tuple[np.ndarray, np.ndarray]:
        return np.full(self.size - 1, -np.inf), np.full(self.size - 1, np.inf)

    def build(self, parts: Any, xp: Any = np) -> Any:
        ratios = xp.exp(xp.concatenate([parts, 0 * parts[..., :1]], -1).clip(-300, 300))
        return ratios / ratios.sum(-1, keepdims=True)

    def parts(self, value: np.ndarray) -> np.ndarray:
        return np.log(value[:-1] / value[-1])


@dataclass(frozen=True)
class Ordered(Structure):
    """The parts are the first element, and the gaps."""

    least: float

    @property
    def box(self) -> tuple[np.ndarray, np.ndarray]:
        return np.append(self.least, np.zeros(self.size - 1)), np.full(self.size, np.inf)

    def build(self, parts: Any, xp: Any = np) -> Any:
        return xp.cumsum(parts, -1)

    def parts(self, value: np.ndarray) -> np.ndarray:
        return np.diff(value, prepend=0)


@dataclass(frozen=True)
class Matrix(Structure):
    """The parts are any standard deviations, and then the partial correlations."""

    has_scales: bool
    is_factor: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return self.size, self.size

    @property
    def places(self) -> np.ndarray:
        return np.append(np.arange(self._scales) * (self.size + 1), self._below)

    @property
    def box(self) -> tuple[np.ndarray, np.ndarray]:
        counts = self._scales, len(self._below)
        return np.repeat([0.0, -1], counts), np.repeat([np.inf, 1], counts)

    def build(self, parts: Any, xp: Any = np) -> Any:
        sources = np.zeros(self.size**2, int)
        sources[self._below] = self._scales + np.arange(len(self._below))
        partial = xp.tril(parts[..., sources.reshape(self.shape)], -1)
        rest = 1 - partial**2
        left = xp.concatenate([xp.ones_like(rest[..., :1]), xp.cumprod(rest[..., :-1], -1)], -1)
        factor = (partial + np.eye(self.size)) * xp.sqrt(left)
        factor = factor * parts[..., : self.size, None] if self.has_scales else factor
        return factor if self.is_factor else factor @ factor.mT

    def parts(self, value: np.ndarray) -> np.ndarray:
        factor = value if self.is_factor else np.linalg.cholesky(value)
        left = np.sqrt(np.cumsum(factor[:, ::-1] ** 2, -1)[:, ::-1])
        return np.append(left[: self._scales, 0], factor.flat[self._below] / left.flat[self._below])

    @property
    def _scales(self) -> int:
        return self.size * self.has_scales

    @property
    def _below(self) -> np.ndarray:
        return np.flatnonzero(np.tri(self.size, k=-1))
