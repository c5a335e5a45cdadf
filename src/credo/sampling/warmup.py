"""Bring chains to the posterior, and tune one kernel for them all.

Chains first climb, in short windows, until their density no longer rises. Then they pool their
draws, in windows that double in length, to fit the centring, the metric and the trajectories.
"""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from credo.runtime.blas import one_blas_thread
from credo.sampling.chains import Chain, Stretch
from credo.sampling.metric import Metric, estimate, non_normality, scales, widened
from credo.sampling.recentring import recentre
from credo.sampling.runner import Runner

_CLIMB_WINDOW, _CLIMB_DEPTH, _MOST_CLIMBING = 10, 5, 300
_FIRST_WINDOW, _LAST_WINDOW, _LONGEST = 20, 30, 1000
_POOL = 4  # the number of chains that the windows' lengths are meant for
_ALIKE = np.log(3)
_NEARLY_NORMAL, _FAR_FROM_NORMAL, _CURVED = 0.1, 0.3, 0.4  # by `non_normality`
_BOLD, _CAUTIOUS, _WARY = 0.8, 0.94, 0.97  # mean acceptances
_DEEPEST_FORCED = 5
_SLOW = 0.4  # one less the autocorrelation of successive draws


class Warmup:
    """One warm-up of `chains`, for exactly `length` draws, or if None for as long as it helps.

    `acceptance` is the mean acceptance to aim at; None chooses it from the posterior's shape.

    Attributes:
        draws: How many each chain has taken.
        margin: How much lower in log density and mass a mode must be to be left.
        moved: How often a chain was taken out of a mode of negligible mass.
    """

    def __init__(
        self,
        runner: Runner,
        chains: list[Chain],
        length: int | None,
        acceptance: float | None,
        *,
        is_checked: bool = False,
    ) -> None:
        self._runner, self._density = runner, runner.kernel.density
        self._length, self._acceptance, self._depth = length, acceptance, chains[0].length
        self._size, self._is_checked = self._density.size, is_checked
        # A leapfrog step in multiply-adds, counted and not timed, so that seeds keep their draws.
        self._cost = 4000 + 30 * self._size + self._density.cost
        self.margin = 10 + 2 * np.sqrt(self._size)
        self._irregularity, self._slowest = 0.0, 1.0
        self.chains, self.draws, self.moved = chains, 0, 0

    def run(self, scouts: list[Chain]) -> None:
        """`scouts` climb as well, and one that finds another mode takes a chain's place."""
        longer = max(_POOL / len(self.chains), 1)
        total = round(_LONGEST * longer) if self._length is None else self._length
        last = min(round(_LAST_WINDOW * longer), total // 3)
        climbing = min(_MOST_CLIMBING, total // 3)
        levels = self._climb(climbing)
        if scouts and self.draws:
            party = Warmup(self._runner, scouts, self._length, self._acceptance)
            is_high = party._climb(climbing) > levels.max() - self.margin
            self._recruit(list(itertools.compress(party.chains, is_high)), levels)
        self._pool(round(_FIRST_WINDOW * longer), total - last)
        if last:
            self._shape_trajectories(self._advance(last, gain=1.0, length=self._depth))
        self._set(gain=0.0, length=self._depth)

    def resume(self, chains: list[Chain]) -> None:
        """Warm up once more, from where `chains` have got to."""
        earlier, self.draws = self.draws, 0
        self.chains = [replace(chain, least_depth=0) for chain in chains]
        self.run([])
        self.draws += earlier

    def _set(self, **changes: Any) -> None:
        self.chains = [replace(chain, **changes) for chain in self.chains]

    def _advance(self, draws: int, **changes: Any) -> Stretch:
        """Run a window, and return it with plain gradients for its `forces`."""
        self._set(age=0, **changes)
        parts = []
        for part in self._runner.rounds(self.chains, draws, with_forces=True):
            parts.append(part)
            self.draws += part.positions.shape[1]
            self._runner.report("warming up", self.draws, self._length)
        window = Stretch.joined(parts)
        pairs = zip(self.chains, window.forces, strict=True)
        with one_blas_thread():
            return replace(window, forces=np.stack([c.metric.gradients(f) for c, f in pairs]))

    def _climb(self, most: int) -> np.ndarray:
        """Return the log densities reached. Chains share a metric if their scales are alike."""
        beyond_any_kinetic_energy = 30 + 2 * self._size
        self._set(acceptance=self._acceptance or _BOLD, greed=beyond_any_kinetic_energy)
        before = np.full(len(self.chains), -np.inf)
        while self.draws + _CLIMB_WINDOW <= most:
            window = self._advance(_CLIMB_WINDOW, gain=2.5, length=min(_CLIMB_DEPTH, self._depth))
            own, level = self._own_scales(window), _level(window)
            has_moved = np.ptp(window.positions, axis=1).any(1)
            width = np.log(own).mean(1)
            alike = has_moved & (abs(width - width[np.argmax(level)]) < _ALIKE)
            if alike.any():
                shared = self._estimate(window[alike], own[np.argmax(level)])
            for at in np.flatnonzero(has_moved):
                metric = shared if alike[at] else Metric.diagonal(own[at])
                # A new metric absorbs the scale, so an extreme step size no longer applies.
                step_size = np.clip(self.chains[at].step_size, 0.05, 1.5 * self._size**-0.25)
                self.chains[at] = replace(self.chains[at], metric=metric, step_size=step_size)
            is_rising, before = level - before > 3 + 1.5 * np.sqrt(self._size), level
            if has_moved.all() and not is_rising.any():
                break
        self._set(greed=np.inf)
        return before

    def _recruit(self, scouts: list[Chain], levels: np.ndarray) -> None:
        """Each scout that is far from all chains replaces one, from the lowest up to the best."""
        spare, metric = np.argsort(levels)[:-1].tolist(), self.chains[np.argmax(levels)].metric
        for scout in scouts:
            gaps = np.array([chain.position for chain in self.chains]) - scout.position
            with one_blas_thread():
                nearest = np.square(metric.spread(gaps / metric.scale, -1)).sum(1).min()
            if spare and nearest > 30 + 4 * self._size:
                self.chains[spare.pop(0)] = scout

    def _pool(self, draws: int, most: int) -> None:
        windows, before = 0, np.inf
        while self.draws < most:
            draws = draws if self.draws + 2 * draws <= most else most - self.draws
            window = self._advance(draws, gain=1.5, length=min(self._depth, _CLIMB_DEPTH + windows))
            if draws < _CLIMB_WINDOW / 2:
                break
            windows, sound = windows + 1, self._sound(window)
            self._fit(window, sound)
            # The gradients that the slowest coordinate needed for one independent draw.
            work = window.stats.n_steps.mean() / self._slowest
            is_easy = work < 8 * self._size**0.25 and self._irregularity < _NEARLY_NORMAL
            has_settled = windows >= 3 and (work < 16 * self._size**0.25 or work > 0.7 * before)
            if self._length is None and windows >= 2 and sound.all() and (is_easy or has_settled):
                break
            before, draws = work, 2 * draws

    def _fit(self, window: Stretch, sound: np.ndarray) -> None:
        best = int(np.argmax(np.where(sound, _level(window), -np.inf)))
        leader, step_size = self.chains[best], _settled_step(window[sound])
        centring, window = recentre(self._density, leader.centring, window, sound)
        positions = window.positions[np.where(sound, np.arange(len(sound)), best), -1]
        self.moved += int((~sound).sum())
        window = window[sound]
        x, metric = window.positions, self._estimate(window, leader.metric.scale)
        jumps = np.square(np.diff(x, axis=1)).mean((0, 1)) / (2 * x.var(1).mean(0))
        self._slowest = float(np.clip(np.nan_to_num(jumps).min(), 0.01, 1))
        with one_blas_thread():
            self._irregularity = non_normality(x, window.forces, metric)
            if self._irregularity > _CURVED:
                metric = metric.tempered()
            metric = widened(metric, x, window.forces)
        # A checked run begins again after one divergence, which costs more than small steps do.
        aims = _BOLD, _CAUTIOUS, _WARY if self._is_checked else _CAUTIOUS
        fitting = np.interp(self._irregularity, (0, _FAR_FROM_NORMAL, 2 * _FAR_FROM_NORMAL), aims)
        self._set(
            centring=centring,
            metric=metric,
            step_size=step_size,
            acceptance=self._acceptance or fitting,
        )
        pairs = zip(self.chains, positions, strict=True)
        self.chains = [replace(chain, position=position) for chain, position in pairs]

    def _shape_trajectories(self, window: Stretch) -> None:
        """Fix the step size, and keep fast directions from ending trajectories too soon."""
        step_size, steps = _settled_step(window), window.stats.n_steps.mean()
        depth = round(np.log2(steps + 1))
        if self._irregularity < _FAR_FROM_NORMAL and steps > 0.85 * (2**depth - 1):
            # Trees double, so a smaller step that still makes half a turn costs nothing more.
            step_size = min(step_size, max(1.15 * np.pi / (2**depth - 1), 0.6 * step_size))
        least = 0
        if self._irregularity > _NEARLY_NORMAL:
            least = min(depth + (self._slowest < _SLOW), _DEEPEST_FORCED, self._depth)
        self._set(step_size=step_size, least_depth=least)

    def _estimate(self, window: Stretch, previous: np.ndarray) -> Metric:
        with one_blas_thread():
            return estimate(window.positions, window.forces, previous, self._cost)

    def _own_scales(self, window: Stretch) -> np.ndarray:
        previous = np.stack([chain.metric.scale for chain in self.chains])
        return scales(window.positions, window.forces, previous)

    def _sound(self, window: Stretch) -> np.ndarray:
        """Which chains are not caught where there is next to no mass."""
        level, margin = _level(window), self.margin
        mass = level + np.log(self._own_scales(window)).sum(1)
        best = np.argmax(mass)
        return (mass >= mass[best] - margin) | (level >= level[best] - margin)


def _level(window: Stretch) -> np.ndarray:
    lp = window.stats.lp
    return lp[:, lp.shape[1] // 2 :].mean(1)


def _settled_step(window: Stretch) -> float:
    sizes = window.stats.step_size
    return float(np.exp(np.median(np.log(sizes[:, sizes.shape[1] // 2 :]).mean(1))))
