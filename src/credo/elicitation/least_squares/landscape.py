"""The residuals and the prior's entropy as functions of the hyperparameters.

Slopes are central differences under common noise. They need no derivative from the model, so
solvers, thresholds and statistics written in NumPy all work. Each step is tuned to move the draws
by a tenth of their spread, and so also measures its coordinate's natural unit.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from credo.elicitation.least_squares.misfit import Frame, Misfit
from credo.runtime.tasks import results_of

_EFFECT = 0.1
_LONGEST_BOUNDED_STEP = 0.2
_PROBE_DRAWS = 256
_NUMBERS_A_BATCH, _NUMBERS_FOR_SLOPES = 2**21, 2**26


class Simulate(Protocol):
    most_draws: int

    def __call__(self, free: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Return (columns, size) draws, and draws of the log densities of the priors."""


@dataclass(frozen=True, eq=False)
class Point:
    """`entropy` is NaN where the hyperparameters make no valid distribution."""

    free: np.ndarray
    draws: np.ndarray
    entropy: float


@dataclass(frozen=True, eq=False)
class Slopes:
    """Derivatives at one point, with the hyperparameters along the last axis.

    Attributes:
        jacobian: Of the residuals.
        noise: A sample of the Monte Carlo error in `jacobian`, if asked for.
        entropy: The gradient of the entropy.
        units: One for a bounded hyperparameter, whose coordinate is a logarithm. For others, the
            change that moves a target by its spread.
        moves: For each column, the typical change in a draw.
        scatters: The part of `moves` that differs between draws. It is the spread that a column
            owes to the prior which the hyperparameter shapes.
        metric: A matrix M, such that |M step| is how far a step moves the draws, in spreads.
        growth: The slope of the logarithm of the largest of `moves`.
    """

    jacobian: np.ndarray
    noise: np.ndarray
    entropy: np.ndarray
    units: np.ndarray
    moves: np.ndarray
    scatters: np.ndarray
    metric: np.ndarray
    growth: np.ndarray


class _Probe(NamedTuple):
    """What a step both ways along one coordinate shows, for each unit of that coordinate."""

    step: float
    entropy: float
    moves: np.ndarray
    scatters: np.ndarray
    changes: np.ndarray
    growth: float


class Landscape:
    """`outward` is the way from each coordinate's bound: 1, -1, or 0 if it has none."""

    def __init__(self, simulate: Simulate, misfit: Misfit, outward: np.ndarray) -> None:
        self.simulate, self.misfit, self.outward = simulate, misfit, outward
        self._steps = np.full(len(outward), _EFFECT)

    def at(self, free: np.ndarray, size: int) -> Point:
        draws, densities = self.simulate(free, size)
        return Point(free, draws, _entropy(densities))

    def residuals(self, point: Point, frame: Frame) -> np.ndarray:
        residuals = self.misfit.residuals(point.draws[None], frame)[0]
        return residuals if np.isfinite(point.entropy) else np.full_like(residuals, np.nan)

    def slopes(self, point: Point, frame: Frame, size: int, *, with_noise: bool = False) -> Slopes:
        """Differentiate on `size` draws, or fewer if there are many columns and coordinates."""
        count = len(point.free)
        affordable = _NUMBERS_FOR_SLOPES // (2 * count * len(point.draws))
        size = min(size, 2 ** int(np.log2(max(affordable, 2048))))
        base = point.draws[:, :size]
        halves = [slice(size // 2), slice(size // 2, None)] if with_noise else [slice(None)]

        def differ(indices: np.ndarray) -> tuple[list[_Probe], np.ndarray]:
            batch = np.empty((1 + 2 * len(indices), *base.shape))
            batch[0], pairs = base, batch[1:].reshape(-1, 2, *base.shape)
            with np.errstate(all="ignore"):
                probes = [
                    self._probe(point, frame, *each) for each in zip(indices, pairs, strict=True)
                ]
                residuals = np.array([self.misfit.residuals(batch[..., h], frame) for h in halves])
                return probes, residuals[:, 1::2] - residuals[:, 2::2]

        together = max(_NUMBERS_A_BATCH // (2 * base.size), 2)
        groups = results_of(differ, np.array_split(np.arange(count), -(-count // together)))
        probes = [probe for group, _ in groups for probe in group]
        differences = np.concatenate([part for _, part in groups], axis=1).swapaxes(1, 2)
        steps, entropy, moves, scatters, changes, growth = (
            np.array(part).T for part in zip(*probes, strict=True)
        )
        jacobians = differences / (2 * steps)
        jacobians[~(np.abs(jacobians) < 1e100)] = 0
        noise = (jacobians[0] - jacobians[-1]) / 2
        units = np.where(self.outward, 1.0, self._steps / _EFFECT)
        metric = np.linalg.qr(changes / len(changes) ** 0.5, mode="r")
        return Slopes(jacobians.mean(0), noise, entropy, units, moves, scatters, metric, growth)

    def short_units(self, slopes: Slopes, frame: Frame) -> np.ndarray:
        """The units, cut so that none moves a target by more than its stated or present spread."""
        spread = np.fmin(self.misfit.stated.spread, frame.spread)
        return 1 / np.maximum(1 / slopes.units, np.max(slopes.moves / spread[:, None], axis=0))

    def _probe(self, point: Point, frame: Frame, index: int, pair: np.ndarray) -> _Probe:
        """Step one coordinate both ways, leaving the draws in `pair`, until the step is right."""
        longest = _LONGEST_BOUNDED_STEP if self.outward[index] else 1e50
        along, spread = np.arange(len(point.free)) == index, frame.spread
        for attempt in range(8):
            step = self._steps[index]
            up, down = (self.at(point.free + s * along, pair.shape[-1]) for s in (step, -step))
            higher, lower = up.draws[:, :_PROBE_DRAWS], down.draws[:, :_PROBE_DRAWS]
            change = _without_nan((higher - lower) / (2 * frame.spread[:, None])).clip(-1, 1)
            moved, scatter = _sizes(change) * self.misfit.is_used
            most = moved.argmax()
            second = higher[most] + lower[most] - 2 * point.draws[most, :_PROBE_DRAWS]
            bends = np.sort(_without_nan(second / (higher[most] - lower[most])))
            low, bend, high = bends[_PROBE_DRAWS // 4 :: _PROBE_DRAWS // 4] * (moved[most] > 1e-9)
            widened = (up.entropy - down.entropy) / 2
            effect = max(moved[most], min(max(high - low, 2 * abs(bend)), 2) / 4, abs(widened) / 2)
            if frame.has_ties[most]:
                # Single draws of a count jump about, so go by the shift of their distribution.
                shifts = _without_nan(np.sort(up.draws[most]) - np.sort(down.draws[most]))
                shift = np.abs(shifts / (2 * frame.spread[most])).clip(max=2).mean()
                effect = max(shift, abs(widened) / 2)
            if not np.isfinite(widened):
                effect, widened = 1.0, 0.0
            if effect < 1e-13:
                # Either nothing depends on it, or the step is lost in rounding.
                self._steps[index] = _EFFECT if attempt else min(step * 1e6, longest)
                if attempt or step == longest:
                    break
                continue
            self._steps[index] = min(
                step * _EFFECT / effect * (0.1 if effect > 0.8 else 1), longest
            )
            if 0.3 < self._steps[index] / step < 4:
                break
        pair[0], pair[1] = up.draws, down.draws
        growth = 0.0 if frame.has_ties[most] else 2 * bend / step
        sizes = moved * spread / step, scatter * spread / step
        return _Probe(
            step, widened / step, *sizes, change[self.misfit.is_used, :32].ravel() / step, growth
        )


def _sizes(changes: np.ndarray) -> np.ndarray:
    """Each row's typical size, and typical departure from its median, unswayed by heavy tails."""
    low, middle, high = np.sort(changes)[:, [41, 128, 214]].T
    scatter = 0.4 * (high - low)
    if not scatter.all():  # in a discrete quantity most draws stay put, and a few jump
        scatter = np.where(scatter, scatter, np.abs(changes - middle[:, None]).mean(-1))
    return np.array([np.hypot(middle, scatter), scatter])


def _without_nan(array: np.ndarray) -> np.ndarray:
    array[np.isnan(array)] = 0
    return array


def _entropy(log_densities: np.ndarray) -> float:
    """The collision entropy, -log E[p(x)], summed over rows, up to a constant.

    Shannon's entropy could be raised without end by moving mass into far tails.
    """
    if not np.isfinite(log_densities.sum()):
        is_finite = np.isfinite(log_densities)
        if is_finite.mean(-1).min() < 0.5:
            return np.nan
        log_densities = np.where(is_finite, log_densities, -np.inf)
    peak = log_densities.max(-1, keepdims=True)
    return -float(peak.sum() + np.log(np.exp(log_densities - peak).sum(-1)).sum())
