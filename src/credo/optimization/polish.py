"""Take the end of a descent to the mode itself, with the true curvature."""

from dataclasses import dataclass

import numpy as np

from credo.density.placing import EDGE
from credo.density.surface import Surface
from credo.optimization.dispatch import Dispatcher
from credo.optimization.ends import has_no_floor, settled
from credo.optimization.laplace import MOST_COORDINATES, Laplace, on_bounds

_PASSES, NOISE_ALLOWED = 5, 10
_FINE, _LEVEL, _UNSETTLED = 1e-15, 1e-7, 1e-3  # in units


@dataclass(frozen=True, eq=False)
class Mode:
    """`laplace` is None if there are too many coordinates. `reason` is the last error raised."""

    point: np.ndarray
    value: float
    laplace: Laplace | None
    is_level: bool
    reason: str
    is_bottomless: bool = False


def polish(
    surface: Surface, dispatcher: Dispatcher, point: np.ndarray, value: float, unit: float
) -> Mode:
    """Repeat until a pass gains nothing. A saddle is left by its way down."""
    for _ in range(_PASSES):
        before, slack = value, _LEVEL * unit + 1e-12 * abs(value)
        point, value = settled(surface, point, value, slack)
        if has_no_floor(surface, point, value):
            return Mode(point, value, None, False, "", is_bottomless=True)
        laplace = Laplace.at(surface, point) if len(point) <= MOST_COORDINATES else None
        start, memory = point, laplace.memory if laplace else None
        if laplace and (way := laplace.way_down) is not None:
            start = _downhill(surface, point, value, way)
        end = dispatcher.alone(start, abs(point) == EDGE, memory, tolerance=_FINE, unit=unit)
        bounds = on_bounds(surface, point)
        if end.value[0] <= value + 1e-15 * abs(value):
            point, value = end.point[0], float(end.value[0])
        noise = NOISE_ALLOWED * laplace.noise if laplace else 0.0
        is_same = before - value <= slack + noise
        if is_same and (bounds == on_bounds(surface, point)).all():
            break
    if laplace:
        is_same &= laplace.promise < _UNSETTLED * unit + noise and not laplace.walls.any()
    return Mode(point, value, laplace, is_same, end.reason[0])


def _downhill(surface: Surface, point: np.ndarray, value: float, way: np.ndarray) -> np.ndarray:
    lengths = np.outer([-1, 1], np.geomspace(1e-3, 10, 5)).reshape(-1, 1)
    rows = np.where(way == 0, point, np.clip(point + lengths * way, surface.lower, surface.upper))
    found = np.nan_to_num(surface.function(rows).values, nan=np.inf)
    return rows[found.argmin()] if found.min() < value else point
