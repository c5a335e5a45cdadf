"""The residuals and the prior's entropy as functions of the hyperparameters.

Slopes are central differences under common noise. They need no derivative from the model, so
solvers, thresholds and statistics written in NumPy all work. Each step is tuned to move the draws
by a tenth of their spread, and so also measures its coordinate's natural unit.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from credo.elicitation.least_squares.misfit import Frame, Misfit

_EFFECT = 0.1
_LONGEST_BOUNDED_STEP = 0.2
_PROBE_DRAWS = 256
_NUMBERS_A_BATCH = 2**20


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
    """

    jacobian: np.ndarray
    noise: np.ndarray
    entropy: np.ndarray
    units: np.ndarray
    moves: np.ndarray
    scatters: np.ndarray


class Landscape:
    def __init__(self, simulate: Simulate, misfit: Misfit, is_bounded: np.ndarray) -> None:
        self.simulate, self.misfit, self.is_bounded = simulate, misfit, is_bounded
        self._steps = np.full(len(is_bounded), _EFFECT)

    def at(self, free: np.ndarray, size: int) -> Point:
        draws, densities = self.simulate(free, size)
        return Point(free, draws, _entropy(densities))

    def residuals(self, point: Point, frame: Frame) -> np.ndarray:
        residuals = self.misfit.residuals(point.draws[None], frame)[0]
        return residuals if np.isfinite(point.entropy) else np.full_like(residuals, np.nan)

    def slopes(self, point: Point, frame: Frame, size: int, *, with_noise: bool = False) -> Slopes:
        base, count = point.draws[:, :size], len(point.free)
        halves = [slice(size // 2), slice(size // 2, None)] if with_noise else [slice(None)]
        jacobians = np.empty((len(halves), len(self.misfit.claims) + 1, count))
        entropy, shifts = np.empty(count), np.empty((2, len(base), count))
        together = max(_NUMBERS_A_BATCH // (2 * base.size), 1)
        for first in range(0, count, together):
            indices = np.arange(first, min(first + together, count))
            batch = np.empty((1 + 2 * len(indices), *base.shape))
            batch[0] = base
            steps = np.empty(len(indices))
            for slot, index in enumerate(indices):
                steps[slot], up, down, change = self._probe(point, frame, size, index)
                batch[1 + 2 * slot], batch[2 + 2 * slot] = up.draws, down.draws
                entropy[index] = (up.entropy - down.entropy) / (2 * steps[slot])
                scatter = change - change.sum(-1, keepdims=True) / _PROBE_DRAWS
                shifts[:, :, index] = np.abs([change, scatter]).sum(-1) / (
                    _PROBE_DRAWS * steps[slot]
                )
            for jacobian, half in zip(jacobians, halves, strict=True):
                residuals = self.misfit.residuals(batch[..., half], frame)
                jacobian[:, indices] = (residuals[1::2] - residuals[2::2]).T / (2 * steps)
        jacobians = np.nan_to_num(jacobians, posinf=0, neginf=0)
        units = np.where(self.is_bounded, 1.0, self._steps / _EFFECT)
        moves, scatters = shifts * (frame.spread * self.misfit.is_used)[:, None]
        noise = (jacobians[0] - jacobians[-1]) / 2
        return Slopes(jacobians.mean(0), noise, np.nan_to_num(entropy), units, moves, scatters)

    def short_units(self, slopes: Slopes, frame: Frame) -> np.ndarray:
        """The units, cut so that none moves a target by more than its stated or present spread."""
        spread = np.fmin(self.misfit.spread, frame.spread)
        return 1 / np.maximum(1 / slopes.units, np.max(slopes.moves / spread[:, None], axis=0))

    def _probe(
        self, point: Point, frame: Frame, size: int, index: int
    ) -> tuple[float, Point, Point, np.ndarray]:
        """Step one coordinate both ways. Also return the change in some draws, in spreads."""
        longest = _LONGEST_BOUNDED_STEP if self.is_bounded[index] else np.inf
        direction = np.arange(len(point.free)) == index
        for attempt in range(8):
            step = self._steps[index]
            up, down = (self.at(point.free + sign * step * direction, size) for sign in (1, -1))
            higher, lower = up.draws[:, :_PROBE_DRAWS], down.draws[:, :_PROBE_DRAWS]
            change = np.fmax(np.fmin((higher - lower) / (2 * frame.spread[:, None]), 1), -1)
            change[np.isnan(higher) & np.isnan(lower) | (higher == lower)] = 0
            moved = np.abs(change).sum(-1) * self.misfit.is_used / _PROBE_DRAWS
            most = moved.argmax()
            bend = np.abs(higher[most] + lower[most] - 2 * point.draws[most, :_PROBE_DRAWS])
            bend = np.sort(np.nan_to_num(bend / np.abs(higher[most] - lower[most])))[
                _PROBE_DRAWS // 2
            ]
            widened = abs(up.entropy - down.entropy) / 2
            effect = max(moved[most], min(bend, 1) / 2 * (moved[most] > 1e-9), widened / 2)
            if not np.isfinite(widened):
                effect = 1.0
            if effect < 1e-13:
                # Either nothing depends on it, or the step is lost in rounding.
                self._steps[index] = min(step * 1e6, longest) if attempt == 0 else _EFFECT
                if attempt or step == longest:
                    break
                continue
            self._steps[index] = min(
                step * _EFFECT / effect * (0.1 if effect > 0.8 else 1), longest
            )
            if 0.3 < self._steps[index] / step < 4:
                break
        return step, up, down, change


def _entropy(log_densities: np.ndarray) -> float:
    """The collision entropy, -log E[p(x)], summed over rows.

    Shannon's entropy could be raised without end by moving mass into far tails.
    """
    if not log_densities.size:
        return 0.0
    is_finite = np.isfinite(log_densities)
    if not is_finite.all():
        if is_finite.mean(-1).min() < 0.5:
            return np.nan
        log_densities = np.where(is_finite, log_densities, -np.inf)
    peak = log_densities.max(-1, keepdims=True)
    return -float(np.sum(peak) + np.log(np.exp(log_densities - peak).sum(-1)).sum())
