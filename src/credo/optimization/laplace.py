"""The curvature at a mode, from differences of gradients, and the errors that follow from it."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np

from credo.density.placing import EDGE
from credo.density.surface import Surface
from credo.optimization.curvature import inverted
from credo.optimization.jacobian import jacobian
from credo.runtime.differences import Stencil

MOST_COORDINATES = 1000
_WEAK = 1e-5  # an eigenvalue of the Hessian with a unit diagonal
_RUNGS = 10.0 ** np.arange(-3, 4)
_SHARE = 1e-4  # of a flat direction, above which an element is undetermined


def on_bounds(surface: Surface, point: np.ndarray) -> np.ndarray:
    return (point <= surface.lower) | (point >= surface.upper) | (abs(point) == EDGE)


@dataclass(frozen=True, eq=False)
class Laplace:
    """The quadratic model of a surface at a point.

    Attributes:
        held: The coordinates that are on a bound or a kink. The `hessian` is zero for them.
        units: The distance in each coordinate alone over which the value rises by a half.
        walls: The coordinates in which the value falls towards where it cannot be computed.
        noise: In the value. With any, the curvature is measured over long steps.
    """

    surface: Surface
    point: np.ndarray
    value: float
    gradient: np.ndarray
    hessian: np.ndarray
    held: np.ndarray
    kinks: np.ndarray
    units: np.ndarray
    walls: np.ndarray
    noise: float

    @classmethod
    def at(cls, surface: Surface, point: np.ndarray) -> Self:
        (value,), (gradient,), _ = surface.function(point[None])
        free, noise = np.flatnonzero(~on_bounds(surface, point)), surface.noise(point)
        walls = np.zeros(len(point), bool)

        def rows(steps: np.ndarray) -> np.ndarray:
            found = np.zeros((len(point),) * 2)
            stencil = Stencil.around(point, steps, surface.lower, surface.upper)
            values, slopes, _ = surface.function(stencil.rows(free))
            walls[free] = ~np.isfinite(values).reshape(2, -1).all(0)
            found[free] = stencil.derivatives(gradient, slopes, free)
            return found

        def units_of(hessian: np.ndarray) -> np.ndarray:
            return np.fmin(abs(hessian.diagonal()) ** -0.5, surface.widths)

        if noise:
            share = min(30 * noise**0.5, 1.0)
            units = units_of(rows(share * units_of(rows(0.03 * surface.widths))))
            rough = hessian = rows(share * units)
        else:
            units = units_of(rows(1e-6 * surface.widths))
            rough, hessian = rows(1e-2 * units), rows(1e-3 * units)
        walls &= abs(gradient) * surface.widths > 0.01
        # Across a kink the gradient jumps, so differences grow as the step shrinks.
        kinks = (hessian.diagonal() > 3 * abs(rough.diagonal())) & (units < surface.widths / 10)
        kinks &= ~walls
        held = on_bounds(surface, point) | kinks | walls | ~np.isfinite(hessian.diagonal())
        hessian = np.nan_to_num(np.where(held[:, None] | held, 0, hessian), posinf=0, neginf=0)
        gradient = np.where(held, 0, np.nan_to_num(gradient))
        hessian = (hessian + hessian.T) / 2
        return cls(surface, point, value, gradient, hessian, held, kinks, units, walls, noise)

    @functools.cached_property
    def memory(self) -> np.ndarray:
        """For a descent from here."""
        return inverted(self.hessian[None], self.held[None], self.units**2, 1e-8)[0]

    @property
    def promise(self) -> float:
        """The fall that a Newton step expects."""
        return float(np.square(self.gradient @ self._axes[0]).sum() / 2)

    @property
    def way_down(self) -> np.ndarray | None:
        """At a saddle, the direction in which the surface curves down most."""
        values, vectors, _ = self._spectrum
        return vectors[:, 0] if len(values) and values[0] < -1e-3 else None

    @functools.cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Eigenvalues; their directions in working coordinates; and the diagonal's scale."""
        free, diagonal = ~self.held, abs(self.hessian.diagonal())
        scale = np.where(diagonal > 0, diagonal**-0.5, self.units)
        values, vectors = np.linalg.eigh((self.hessian * scale * scale[:, None])[free][:, free])
        directions = np.zeros((len(scale), len(values)))
        directions[free] = vectors * scale[free, None]
        return values, directions, scale

    @functools.cached_property
    def _axes(self) -> tuple[np.ndarray, np.ndarray]:
        """A square root of the covariance, and the flat directions; both as columns."""
        values, directions, _ = self._spectrum
        values = values.copy()
        for at in np.flatnonzero(values < _WEAK):
            values[at] = self._weak_curvature(directions[:, at])
        is_curved = values > 0
        return directions[:, is_curved] / np.sqrt(values[is_curved]), directions[:, ~is_curved]

    def _weak_curvature(self, direction: np.ndarray) -> float:
        """Zero, unless longer and longer steps agree on it; along a ridge they do not."""
        ends = self.point + np.outer([-_RUNGS, _RUNGS], direction).reshape(2, len(_RUNGS), -1)
        inside = ((self.surface.lower <= ends) & (ends <= self.surface.upper)).all((0, 2))
        if inside.sum() < 3:
            return 0.0
        gradients = self.surface.function(ends[:, inside].reshape(-1, len(direction))).gradients
        slopes = (np.where(self.held, 0, gradients) @ direction).reshape(2, -1)
        found = (slopes[1] - slopes[0]) / (2 * _RUNGS[inside])
        agree = (abs(np.diff(found)) < 0.02 * found[1:]) & (found[1:] > 1e-15)
        steady = np.flatnonzero(agree[:-1] & agree[1:])
        return found[steady[-1] + 1] if steady.size else 0.0

    @functools.cached_property
    def runaways(self) -> np.ndarray:
        """Coordinates in which the value does not rise on one side, though no bound is near."""
        surface, root = self.surface, self._axes[0]
        errors = np.linalg.norm(root, axis=1)
        found = np.zeros(len(errors), bool)
        suspects = np.flatnonzero(errors > surface.widths)
        if suspects.size:
            ways = root[suspects] @ root.T / errors[suspects, None]
            for sign in (-1, 1):
                reach = np.minimum(
                    1, 10 * (surface.widths + abs(self.point))[suspects] / errors[suspects]
                )
                ends = self.point + sign * reach[:, None] * ways
                inside = np.flatnonzero(((surface.lower <= ends) & (ends <= surface.upper)).all(1))
                rises = surface.function(ends[inside]).values - self.value
                found[suspects[inside]] |= rises < 1e-3 * reach[inside] ** 2
        return found

    @functools.cached_property
    def slopes(self) -> np.ndarray:
        """Of each natural element, as a row, by each coordinate."""
        return jacobian(self.surface, self.point, 1e-4 * self.units).toarray()

    def covariance(self) -> np.ndarray:
        """Of the natural elements. It is NaN for one on a bound, and infinite if undetermined."""
        (root, flat), scale = self._axes, self._spectrum[2]
        slopes = np.where(self.held, 0, self.slopes)
        spread, size = slopes @ root, np.linalg.norm(slopes * scale, axis=1)
        covariance = spread @ spread.T
        is_open = np.linalg.norm(slopes @ flat, axis=1) > _SHARE * size
        is_open |= (slopes[:, self.runaways] != 0).any(1)
        # An element of a simplex, say, is on its bound though other coordinates scale it.
        vector = self.surface.vectors(self.point[None])[0]
        is_unknown = (
            is_open | (size == 0) | ((abs(vector) < 1e-20) & (abs(self.point) == EDGE).any())
        )
        covariance[is_unknown], covariance[:, is_unknown] = np.nan, np.nan
        covariance[is_open, is_open] = np.inf
        return covariance
