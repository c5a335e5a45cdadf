"""Walk the profiles of many elements side by side."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Executor
from typing import Any

import numpy as np
from scipy import sparse

from credo.density.placing import EDGE
from credo.density.surface import Surface
from credo.optimization.descent import Descender, Descents
from credo.optimization.dispatch import Dispatcher
from credo.optimization.ends import lifted
from credo.optimization.jacobian import jacobian
from credo.optimization.laplace import MOST_COORDINATES, Laplace
from credo.optimization.tether import EXTRA, Tethered
from credo.optimization.walk import Stop, Walk

_TOLERANCE, _SLACK = 1e-7, 0.1  # the slack is a share of the first step


class Profiler:
    """Profiles from one `point` of a surface.

    Attributes:
        movable: The natural elements that are not fixed.
        lowest: The best stop that any walk has made.
        is_interrupted: Whether Ctrl-C ended the walks.
    """

    def __init__(self, surface: Surface, point: np.ndarray, executor: Executor | None) -> None:
        self._surface, self._executor, self._mode = surface, executor, point
        self.value = float(surface.function(point[None]).values[0])
        self._point = lifted(surface, point, self.value)
        self._vector = surface.vectors(point[None])[0]
        self._slopes = jacobian(surface, self._point, 1e-6 * surface.widths)
        self._sources = self._slopes != 0
        self.movable = np.flatnonzero(self._sources.sum(1))
        self._memory, self._errors = None, 0.1 * surface.widths
        if len(point) <= MOST_COORDINATES:
            self._memory = Laplace.at(surface, self._point).memory
            self._errors = np.minimum(np.sqrt(self._memory.diagonal()), surface.widths / 2)
        self.lowest, self.is_interrupted = Stop(0, 0, self.value, point), False

    def walks(
        self, elements: list[int], root: float, report: Callable[[int], None]
    ) -> dict[int, list[Walk]]:
        """For each element, the walk to lower values and the walk to higher ones."""
        walks = {element: list(self._walks(element, root)) for element in elements}
        for is_tethered in (False, True):
            own = [e for e in elements if self._is_tethered(e) == is_tethered]
            going = [(element, walk.run()) for element in own for walk in walks[element]]
            if going and not self.is_interrupted:
                self._follow(going, is_tethered, report)
        return walks

    def _is_tethered(self, element: int) -> bool:
        owners = [self._surface.owners[at] for at in self._sources[[element]].indices]
        return owners != [self._surface.naming.labels[element]]

    def _walks(self, element: int, root: float) -> Iterator[Walk]:
        surface, point, slopes = self._surface, self._point, self._slopes[[element]].toarray()[0]
        sources, value = np.flatnonzero(slopes), self._vector[element]
        covariance = sparse.diags_array(self._errors**2) if self._memory is None else self._memory
        error = float(np.linalg.norm(slopes * self._errors))
        middle, far = surface.vectors(np.stack([surface.centre, surface.centre + surface.widths]))
        size = abs(value) + abs(far - middle)[element] + error
        for direction in (-1, 1):
            if self._is_tethered(element):
                place, way, limit = value, covariance @ slopes, direction * np.inf
                tangent = way / (slopes @ way)
                step = direction * 0.3 * min(error, np.sqrt(slopes @ way))
            else:
                at, sign = sources[0], direction * np.sign(slopes[sources[0]])
                place, step = point[at], sign * 0.3 * self._errors[at]
                limit = (surface.lower if sign < 0 else surface.upper)[at]
                limit = place if self._mode[at] == sign * EDGE else limit
                tangent = covariance @ (np.arange(len(point)) == at)
                tangent /= tangent[at]
            first = Stop(place, value, self.value, point)
            yield Walk(
                [first], step, tangent, limit, size, self.value, root, self._is_tethered(element)
            )

    def _follow(self, going: list[Any], is_tethered: bool, report: Callable[[int], None]) -> None:
        dispatcher = self._dispatcher(is_tethered)
        asked = [(*each, request) for each in going if (request := _resume(each[1], None))]
        while asked:
            stops = self._stops(dispatcher, is_tethered, asked)
            if dispatcher.stop:
                self.is_interrupted = True
                return
            self.lowest = min([self.lowest, *stops], key=lambda stop: stop.value)
            pairs = zip(asked, stops, strict=True)
            asked = [(e, run, r) for (e, run, _), stop in pairs if (r := _resume(run, stop))]
            report(len(going) - len(asked))

    def _dispatcher(self, is_tethered: bool) -> Dispatcher:
        surface, extra = self._surface, EXTRA * is_tethered
        descender = Descender(
            Tethered(surface, self._sources) if is_tethered else surface.function,
            np.append(surface.lower, [-np.inf] * extra),
            np.append(surface.upper, [np.inf] * extra),
            np.append(surface.widths, [1.0] * extra),
            None if is_tethered else surface.hessians,
            tolerance=_TOLERANCE / (1000 if is_tethered else 1),  # a spring hides gentle slopes
            unit=1.0,
        )
        return Dispatcher(descender, surface.is_compiled, self._executor, np.inf)

    def _stops(self, dispatcher: Dispatcher, is_tethered: bool, asked: list[Any]) -> list[Stop]:
        surface, size, rows = self._surface, len(self._point), np.arange(len(asked))
        elements = np.array([element for element, _, _ in asked])
        places, guesses = map(np.array, zip(*(request for _, _, request in asked), strict=True))
        guesses = np.clip(guesses, *self._guess_bounds())
        pinned, memory = np.tile(surface.lower == surface.upper, (len(asked), 1)), self._memory
        if is_tethered:
            slacks = _SLACK * 0.3 * np.sqrt(self._slopes[elements].power(2) @ self._errors**2)
            guesses = np.column_stack([guesses, elements, places, slacks])
            pinned, memory = np.pad(pinned, ((0, 0), (0, EXTRA)), constant_values=True), None
        else:
            moved = rows, self._sources[elements].argmax(1)
            guesses[moved], pinned[moved] = places, True

        def begin(index: np.ndarray) -> Descents:
            return dispatcher.descender.begin(index, guesses[index], pinned[index], memory)

        ends = dispatcher.run(len(asked), begin, lambda _: None)
        if dispatcher.stop:
            return []
        points = ends.point[:, :size]
        found, values = surface.vectors(points)[rows, elements], ends.value
        if is_tethered:
            values = values - ((found - places) / slacks) ** 2 / 2
        return list(map(Stop, places, found, values, points))

    def _guess_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """A coordinate that has crept far towards a natural bound could never come back."""
        surface, is_lifted = self._surface, self._point != self._mode
        lower = np.where(is_lifted & (self._mode < 0), self._point, surface.lower)
        return lower, np.where(is_lifted & (self._mode > 0), self._point, surface.upper)


def _resume(run: Generator[Any, Any], stop: Stop | None) -> Any:
    try:
        return run.send(stop)
    except StopIteration:
        return None
