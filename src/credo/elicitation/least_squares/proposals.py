"""Starts for the search: the likeliest first, then jumps away from the best fit so far."""

import functools
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from credo.elicitation.coordinates import Coordinates
from credo.elicitation.least_squares.descent import Descent
from credo.elicitation.least_squares.landscape import Landscape

SEARCH_DRAWS = 1024

# Narrow priors make a model nearly linear, so it can be widened from there whatever its units.
# Wide ones overflow, saturate, or send a solver where it never finishes.
_NARROWINGS = (2, 0, 7, 13)
_MOST_REVIVAL, _FELT = 18, 0.02  # e-folds, and a share of the draws
_MOST_WIDENING, _MOST_POLISHED = 0.7, 20


class Proposal(NamedTuple):
    """A start. A rough descent comes first if `is_rough`, and leaves the `held` coordinates be.

    Where answers conflict, the rough measure favours other optima than the fine one does.
    """

    start: np.ndarray
    held: np.ndarray
    is_rough: bool = True


class Proposals:
    def __init__(
        self, landscape: Landscape, coordinates: Coordinates, random: np.random.Generator
    ) -> None:
        self._landscape, self._random, self._count = landscape, random, 0
        self._default, has_init = coordinates.start, ~np.isnan(coordinates.init)
        self._widening, self._has_init, self._near = self._find_widening(), has_init, 0
        ladder = [self._default - folds * self._widening * ~has_init for folds in _NARROWINGS]
        is_set = has_init | coordinates.is_bounded | coordinates.is_weight
        ladder.append(np.where(is_set, ladder[0], 1.0))
        ranked = sorted(np.unique(ladder, axis=0), key=self._screen)
        without_init = [-2 * self._widening] if has_init.any() else []
        self._first = self._polish(ranked[0], ~has_init)
        self._planned = [
            self._first,
            *ranked[:2],
            *without_init,
            self._default - 7 * self._widening,
        ]

    @functools.cached_property
    def _far_jumps(self) -> qmc.Sobol:
        return qmc.Sobol(len(self._default), rng=self._random)

    @property
    def is_shape(self) -> np.ndarray:
        """The bounded coordinates that are not pure scales."""
        return (self._landscape.outward != 0) & (self._widening == 0)

    def strayed(self, free: np.ndarray) -> float:
        """How far a point is from the `init`, as a whole number that rises with the logarithm."""
        gaps = abs(free - self._default) / np.maximum(abs(self._default), 1)
        return np.floor(np.log2(1 + gaps[self._has_init].sum()))

    def next(self, best: Descent | None) -> Proposal:
        """With some `init`, every third start holds those, while the rest are found."""
        if best and 0 < self._has_init.sum() < len(self._default) and self._count > 2 * self._near:
            self._near += 1
            reach = ~self._has_init * best.slopes.units * (self._near > 1)
            return Proposal(self._jump(self._first, reach, 4), self._has_init)
        start = self._start(best)
        return Proposal(start, np.zeros(len(start), bool), not best or self._count % 4 > 0)

    def _start(self, best: Descent | None) -> np.ndarray:
        self._count += 1
        if self._planned and (self._count % 2 or best is None):
            return self._planned.pop(0)
        if best is None:
            return self._jump(self._default, np.full(len(self._default), 2.0), 32)
        if self._count == 4:
            return self._first
        centre = best.point.free if self._count % 3 == 0 else self._first
        reach, is_live = 2 * best.slopes.units, best.slopes.moves.max(0) > 0
        if self._count < 4 or self._random.random() < 0.4:
            return self._jump(centre, reach * is_live, 4)
        # Another optimum may lie many spreads away, or have the other sign. Screening such jumps
        # would only favour those that land near the optimum already found.
        is_location = (self._landscape.outward == 0) & (best.tie_break.direction == 0)
        size = np.maximum(np.abs(centre), np.abs(best.point.free))
        return self._jump(centre, np.maximum(reach, 4 * size * is_location) * is_live, 1)

    def revived(self, free: np.ndarray) -> np.ndarray:
        """Widen any prior too narrow to change a count, since no slope would lead away from it."""
        simulate = self._landscape.simulate
        draws = simulate(free, SEARCH_DRAWS)[0]
        if not (np.diff(np.sort(draws)) == 0).any():
            return free
        revived = free.copy()
        for group in self._landscape.groups(free, "start"):
            dead = {
                member.coordinate: member.columns
                for member in group
                if self._widening[member.coordinate]
            }
            for folds in range(1, _MOST_REVIVAL):
                if not dead:
                    break
                moved = free + folds * self._widening * np.isin(np.arange(len(free)), list(dead))
                shares = (simulate(moved, SEARCH_DRAWS)[0] != draws).mean(-1)
                for index in [at for at, own in dead.items() if shares[own].max(initial=0) > _FELT]:
                    revived[index] = moved[index] if folds > 1 else free[index]
                    del dead[index]
        return revived

    def _polish(self, free: np.ndarray, is_open: np.ndarray) -> np.ndarray:
        """Move scales and rates one at a time while that clearly helps, but raise no scale."""
        least = self._screen(free)
        scales = np.flatnonzero(is_open * self._widening)
        for index in scales if len(scales) <= _MOST_POLISHED else ():
            for step in (-1.5, 1.5) if self._widening[index] < 0 else (-1.5,):
                for _ in range(4):
                    moved = free + step * (np.arange(len(free)) == index)
                    if not (loss := self._screen(moved)) < 0.95 * least:
                        break
                    free, least = moved, loss
        return free

    def _jump(self, centre: np.ndarray, reach: np.ndarray, tries: int) -> np.ndarray:
        spread_out = (
            self._far_jumps.random(1) if tries == 1 else self._random.random((tries, len(centre)))
        )
        jumps = reach * ~self._landscape.is_weight * (2 * spread_out - 1)
        jumps -= self._widening * np.maximum(self._widening * jumps - _MOST_WIDENING, 0)
        return min(centre + jumps, key=self._screen)

    def _find_widening(self) -> np.ndarray:
        """The way that widens each pure scale, known by its linear entropy; zero for the rest."""
        free, widening = self._default, np.zeros(len(self._default))

        def entropies(step: np.ndarray | float) -> np.ndarray:
            return -self._landscape.simulate(free + step, SEARCH_DRAWS)[1].mean(-1)

        middle, outward = entropies(0), self._landscape.outward
        for group in self._landscape.groups(free, "start"):
            if members := [member for member in group if outward[member.coordinate]]:
                step = 0.2 * np.isin(
                    np.arange(len(free)), [member.coordinate for member in members]
                )
                ups, downs = entropies(step) - middle, entropies(-step) - middle
            for index, _, own, _ in members:
                up, down = ups[own].sum(), downs[own].sum()
                if abs(up + down) < 5e-4 and abs(up - down) > 0.01:
                    widening[index] = np.sign(up - down)
        return widening

    def _screen(self, free: np.ndarray) -> float:
        landscape = self._landscape
        point = landscape.at(free, SEARCH_DRAWS)
        frame = landscape.misfit.frame(point.draws, rough=True, comparable=True)
        residuals = frame.excess(landscape.residuals(point, frame))
        loss = np.log1p(np.abs(residuals)).mean() + 10 * residuals[-1]
        return loss if np.isfinite(loss) else np.inf
