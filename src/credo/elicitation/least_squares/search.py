"""From nothing to a converged fit: starts, restarts, and as many draws as the answers deserve."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from credo.elicitation.coordinates import Coordinates
from credo.elicitation.least_squares.descent import Descent, Stage, descend
from credo.elicitation.least_squares.landscape import Landscape, Slopes
from credo.elicitation.least_squares.proposals import SEARCH_DRAWS, Proposals
from credo.elicitation.least_squares.spectrum import Spectrum
from credo.elicitation.least_squares.tie_break import TieBreak

_ROUGH = Stage(SEARCH_DRAWS, 0.025, tolerance=0.3, most_steps=60, is_rough=True)
_FINE = Stage(SEARCH_DRAWS, 0.01, tolerance=0.1, most_steps=25)
_REFINE = Stage(2**13, 0.003, tolerance=0.02, most_steps=100, with_noise=True)
_FLOW = Stage(2**16, 0.003, tolerance=0.06, most_steps=50, with_noise=True, most_for_slopes=2**12)
_LEAST_IMPRECISION, _LEAST_WITH_TIES = 2e-4, 2e-3
_EXACT_FIT, _CLOSE_FIT, _FAIR_FIT, _POOR_FIT, _NO_FIT = 0.005, 0.015, 0.025, 0.05, 0.25
_FLOW_STARTS = 3
_AS_BEFORE = 1.5  # times the earlier error
_MOST_STARTS, _MOST_DRAWS, _MOST_TIGHTENINGS = 24, 2**18, 4


class Earlier(NamedTuple):
    """Where a fit to other answers ended, and its root mean square gap."""

    free: np.ndarray
    error: float


@dataclass(eq=False)
class Attempt:
    """One start, each step from it with its squared residuals, and where it ended."""

    start: np.ndarray
    path: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)
    end: Descent | None = None

    @property
    def loss(self) -> float:
        return np.inf if self.end is None else self.end.loss


class Search:
    def __init__(
        self,
        landscape: Landscape,
        coordinates: Coordinates,
        random: np.random.Generator,
        report: Callable[[str], None],
    ) -> None:
        self._landscape, self._report = landscape, report
        self._proposals = Proposals(landscape, coordinates, random)

    def locate(self) -> Descent | None:
        """Find only the neighbourhood of the answers, and the scale of each hyperparameter."""
        starts = (self._proposals.next(None).start for _ in range(8))
        ends = (self._approach(Attempt(start), "finding the scale", True) for start in starts)
        return next(filter(None, ends), None)

    def explore(self, starts: int | None, earlier: Earlier | None = None) -> list[Attempt]:
        """Try `starts` starts or, by default, until a better fit has become unlikely."""
        attempts = [self._resume(earlier)] if earlier else []
        if earlier and self._error(attempts[0].loss) < max(_FAIR_FIT, _AS_BEFORE * earlier.error):
            return attempts
        while len(attempts) < (starts or _MOST_STARTS):
            best = self.best(attempts).end if attempts else None
            start, held, is_rough = self._proposals.next(best)
            attempts.append(attempt := Attempt(start))
            activity = f"start {len(attempts)}"
            if not is_rough:
                self._descend(attempt, start, _FINE, activity)
            elif held.any() and (
                near := self._descend(attempt, start, replace(_ROUGH, held=held), activity)
            ):
                self._descend(attempt, near.point.free, _FINE, activity)
            self._rescue(attempt, activity, hold_shapes=len(attempts) % 2 == 1)
            if (starts is None or earlier) and self._is_settled(attempts):
                break
        return attempts

    def _resume(self, earlier: Earlier) -> Attempt:
        attempt, activity = Attempt(earlier.free), "from the earlier fit"
        self._descend(attempt, earlier.free, _FINE, activity)
        self._rescue(attempt, activity, hold_shapes=False)
        return attempt

    def _rescue(self, attempt: Attempt, activity: str, *, hold_shapes: bool) -> None:
        """If it has come nowhere near the answers, begin again with a rough approach."""
        if self._error(attempt.loss) > _NO_FIT:
            attempt.path.clear()
            if rough := self._approach(attempt, activity, hold_shapes):
                self._descend(attempt, rough.point.free, _FINE, activity)

    def best(self, attempts: list[Attempt]) -> Attempt:
        """Of those that fit best, as far as a few draws tell, the first that is near `init`."""
        least = min(self._error(attempt.loss) for attempt in attempts)
        alike = [a for a in attempts if _are_alike(self._error(a.loss), least)]
        return min(alike, key=lambda a: self._proposals.strayed(a.end.point.free) if a.end else 0)

    def refine(self, attempt: Attempt, draws: int | None, steps: int) -> Descent | None:
        """Add draws until their error is small beside the expert's, or no longer matters."""
        most = draws or min(self._landscape.simulate.most_draws, _MOST_DRAWS)
        if self._landscape.is_weight.any():
            return self._refine_flow(attempt, draws or min(_FLOW.size, most), steps)
        stage = replace(_REFINE, size=min(_REFINE.size, most), most_steps=steps)
        slopes, tightenings = None, 0
        while last := attempt.end:
            activity = f"refining on {stage.size:,} draws"
            end = self._descend(attempt, last.point.free, stage, activity, last.tie_break, slopes)
            if end is None:
                break
            spectrum = Spectrum.of(end.slopes)
            least = _LEAST_WITH_TIES if spectrum.has_ties else _LEAST_IMPRECISION
            is_enough = stage.size == most or (not draws and self._has_enough_draws(end, spectrum))
            if is_enough and stage.least_imprecision <= max(least, self._error(end.loss) / 2):
                misfit = self._landscape.misfit
                if tightenings == _MOST_TIGHTENINGS or not misfit.tighten(end.residuals):
                    return end
                tightenings += 1
            more = min(stage.size * (8 if stage.size < 2**16 else 4), most)
            size, slopes = stage.size if is_enough else more, end.slopes
            stage = replace(stage, size=size, least_imprecision=least, tolerance=0.01)
            if spectrum.has_ties:
                # The entropy is flat, so its peak takes exact slopes and patience.
                stage = replace(stage, most_for_slopes=2**16, tolerance=0.002)
                slopes = slopes if is_enough else None
        return None

    def _refine_flow(self, attempt: Attempt, size: int, steps: int) -> Descent | None:
        """A flow can meet almost anything, so following answers more closely only adds wiggles."""
        stage = replace(_FLOW, size=size, most_steps=min(steps, _FLOW.most_steps))
        activity = f"refining on {size:,} draws"
        for _ in range(_MOST_TIGHTENINGS + 1):
            if last := attempt.end:
                end = self._descend(attempt, last.point.free, stage, activity, last.tie_break)
                if not (end and self._landscape.misfit.tighten(end.residuals)):
                    break
        return attempt.end

    def _approach(self, attempt: Attempt, activity: str, hold_shapes: bool) -> Descent | None:
        """Get near the answers. Shapes can wait, or a heavy tail may stand in for a wide scale."""
        free, is_shape = attempt.start, self._proposals.is_shape
        if hold_shapes and is_shape.any() and not is_shape.all():
            first = self._descend(attempt, free, replace(_ROUGH, held=is_shape), activity)
            free = first.point.free if first else free
        return self._descend(attempt, free, _ROUGH, activity)

    def _has_enough_draws(self, end: Descent, spectrum: Spectrum) -> bool:
        misfit, draws = self._landscape.misfit, end.point.draws
        one, other = (misfit.residuals(half[None], end.frame)[0] for half in np.split(draws, 2, -1))
        noise = self._error(np.sum((end.frame.excess(one) - end.frame.excess(other)) ** 2)) / 2
        # More draws are cheap at first, so less error in the hyperparameters is put up with.
        wanted = 0.03 * min(draws.shape[-1] / 2**16, 1)
        wanted *= not spectrum.has_ties or draws.shape[-1] >= 2**16
        return noise < self._error(end.loss) / 8 or noise < wanted * spectrum.least_determined

    def _descend(
        self,
        attempt: Attempt,
        free: np.ndarray,
        stage: Stage,
        activity: str,
        first: TieBreak | None = None,
        slopes: Slopes | None = None,
    ) -> Descent | None:
        def on_step(free: np.ndarray, residuals: np.ndarray) -> None:
            self._report(activity)
            attempt.path.append((free, residuals**2))

        free = self._proposals.revived(free)
        attempt.end = descend(self._landscape, free, stage, on_step, first, slopes)
        return attempt.end

    def _error(self, loss: float) -> float:
        return float(np.sqrt(loss / self._landscape.misfit.count))

    def _is_settled(self, attempts: list[Attempt]) -> bool:
        errors = sorted(self._error(attempt.loss) for attempt in attempts)
        if errors[0] < _EXACT_FIT:
            return True
        if self._landscape.is_weight.any():  # its starts are dear, and mostly end alike
            return errors[0] < _CLOSE_FIT or (len(errors) >= _FLOW_STARTS and errors[0] < np.inf)
        if len(errors) < 2 or errors[0] == np.inf:
            return False
        if errors[0] < _CLOSE_FIT:
            return _are_alike(errors[1], errors[0])
        # The share of optima seen only once estimates the chance that a start finds a new one.
        is_new = [True, *(not _are_alike(b, a) for a, b in itertools.pairwise(errors)), True]
        seen_once = sum(a and b for a, b in itertools.pairwise(is_new))
        is_usual = errors[0] < _POOR_FIT and _are_alike(errors[len(errors) // 3], errors[0])
        least = 8 if is_usual or errors[0] < _FAIR_FIT else _MOST_STARTS
        return len(errors) >= least and not is_new[1] and seen_once <= len(errors) / 8


def refit(landscape: Landscape, free: np.ndarray, is_far: bool) -> np.ndarray:
    """A quick fit from a given point, which stays there if nothing can be computed."""
    for stage in (_ROUGH, _FINE)[not is_far :]:
        end = descend(landscape, free, stage, lambda *_: None)
        free = end.point.free if end else free
    return free


def _are_alike(error: float, least: float) -> bool:
    return error <= 1.03 * least + 0.001
