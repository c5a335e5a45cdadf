"""Natural bounds that lie infinitely far out in working coordinates, as zero does in a logarithm.

A descent only creeps towards one, and it can stall on the plateau beside one.
"""

import numpy as np

from credo.density.placing import EDGE
from credo.density.surface import Surface

_DEEP, _LEVELLED = 4.0, 100.0  # from the centre
_MOST_TRIED_ANYWAY = 200
_RUNGS = np.array([0, 1, 2, 3, 4.5, 6, 8, 10, 13, 16, 20, 25, 30.0])
_NEAR = 0.01  # a rise in value that counts as none


def settled(
    surface: Surface, point: np.ndarray, value: float, slack: float
) -> tuple[np.ndarray, float]:
    """Put coordinates on such bounds, or take them off plateaus, where that is better.

    One that has crept far towards its bound goes there unless that is worse by `slack`.
    """
    offset = point - surface.centre
    is_deep = abs(offset) > _DEEP
    tried = np.flatnonzero((is_deep | (len(point) <= _MOST_TRIED_ANYWAY)) & (abs(point) != EDGE))
    moves = []
    for sign in (-1, 1):
        own = _with_an_end(surface, point, tried, sign)
        found = surface.function(_moved(point, own, sign * EDGE)).values
        is_near = is_deep[own] & (sign * offset[own] > 0)
        for at, at_the_end, has_crept in zip(own.tolist(), found, is_near, strict=True):
            places, inside = (
                _ladder(surface, point, at) if has_crept else (point, np.array([np.inf]))
            )
            if inside.min() < np.fmin(value, at_the_end) - slack:
                moves.append((at, places[inside.argmin()]))
            elif at_the_end < value + (slack if has_crept else -slack):
                moves.append((at, sign * EDGE))
    for at, place in moves:
        moved = _moved(point, np.array([at]), place)
        if (found := surface.function(moved).values[0]) < value + slack:
            point, value = moved[0], found
    return point, value


def has_no_floor(surface: Surface, point: np.ndarray, value: float) -> bool:
    """Whether the value is still falling where a bounded density would long have levelled off."""
    if not (is_out := abs(point) == EDGE).any():
        return value == -np.inf
    nearer = np.where(is_out, np.sign(point) * _LEVELLED, point)
    return value == -np.inf or surface.function(nearer[None]).values[0] > value + 1


def lifted(surface: Surface, point: np.ndarray, value: float) -> np.ndarray:
    """Take coordinates off such bounds, as far as costs next to nothing, so that they can move."""
    point = point.copy()
    for at in np.flatnonzero(abs(point) == EDGE).tolist():
        places, found = _ladder(surface, point, at)
        point[at] = places[np.argmax(np.append(found[:-1] < value + _NEAR, True))]
    return point


def _with_an_end(surface: Surface, point: np.ndarray, tried: np.ndarray, sign: int) -> np.ndarray:
    tried = tried[
        surface.is_curved[tried] & np.isinf((surface.lower if sign < 0 else surface.upper)[tried])
    ]
    has_end = np.zeros(len(tried), bool)
    for part in np.array_split(np.arange(len(tried)), 1 + len(tried) // 64):
        far, further = (
            surface.vectors(_moved(point, tried[part], sign * EDGE * k)) for k in (1, 2)
        )
        has_end[part] = (np.isfinite(far) & (far == further)).all(1)
    return tried[has_end]


def _ladder(surface: Surface, point: np.ndarray, at: int) -> tuple[np.ndarray, np.ndarray]:
    """Places from the centre outwards, and the values there."""
    places = surface.centre[at] + np.sign(point[at] - surface.centre[at]) * _RUNGS
    places = np.clip(places, surface.lower[at], surface.upper[at])
    found = surface.function(_moved(point, np.full(len(places), at), places)).values
    return places, np.where(np.isnan(found), np.inf, found)


def _moved(point: np.ndarray, coordinates: np.ndarray, places: np.ndarray | float) -> np.ndarray:
    rows = np.tile(point, (len(coordinates), 1))
    rows[np.arange(len(rows)), coordinates] = places
    return rows
