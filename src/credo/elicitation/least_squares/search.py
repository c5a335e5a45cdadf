"""From nothing to a converged fit: starts, restarts, and as many draws as the answers deserve."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from credo.elicitation.coordinates import Coordinates
from credo.elicitation.least_squares.descent import Descent, Stage, descend
from credo.elicitation.least_squares.landscape import Landscape, Point, Slopes
from credo.elicitation.least_squares.misfit import Frame
from credo.elicitation.least_squares.spectrum import Spectrum
from credo.elicitation.least_squares.tie_break import TieBreak

_SEARCH_DRAWS = 1024
_ROUGH = Stage(_SEARCH_DRAWS, 0.025, tolerance=0.3, most_steps=60, is_rough=True)
_FINE = Stage(_SEARCH_DRAWS, 0.01, tolerance=0.1, most_steps=40)
_REFINE = Stage(2**13, 0.003, tolerance=0.01, most_steps=60, with_noise=True)
_LEAST_IMPRECISION, _LEAST_WITH_TIES = 2e-4, 2e-3
_CLOSE_FIT = 0.015


@dataclass(eq=False)
class Attempt:
    """One start, each step from it with its squared residuals, and where it ended."""

    start: np.ndarray
    path: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)
    end: Descent | None = None
    tie_break: TieBreak | None = None

    @property
    def loss(self) -> float:
        return np.inf if self.end is None else self.end.loss


class Search:
    def __init__(
        self, landscape: Landscape, coordinates: Coordinates, report: Callable[[str], None]
    ) -> None:
        self._landscape, self._coordinates, self._report = landscape, coordinates, report
        self._activity = "finding the scale"
        has_upper_only = np.isfinite(coordinates.upper) & ~np.isfinite(coordinates.lower)
        self._outward = np.where(has_upper_only, -1, 1) * coordinates.is_bounded

    def explore(self, random: np.random.Generator, starts: int | None) -> list[Attempt]:
        """Try `starts` starts or, by default, until the best fit has been found repeatedly."""
        attempts: list[Attempt] = []
        most = starts or 24
        for start in self._starts(attempts, random):
            self._activity = f"start {len(attempts) + 1}"
            attempts.append(attempt := Attempt(start))
            if rough := self._descend(attempt, start, _ROUGH):
                attempt.tie_break = None
                self._descend(attempt, rough.point.free, _FINE)
            if len(attempts) == most or (starts is None and self._is_settled(attempts)):
                break
        return attempts

    def locate(self, random: np.random.Generator) -> tuple[Descent, TieBreak] | None:
        """Find only the neighbourhood of the answers, and the scale of each hyperparameter."""
        for start in itertools.islice(self._starts([], random), 8):
            if end := self._descend(Attempt(start), start, _ROUGH):
                frame = self._landscape.misfit.frame(end.point.draws, rough=False)
                return end, self._tie_break(end.point, end.slopes, frame)
        return None

    def best(self, attempts: list[Attempt]) -> Attempt:
        return self._equal_to_best(attempts)[0]

    def refine(self, attempt: Attempt, draws: int | None) -> Descent | None:
        """Add draws until their error is small beside the expert's, or no longer matters."""
        most = draws or min(self._landscape.simulate.most_draws, 2**18)
        stage, slopes = replace(_REFINE, size=min(_REFINE.size, most)), None
        while attempt.end is not None:
            self._activity = f"refining on {stage.size:,} draws"
            if not (end := self._descend(attempt, attempt.end.point.free, stage, slopes)):
                break
            spectrum = Spectrum.of(end.slopes)
            least = _LEAST_WITH_TIES if spectrum.has_ties else _LEAST_IMPRECISION
            is_enough = stage.size == most or (
                draws is None and self._has_enough_draws(end, spectrum)
            )
            error = self._error(end.loss)
            if is_enough and stage.least_imprecision <= max(least, error):
                return end
            size = (
                stage.size
                if is_enough
                else min(stage.size * (8 if stage.size < 2**16 else 4), most)
            )
            slopes = end.slopes if stage.size > _REFINE.size or is_enough else None
            stage = replace(stage, size=size, least_imprecision=least, tolerance=0.003)
        return None

    def _has_enough_draws(self, end: Descent, spectrum: Spectrum) -> bool:
        misfit = self._landscape.misfit
        halves = [
            misfit.residuals(half[None], end.frame)[0] for half in np.split(end.point.draws, 2, -1)
        ]
        noise = self._error(np.sum((misfit.excess(halves[0]) - misfit.excess(halves[1])) ** 2)) / 2
        return noise < self._error(end.loss) / 8 or noise < 0.02 * spectrum.least_determined

    def _descend(
        self, attempt: Attempt, free: np.ndarray, stage: Stage, slopes: Slopes | None = None
    ) -> Descent | None:
        def tie_break(point: Point, slopes: Slopes, frame: Frame) -> TieBreak:
            attempt.tie_break = attempt.tie_break or self._tie_break(point, slopes, frame)
            return attempt.tie_break

        def on_step(free: np.ndarray, residuals: np.ndarray) -> None:
            self._report(self._activity)
            attempt.path.append((free, residuals**2))

        attempt.end = descend(self._landscape, free, stage, tie_break, on_step, slopes)
        return attempt.end

    def _tie_break(self, point: Point, slopes: Slopes, frame: Frame) -> TieBreak:
        return TieBreak.around(point.free, slopes, frame, self._landscape.misfit, self._outward)

    def _error(self, loss: float) -> float:
        return float(np.sqrt(loss / self._landscape.misfit.count))

    def _equal_to_best(self, attempts: list[Attempt]) -> list[Attempt]:
        least = min(self._error(attempt.loss) for attempt in attempts)
        return [a for a in attempts if self._error(a.loss) <= 1.03 * least + 0.001]

    def _is_settled(self, attempts: list[Attempt]) -> bool:
        equals = self._equal_to_best(attempts)
        error = self._error(equals[0].loss)
        if error < _CLOSE_FIT:
            return len(equals) >= 2 or (error < _CLOSE_FIT / 3 and len(attempts) >= 2)
        return np.isfinite(error) and len(equals) >= 3 and len(attempts) >= 8

    def _starts(self, attempts: list[Attempt], random: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield the likeliest starts first, then jumps away from the fits so far."""
        coordinates = self._coordinates
        default, has_init = coordinates.start, ~np.isnan(coordinates.init)
        widening = self._widening(default)
        ladder = [default + rung * widening * ~has_init for rung in (0, -3, -7, -13, 3, 7, 13)]
        ladder.append(np.where(has_init | coordinates.is_bounded, default, 1.0))
        ranked = sorted(np.unique(ladder, axis=0), key=self._screen)
        yield ranked[0]
        plain = [np.zeros_like(default)] if has_init.any() else []
        planned = [*ranked[1:2], *plain, default - 7 * widening]
        while True:
            ends = [attempt.end for attempt in attempts if attempt.end is not None]
            if planned and (len(attempts) % 2 == 0 or not ends):
                yield planned.pop(0)
                continue
            if ends:
                best = min(ends, key=lambda end: end.loss)
                is_far = len(attempts) % 4 < 2
                centre = self.best(attempts).start if is_far else best.point.free
                reach = np.where(coordinates.is_bounded, 2.0, 2 * best.slopes.units)
                reach *= best.slopes.moves.max(0) > 0
            else:
                centre, reach = default, np.full(len(default), 2.0)
            jumps = centre + reach * random.uniform(-1, 1, (4 if ends else 32, len(default)))
            yield min(jumps, key=self._screen)

    def _widening(self, free: np.ndarray) -> np.ndarray:
        """The change that widens each pure scale by a factor of e; zero for shapes and locations."""
        middle = self._landscape.at(free, _SEARCH_DRAWS).entropy
        widening = np.zeros(len(free))
        for index in np.flatnonzero(self._outward):
            step = 2.0 * (np.arange(len(free)) == index)
            up, down = (self._landscape.at(free + s, _SEARCH_DRAWS).entropy for s in (step, -step))
            if abs(up + down - 2 * middle) < 0.01:
                widening[index] = np.sign(up - down) if abs(up - down) > 0.01 else -0.0
        return widening

    def _screen(self, free: np.ndarray) -> float:
        landscape = self._landscape
        point = landscape.at(free, _SEARCH_DRAWS)
        frame = landscape.misfit.frame(point.draws, rough=True, comparable=True)
        residuals = landscape.misfit.excess(landscape.residuals(point, frame))
        loss = np.log1p(np.abs(residuals)).mean() + 10 * residuals[-1]
        return loss if np.isfinite(loss) else np.inf
