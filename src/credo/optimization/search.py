"""A multi-start search: its descents, which of them agree, and which found no floor."""

import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from credo.density.placing import EDGE
from credo.density.surface import Sketch, Surface
from credo.optimization import descent
from credo.optimization.curvature import Dense, curvature_for
from credo.optimization.descent import Descender, Descents
from credo.optimization.dispatch import Dispatcher
from credo.optimization.laplace import Laplace
from credo.optimization.polish import NOISE_ALLOWED, Mode, polish
from credo.optimization.shelf import Shelf
from credo.runtime.checkpoints import Checkpoint

AGREEMENT = 1e-3  # in units
_RUNNERS_UP, _KEPT = 3, 20
_ROUGH: dict[str, Any] = {"tolerance": 1e-5, "unit": 1.0, "noise": 1e-4}
_WITHIN_REACH = 0.1  # of the best value, which a rough descent then counts as reaching
_COLLAPSE, _ESCAPE = 1e-5, 1e10  # of a width
_POLE = 1e290  # the slope of a logarithm at the least step from zero


def dispatcher_for(surface: Surface, executor: Executor | None, deadline: float) -> Dispatcher:
    bounds = surface.lower, surface.upper
    descender = Descender(
        surface.function, *bounds, surface.widths, surface.hessians, pits=_pits(surface)
    )
    return Dispatcher(descender, surface.is_compiled, executor, deadline)


def _pits(surface: Surface) -> np.ndarray | None:
    """With many coordinates, a descent would creep down a funnel for all of its evaluations."""
    size = len(surface.centre)
    if curvature_for(size) is Dense or not (funnels := surface.funnels(surface.centre, -np.inf)):
        return None
    return np.where(np.isin(np.arange(size), funnels), surface.centre + np.log(_COLLAPSE), -np.inf)


class Search:
    """Descents from many starts.

    Attributes:
        origins, ends: Each start's first point and its descent, by index.
        modes: The starts that have been polished.
        bottomless: The coordinates along which the density has been seen to rise without end.
    """

    def __init__(
        self,
        surface: Surface,
        executor: Executor | None,
        time_limit: float,
        began: float,
        report: Callable[[str, int, int | None], None],
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self.surface, self._report, self._checkpoint = surface, report, checkpoint
        self.dispatcher = dispatcher_for(surface, executor, began + time_limit)
        self._first = self.dispatcher
        if sketch := surface.sketch:
            settings = {"function": sketch.function, "hessians": sketch.hessians, **_ROUGH}
            rough = replace(self.dispatcher.descender, **settings)
            self._first = Dispatcher(rough, surface.is_compiled, executor, began + time_limit)
        self._grace = max(0.1 * time_limit, 0.5)
        self.origins = np.empty((0, len(surface.widths)))
        self.ends = self.dispatcher.descender.begin(np.arange(0), self.origins).ended()
        self.modes: dict[int, Mode] = {}
        self.bottomless = np.zeros(len(surface.widths), bool)
        self.planned = 0

    def extend(self, points: np.ndarray) -> None:
        before = len(self.ends)
        self.planned += len(points)

        sketch, dispatcher = self.surface.sketch, self._first
        pinned = self._pinned | (sketch.pinned if sketch else False)

        def begin(index: np.ndarray) -> Descents:
            return dispatcher.descender.begin(index, points[index], pinned)

        new = dispatcher.run(
            len(points),
            begin,
            lambda done: self._report("starts", before + done, self.planned),
            Shelf(self._checkpoint, before) if self._checkpoint else None,
        )
        if sketch:
            self.dispatcher.stop = dispatcher.stop
            self._finish(sketch, new)
        self.origins = np.vstack([self.origins, points[new.index]])
        new.index = before + np.arange(len(new))
        self.ends = Descents.joined([self.ends, new])
        self._mark_unbounded()
        try:
            self._polish_leaders()
        except KeyboardInterrupt:
            self.dispatcher.stop = "interrupted"

    def _finish(self, sketch: Sketch, new: Descents) -> None:
        """Give rough descents their exact values. Once interrupted, only the best few are kept."""
        rows = np.flatnonzero(new.status < descent.UNBOUNDED)
        for rank, row in enumerate(rows[np.argsort(new.value[rows])]):
            point, value, reason = new.point[row], np.nan, "the search was interrupted."
            try:
                if self.dispatcher.stop != "interrupted" or rank < _KEPT:
                    (point, value), reason = (
                        sketch.finish(point),
                        "its end cannot be computed exactly.",
                    )
            except KeyboardInterrupt:
                self.dispatcher.stop = "interrupted"
            new.point[row], new.value[row] = point, value
            if not np.isfinite(value):
                new.value[row], new.status[row], new.reason[row] = np.inf, descent.FAILED, reason

    @property
    def ranking(self) -> np.ndarray:
        """Best first; then those that found no floor, and those that failed."""
        ends = self.ends
        return np.lexsort((ends.value, np.maximum(ends.status, descent.EXHAUSTED)))

    @property
    def best(self) -> int:
        return int(self.ranking[0])

    @property
    def unit(self) -> float:
        """1 for a log density; less for a function that varies less than those do."""
        falls = self.ends.history[:, 0] - self.ends.value
        return float(np.clip(falls[np.isfinite(falls)].max(initial=0) or 1, 1e-300, 1))

    @property
    def noise(self) -> float:
        mode = self.modes.get(self.best)
        return mode.laplace.noise if mode and mode.laplace else 0.0

    @property
    def has_reached(self) -> np.ndarray:
        ends, best = self.ends, self.ends.value[self.best]
        agreement = _WITHIN_REACH if self.surface.sketch else AGREEMENT * self.unit
        rounding = 1e-10 * abs(best) + NOISE_ALLOWED * self.noise
        is_near = abs(ends.value - best) <= agreement + rounding
        return is_near & (ends.status < descent.UNBOUNDED)

    @property
    def wants_more(self) -> bool:
        is_bottomless = len(self.ends) > 0 and self.ends.status[self.best] == descent.UNBOUNDED
        return not (self.dispatcher.stop or is_bottomless) and self.has_reached.sum() < 2

    def _polish_leaders(self) -> None:
        """The best; and while it stands alone, the next few, which may only have stopped early."""
        dispatcher, size = self.dispatcher, len(self.surface.widths)
        if dispatcher.stop == "interrupted" or not len(self.ends):
            return
        if dispatcher.stop:
            if dispatcher.cost * (7 * size + 30) > self._grace:
                return
            dispatcher.deadline = time.monotonic() + self._grace
        for _ in range(2 + _RUNNERS_UP):
            ranking = self.ranking[self.ends.status[self.ranking] < descent.UNBOUNDED]
            is_alone = self.has_reached.sum() < 2 and not dispatcher.stop
            leaders = ranking[: 1 + _RUNNERS_UP * is_alone].tolist()
            if (at := next((at for at in leaders if at not in self.modes), None)) is None:
                return
            self._report("polishing", len(self.ends), self.planned)
            ends = self.ends
            mode = polish(self.surface, dispatcher, ends.point[at], ends.value[at], self.unit)
            self.modes[at], gain = mode, ends.value[at] - mode.value
            if mode.is_bottomless:
                self.bottomless |= abs(mode.point) == EDGE
                ends.status[at] = descent.UNBOUNDED
            else:
                ends.gradient[at] = self.surface.function(mode.point[None]).gradients[0]
                ends.status[at] = descent.CONVERGED if mode.is_level else descent.STALLED
            ends.point[at], ends.value[at] = mode.point, mode.value
            if mode.laplace and len(self.modes) == 1 and not self.surface.sketch:
                self._resume(mode.laplace, is_wanted_by_all=gain > AGREEMENT * self.unit)
            self._mark_unbounded()

    def _resume(self, leader: Laplace, is_wanted_by_all: bool) -> None:
        """Descents that stopped short go on, with the leader's true curvature.

        All did if the leader did; otherwise those whose height its quadratic model explains.
        """
        ends, dispatcher, memory = self.ends, self.dispatcher, leader.memory
        rows = np.flatnonzero((ends.status < descent.UNBOUNDED) & ~self.has_reached)
        if not is_wanted_by_all:
            offsets, heights = ends.point[rows] - leader.point, ends.value[rows] - leader.value
            rows = rows[
                abs(np.vecdot(offsets @ leader.hessian, offsets) / 2 - heights) < heights / 10
            ]
        if not rows.size:
            return

        def begin(index: np.ndarray) -> Descents:
            going = dispatcher.descender.begin(index, ends.point[rows[index]], self._pinned, memory)
            going.history = ends.history[rows[index]]
            going.evaluations = ends.evaluations[rows[index]]
            return going

        new = dispatcher.run(len(rows), begin, lambda _: self._report("polishing", 0, None))
        for name in ("point", "value", "gradient", "status", "evaluations", "history"):
            getattr(ends, name)[rows[new.index]] = getattr(new, name)

    @property
    def _pinned(self) -> np.ndarray:
        return self.surface.lower == self.surface.upper

    def _mark_unbounded(self) -> None:
        """A descent found no floor if it is the best, and still steep, at a bound or at infinity.

        Steep is by the logarithm of the distance. So is any other that went the same way.
        """
        surface, ends = self.surface, self.ends
        gaps = np.minimum(ends.point - surface.lower, surface.upper - ends.point)
        offsets = abs(ends.point - surface.centre)
        ahead = np.where(ends.point < surface.centre, surface.lower, surface.upper)
        is_close = (gaps < _COLLAPSE * surface.widths) & (surface.lower < surface.upper)
        is_far = offsets > _ESCAPE * surface.widths
        is_deep = surface.is_curved & np.isinf(ahead) & (offsets > -np.log(_COLLAPSE))
        reach = np.select([is_close, is_far, is_deep], [gaps, offsets, 1.0], 0.0)
        is_extreme = (reach > 0) & (abs(ends.point) != EDGE)
        is_steep = is_extreme & (abs(ends.gradient) * reach > 0.3 * self.unit)
        is_pole = is_close & (abs(ends.gradient) > _POLE)
        is_extreme, is_steep = is_extreme | is_pole, is_steep | is_pole
        for at in np.flatnonzero(ends.status == descent.UNBOUNDED):
            own = is_extreme[at] | is_close[at] | (abs(ends.point[at]) == EDGE)
            self.bottomless |= is_steep[at] if is_steep[at].any() else own
        while len(ends) and ends.status[best := self.best] < descent.UNBOUNDED:
            self.bottomless |= is_steep[best]
            if not (is_extreme[best] & self.bottomless).any():
                break
            follows = (is_extreme & self.bottomless).any(1) & (ends.status < descent.UNBOUNDED)
            ends.status[follows] = descent.UNBOUNDED
