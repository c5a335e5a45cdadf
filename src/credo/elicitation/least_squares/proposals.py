"""Starts for the search: the likeliest first, then jumps away from the best fit so far."""

import numpy as np

from credo.elicitation.coordinates import Coordinates
from credo.elicitation.least_squares.descent import Descent
from credo.elicitation.least_squares.landscape import Landscape

SEARCH_DRAWS = 1024

# Narrow priors make a model nearly linear, so it can be widened from there whatever its units.
# Wide ones overflow, saturate, or send a solver where it never finishes.
_NARROWINGS = (2, 0, 7, 13)
_MOST_WIDENING = 0.7


class Proposals:
    def __init__(
        self, landscape: Landscape, coordinates: Coordinates, random: np.random.Generator
    ) -> None:
        self._landscape, self._random, self._count = landscape, random, 0
        self._default, has_init = coordinates.start, ~np.isnan(coordinates.init)
        self._widening = self._find_widening()
        ladder = [self._default - folds * self._widening * ~has_init for folds in _NARROWINGS]
        ladder.append(np.where(has_init | coordinates.is_bounded, ladder[0], 1.0))
        ranked = sorted(np.unique(ladder, axis=0), key=self._screen)
        without_init = [-2 * self._widening] if has_init.any() else []
        self._planned = [
            self._polish(ranked[0], ~has_init),
            *ranked[:2],
            *without_init,
            self._default - 7 * self._widening,
        ]

    def next(self, best_start: np.ndarray | None, best: Descent | None) -> np.ndarray:
        self._count += 1
        if self._planned and (self._count % 2 or best is None):
            return self._planned.pop(0)
        if best is None or best_start is None:
            return self._jump(self._default, np.full(len(self._default), 2.0), 32)
        reach = 2 * best.slopes.units * (best.slopes.moves.max(0) > 0)
        return self._jump(best_start if self._count % 3 else best.point.free, reach, 4)

    def _polish(self, free: np.ndarray, is_open: np.ndarray) -> np.ndarray:
        """Move bounded coordinates one at a time while that clearly helps, but raise no scale."""
        least = self._screen(free)
        for index in np.flatnonzero(is_open * self._landscape.outward):
            for step in (-1.5, 1.5) if self._widening[index] <= 0 else (-1.5,):
                for _ in range(4):
                    moved = free + step * (np.arange(len(free)) == index)
                    if not (loss := self._screen(moved)) < 0.95 * least:
                        break
                    free, least = moved, loss
        return free

    def _jump(self, centre: np.ndarray, reach: np.ndarray, tries: int) -> np.ndarray:
        jumps = reach * self._random.uniform(-1, 1, (tries, len(centre)))
        jumps -= self._widening * np.maximum(self._widening * jumps - _MOST_WIDENING, 0)
        return min(centre + jumps, key=self._screen)

    def _find_widening(self) -> np.ndarray:
        """The way that widens each pure scale, whose Shannon entropy is linear; zero for the rest."""
        free, widening = self._default, np.zeros(len(self._default))

        def entropy(step: np.ndarray | float) -> float:
            return -self._landscape.simulate(free + step, SEARCH_DRAWS)[1].mean(-1).sum()

        middle = entropy(0)
        for index in np.flatnonzero(self._landscape.outward):
            step = 0.2 * (np.arange(len(free)) == index)
            up, down = entropy(step), entropy(-step)
            if abs(up + down - 2 * middle) < 5e-4 and abs(up - down) > 0.01:
                widening[index] = np.sign(up - down)
        return widening

    def _screen(self, free: np.ndarray) -> float:
        landscape = self._landscape
        point = landscape.at(free, SEARCH_DRAWS)
        frame = landscape.misfit.frame(point.draws, rough=True, comparable=True)
        residuals = frame.excess(landscape.residuals(point, frame))
        loss = np.log1p(np.abs(residuals)).mean() + 10 * residuals[-1]
        return loss if np.isfinite(loss) else np.inf
