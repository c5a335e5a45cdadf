"""Follow one element's profile from the mode, in one direction, to where it crosses a level."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

_STRIDE, _OVERSHOOT, _CLOSE = 0.3, 0.25, 2e-4  # in signed roots
_MOST_STEPS, _MOST_REFINEMENTS = 120, 6
_REACH = 1e4  # times the element's own size
_FEWEST_ACROSS = 10


class Stop(NamedTuple):
    """A point on a profile. `place` is the coordinate that the walk moves."""

    place: float
    element: float
    value: float
    point: np.ndarray


@dataclass(eq=False)
class Walk:
    """A coroutine that yields a place with a guess at the point, and is sent the `Stop` there.

    Attributes:
        step: The first, with the sign of the direction.
        limit: The last place in that direction.
        size: A change in the element that counts as large.
        floor, root: The value at the mode, and the level as the root of twice the rise.
        is_tethered: Whether a place is a target for the element itself.
        ending: "crossed", "bound", "open", or "lost" if the walk could not go on.
    """

    stops: list[Stop]
    step: float
    tangent: np.ndarray
    limit: float
    size: float
    floor: float
    root: float
    is_tethered: bool
    ending: str = "lost"
    crossing: Stop | None = field(default=None, init=False)

    def run(self) -> Generator[tuple[float, np.ndarray], Stop]:
        first, step, tangent = self.stops[0], self.step, self.tangent
        longest = abs(self.limit - first.place) / _FEWEST_ACROSS
        for _ in range(_MOST_STEPS):
            last = self.stops[-1]
            if last.place == self.limit:
                self.ending = "bound"
                break
            step = np.sign(step) * min(abs(step), longest)
            place = (
                self.limit if abs(self.limit - last.place) < 1.01 * abs(step) else last.place + step
            )
            stop = yield place, last.point + (place - last.place) * tangent
            gain = abs(self._root(stop) - self._root(last))
            if not gain < 2.5 * _STRIDE and abs(step) > 1e-4 * abs(self.step):
                step, tangent = step / 3, 0 * tangent  # the guess may have been at fault
                continue
            if not np.isfinite(stop.value):
                break
            self.stops.append(stop)
            if self._root(stop) > self.root + _OVERSHOOT:
                break
            gone = abs(stop.element - first.element)
            if gone > _REACH * self.size:
                self.ending = "open"
                break
            moved, least = abs(stop.element - last.element), 0.01 * abs(step) * self.is_tethered
            if moved <= max(1e-5 * gone, least) and abs(step) >= abs(self.step):
                self.ending = "bound"
                break
            tangent = (stop.point - last.point) / (place - last.place)
            step *= np.clip(_STRIDE / max(gain, 1e-9), 0.5, 2)
        yield from self._cross()

    def _cross(self) -> Generator[tuple[float, np.ndarray], Stop]:
        """Close in on the outermost crossing. The root is nearly linear, so secants are quick."""
        if self._root(self.stops[-1]) < self.root:
            return
        at = max(at for at, stop in enumerate(self.stops) if self._root(stop) < self.root)
        inner, outer = self.stops[at : at + 2]
        for _ in range(_MOST_REFINEMENTS):
            guess = self._between(inner, outer)
            stop = yield guess.place, guess.point
            if not np.isfinite(stop.value):
                break
            self.stops.append(stop)
            inner, outer = (stop, outer) if self._root(stop) < self.root else (inner, stop)
            if abs(self._root(stop) - self.root) < _CLOSE:
                break
        self.ending, self.crossing = "crossed", self._between(inner, outer)

    def _between(self, inner: Stop, outer: Stop) -> Stop:
        share = (self.root - self._root(inner)) / (self._root(outer) - self._root(inner))
        return Stop(*(a + share * (b - a) for a, b in zip(inner, outer, strict=True)))  # type: ignore[operator]

    def _root(self, stop: Stop) -> float:
        return float(np.sqrt(2 * np.maximum(stop.value - self.floor, 0)))
