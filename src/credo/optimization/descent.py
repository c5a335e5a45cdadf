"""Bounded quasi-Newton descents, many at once, so that they share the cost of each NumPy call.

Every round evaluates one trial point for each descent. A descent's course does not depend on which
others it runs with, nor on where it is paused.
"""

import functools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from credo.optimization.curvature import Dense, Secant, curvature_for, curvature_of, damped
from credo.runtime.slopes import Sloped, Slopes

RUNNING, CONVERGED, STALLED, EXHAUSTED, UNBOUNDED, FAILED = range(6)
# The counts of evaluations after which a history records the value.
MARKS = np.unique(np.geomspace(1, 10**5, 120).astype(int))
_FIRST_RADIUS = 0.2
_ROUNDING = 4 * np.finfo(float).eps
_MOST_REFUSALS, _LINGERING = 25, 1000
_BOTTOMLESS = -1e100


@dataclass(eq=False)
class Descents:
    """A row for each descent.

    Attributes:
        trial: The point to evaluate next, which is `share` of the way to the model's minimum.
        promise: The fall in value that the quadratic model expects there.
        radius: The longest step allowed, in widths.
        refusals: Trials in a row that were no better.
        age: Steps taken since the memory was last fresh.
        restarted_at: The value at that time.
        pinned: The coordinates that may not move.
        reason: The last error that the function raised.
        memory: See `curvature`; or the Hessian itself, where that is supplied.
    """

    index: np.ndarray
    point: np.ndarray
    value: np.ndarray
    gradient: np.ndarray
    trial: np.ndarray
    share: np.ndarray
    promise: np.ndarray
    radius: np.ndarray
    refusals: np.ndarray
    age: np.ndarray
    restarted_at: np.ndarray
    evaluations: np.ndarray
    status: np.ndarray
    pinned: np.ndarray
    reason: np.ndarray
    history: np.ndarray
    memory: np.ndarray

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def ended(self) -> Self:
        """Without the memory, which is the bulk."""
        return type(self)(**vars(self) | {"memory": np.empty((len(self), 0))})


@dataclass(frozen=True, eq=False)
class Descender:
    """Minimises `function` within bounds.

    Attributes:
        widths: For each coordinate, the rough size of the region that matters.
        hessians: The function's, at given points. If None they are learned.
        tolerance: A descent ends when it has no more than this many units to gain.
        unit: 1 for a log density. By default, each descent's fall so far, if that is less.
        noise: In the function's values. A descent ends once its steps are lost in it.
        pits: A descent that lingers below these has fallen where the function has no floor.
    """

    function: Sloped
    lower: np.ndarray
    upper: np.ndarray
    widths: np.ndarray
    hessians: Callable[[np.ndarray], np.ndarray] | None = None
    tolerance: float = 1e-8
    unit: float | None = None
    noise: float = 0.0
    pits: np.ndarray | None = None

    def begin(
        self,
        index: np.ndarray,
        points: np.ndarray,
        pinned: np.ndarray | bool = False,
        memory: np.ndarray | None = None,
    ) -> Descents:
        """`memory` is an inverse Hessian to begin with."""
        count, is_known = len(points), memory is not None
        if self._is_newton:
            memory = np.diag(self.widths**-2.0)
        elif memory is None:
            memory = curvature_for(len(self.widths)).fresh(self.widths[None] ** 2)
        return Descents(
            index=index,
            point=points.copy(),
            value=np.full(count, np.inf),
            gradient=np.zeros_like(points),
            trial=points.copy(),
            share=np.ones(count),
            promise=np.full(count, np.inf),
            radius=np.full(count, _FIRST_RADIUS),
            refusals=np.zeros(count, int),
            age=np.full(count, 0 if is_known else -1),
            restarted_at=np.full(count, np.inf),
            evaluations=np.zeros(count, int),
            status=np.full(count, RUNNING),
            pinned=np.broadcast_to(pinned, points.shape).copy(),
            reason=np.full(count, "", object),
            history=np.full((count, MARKS.searchsorted(self.most_evaluations) + 2), np.nan),
            memory=np.broadcast_to(memory, (count, *memory.shape[-2:])).copy(),
        )

    def advance(self, going: Descents, seconds: float, fewest: int = 0) -> "Advanced":
        """Go on, in place, until the time is up or only `fewest` descents are still going."""
        began, evaluations, evaluating = time.perf_counter(), 0, 0.0
        ended: list[Descents] = []
        with np.errstate(all="ignore"):
            while len(going) > fewest:
                before = time.perf_counter()
                try:
                    found = self.function(going.trial)
                except KeyboardInterrupt:
                    return Advanced(going, ended, evaluations, evaluating, is_interrupted=True)
                now = time.perf_counter()
                evaluations, evaluating = evaluations + len(going), evaluating + now - before
                self._round(going, found)
                if going.status.any():
                    ended.append(going.ended()[np.flatnonzero(going.status)])
                    going = _without_ended(going)
                if now - began > seconds:
                    break
        return Advanced(going, ended, evaluations, evaluating)

    def _round(self, each: Descents, found: Slopes) -> None:
        for row, error in found.errors.items():
            each.reason[row] = error
        values, gradients = found.values, np.ascontiguousarray(found.gradients)
        gradients[each.pinned] = 0
        step, fall, noise = each.trial - each.point, each.value - values, _ROUNDING * abs(values)
        slope, end_slope = np.vecdot(each.gradient, step), np.vecdot(gradients, step)
        is_finite, is_new = np.isfinite(values + end_slope), each.value == np.inf
        # Where rounding hides the fall, the slopes can still show it.
        has_levelled = (fall >= -noise) & (abs(end_slope) < -0.5 * slope)
        is_taken = is_finite & ((fall > 1e-4 * abs(slope)) | has_levelled)
        change, expected = gradients - each.gradient, -each.share * slope
        secant = Secant(step, change, expected, is_taken & ~is_new, each.age == 0)
        if self._is_newton:
            foreseen = -slope - abs(np.vecdot(step, np.matvec(each.memory, step))) / 2
            radius = _trusted(
                each.radius, self._length(step), np.where(is_taken, fall / foreseen, -1)
            )
        else:
            curvature_of(each.memory).learn(each.memory, secant)
            radius = np.where(is_taken, np.fmax(each.radius, 2 * self._length(step)), each.radius)

        is_taken |= values < _BOTTOMLESS
        refused = np.flatnonzero(~is_taken)
        each.trial[refused], gradients[refused] = each.point[refused], each.gradient[refused]
        each.point, each.gradient = each.trial, gradients
        each.value = np.where(is_taken, values, each.value)
        each.refusals = np.where(is_taken, 0, each.refusals + 1)
        each.radius = np.where(is_new, each.radius, radius)
        each.age += is_taken
        each.evaluations += 1
        each.history[np.arange(len(each)), MARKS.searchsorted(each.evaluations)] = each.value

        share = each.share[refused]
        self._aim(each, is_taken)
        if refused.size and not self._is_newton:
            cut = _shortening(slope[refused], end_slope[refused], -fall[refused])
            each.trial[refused] = each.point[refused] + cut[:, None] * step[refused]
            each.share[refused] = cut * share

        enough = self.tolerance * self._unit(each) + noise
        is_spent = (each.promise <= enough) & is_taken
        is_stuck = ~is_taken & (
            (abs(slope) <= noise + self.noise) | (each.refusals >= _MOST_REFUSALS)
        )
        if (is_spent | is_stuck).any():
            # After a restart, the first few steps show little of what there is to gain.
            is_tried = (each.restarted_at == np.inf) | (each.age > min(2 * len(self.widths), 10))
            is_spent &= (is_tried & (fall <= 100 * enough)) | (each.promise == 0)
            self._end_or_restart(each, np.flatnonzero(is_spent | is_stuck))
        each.status[each.evaluations >= self.most_evaluations] = EXHAUSTED
        if self.pits is not None:
            has_fallen = (each.evaluations >= _LINGERING) & (each.point < self.pits).any(1)
            each.status[has_fallen] = UNBOUNDED
        each.status[is_new & ~is_finite] = FAILED
        each.status[values < _BOTTOMLESS] = UNBOUNDED

    def _length(self, steps: np.ndarray) -> np.ndarray:
        """The root mean square, in widths."""
        return np.sqrt(np.vecdot(steps * steps, self._weights))

    @functools.cached_property
    def _weights(self) -> np.ndarray:
        return self.widths**-2.0 / len(self.widths)

    @property
    def _is_newton(self) -> bool:
        return self.hessians is not None and curvature_for(len(self.widths)) is Dense

    @property
    def most_evaluations(self) -> int:
        return 2000 + 100 * min(len(self.widths), 300)

    def _unit(self, each: Descents) -> np.ndarray:
        if self.unit:
            return np.full(len(each), self.unit)
        return np.minimum(each.history[:, 0] - each.value, 1)

    def _held(self, point: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        held = (point <= self.lower) | (point >= self.upper)
        if held.any():
            held &= np.where(gradient > 0, point <= self.lower, point >= self.upper)
        return held

    def _aim(self, each: Descents, has_moved: np.ndarray) -> None:
        """Set the trial to the quadratic model's minimum within the radius and the bounds."""
        kind, held = curvature_of(each.memory), self._held(each.point, each.gradient) | each.pinned
        gradient = np.where(held, 0, each.gradient) if held.any() else each.gradient
        memory, promise = each.memory, None
        if self.hessians and self._is_newton:
            if (rows := np.flatnonzero(has_moved)).size:
                hessians = self.hessians(each.point[rows])
                is_finite = (abs(hessians) < 1e200).all((1, 2))
                each.memory[rows[is_finite]] = hessians[is_finite]
            memory, promise = damped(each.memory, gradient, held, self.widths, each.radius)
        way = kind.direction(memory, gradient, held)
        each.promise = abs(np.vecdot(gradient, way)) / 2 if promise is None else promise
        each.share = np.fmin(each.radius / self._length(way), 1)
        way *= each.share[:, None]
        way[~np.isfinite(each.promise)] = 0
        each.trial = each.point + way
        if (is_outside := (each.trial < self.lower) | (each.trial > self.upper)).any():
            point = each.point[rows := np.flatnonzero(is_outside.any(1))]
            down, up = self.lower - point, self.upper - point
            step = np.nan_to_num(kind.within(memory[rows], way[rows], held[rows], down, up))
            inside = np.where(step >= up, self.upper, point + step)
            each.trial[rows] = np.where(step <= down, self.lower, inside)

    def _end_or_restart(self, each: Descents, rows: np.ndarray) -> None:
        """A memory can be wrong, so a descent on a slope ends only if a fresh one gains nothing."""
        point, value, gradient = each.point[rows], each.value[rows], each.gradient[rows]
        unit, sizes = self._unit(each)[rows], np.maximum(abs(point), self.widths)
        enough = self.tolerance * unit + _ROUNDING * abs(value)
        steepest = (~self._held(point, gradient) * abs(gradient) * sizes).max(1)
        is_flat = steepest <= 1e6 * enough
        is_flat |= self._is_newton & (each.promise[rows] <= 100 * enough + 10 * self.noise)
        is_over = is_flat | self._is_newton | (each.restarted_at[rows] - value <= 100 * enough)
        is_level = is_flat | (steepest <= 1e3 * np.sqrt(enough * unit))
        each.status[rows] = np.where(is_over, np.where(is_level, CONVERGED, STALLED), RUNNING)
        if not is_over.all():
            own = each[rows := rows[~is_over]]
            variances = sizes**2 * (1e3 * enough / steepest**2)[:, None]
            own.memory = curvature_of(own.memory).fresh(variances[~is_over])
            own.restarted_at, own.age[:], own.refusals[:] = own.value, 0, 0
            self._aim(own, np.zeros(len(own), bool))
            for name, column in vars(own).items():
                getattr(each, name)[rows] = column


@dataclass(frozen=True, eq=False)
class Advanced:
    """What became of some descents, and the `seconds` spent in the function's `evaluations`."""

    going: Descents
    ended: list[Descents]
    evaluations: int
    seconds: float
    is_interrupted: bool = False


def _without_ended(each: Descents) -> Descents:
    """Fill the gaps from the end, which copies far less than a selection would."""
    is_going = each.status == RUNNING
    count = int(is_going.sum())
    gaps, fillers = np.flatnonzero(~is_going[:count]), count + np.flatnonzero(is_going[count:])
    for column in vars(each).values():
        column[gaps] = column[fillers]
    return each[:count]


def _trusted(radii: np.ndarray, lengths: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """The next radii, by the share of its foreseen fall that each step gained."""
    shrunk = np.fmin(lengths, radii) / np.where(ratios < 0, 4, 2)
    return np.select([ratios > 0.75, ratios > 0.25], [np.fmax(radii, 2 * lengths), radii], shrunk)


def _shortening(slope: np.ndarray, end_slope: np.ndarray, rise: np.ndarray) -> np.ndarray:
    """The share of a refused step to try next, from the cubic through both of its ends."""
    bend = slope + end_slope - 3 * rise
    root = np.sqrt(bend**2 - slope * end_slope)
    cubic = 1 - (end_slope + root - bend) / (end_slope - slope + 2 * root)
    quadratic = -slope / (2 * (rise - slope))
    best = np.where(cubic < quadratic, cubic, (cubic + quadratic) / 2)
    return np.where(np.isfinite(best), np.clip(best, 0.05, 0.7), 0.25)
