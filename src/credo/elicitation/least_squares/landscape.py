"""The residuals and the prior's entropy as functions of the hyperparameters.

Slopes are central differences under common noise. They need no derivative from the model, so
solvers, thresholds and statistics written in NumPy all work.
"""

import copy
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from credo.elicitation.coordinates import Coordinates
from credo.elicitation.least_squares import probes, sparsity
from credo.elicitation.least_squares.misfit import Frame, Misfit
from credo.elicitation.least_squares.sparsity import Group, Member
from credo.runtime.tasks import results_of

_LONGEST_BOUNDED_STEP = 0.2
_NUMBERS_A_BATCH, _NUMBERS_FOR_SLOPES = 2**21, 2**26


class Simulate(Protocol):
    most_draws: int

    def __call__(self, free: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Return (columns, size) draws, and draws of the log densities of the priors."""


@dataclass(frozen=True, eq=False)
class Point:
    """`entropies` has one for each log density; NaN if its distribution is not valid."""

    free: np.ndarray
    draws: np.ndarray
    entropies: np.ndarray

    @property
    def entropy(self) -> float:
        return float(self.entropies.sum())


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
        slack: Of each residual; see `Frame`.
    """

    jacobian: np.ndarray
    noise: np.ndarray
    entropy: np.ndarray
    units: np.ndarray
    moves: np.ndarray
    scatters: np.ndarray
    metric: np.ndarray
    growth: np.ndarray
    slack: np.ndarray

    def of(self, chosen: np.ndarray) -> Self:
        """For some of the coordinates."""
        arrays = {name: a[..., chosen] for name, a in vars(self).items() if name != "slack"}
        return replace(self, **arrays)


class Landscape:
    def __init__(self, simulate: Simulate, misfit: Misfit, coordinates: Coordinates) -> None:
        self.simulate, self.misfit = simulate, misfit
        self.outward, self.is_weight = coordinates.outward, coordinates.is_weight
        self._steps = np.full(len(self.outward), probes.EFFECT)
        self._longest = np.where(
            coordinates.is_bounded | self.is_weight, _LONGEST_BOUNDED_STEP, 1e50
        )
        self._reach: np.ndarray | bool = False
        self._groups: dict[object, list[Group]] = {}

    def with_misfit(self, misfit: Misfit) -> Self:
        """The same draws, against other statements."""
        other = copy.copy(self)
        other.misfit, other._steps, other._groups = misfit, self._steps.copy(), {}
        return other

    def at(self, free: np.ndarray, size: int) -> Point:
        draws, densities = self.simulate(free, size)
        return Point(free, draws, _entropies(densities))

    def residuals(self, point: Point, frame: Frame) -> np.ndarray:
        residuals = self.misfit.residuals(point.draws[None], frame)[0]
        return residuals if np.isfinite(point.entropy) else np.full_like(residuals, np.nan)

    def groups(self, free: np.ndarray, phase: object) -> list[Group]:
        """Coordinates that can be stepped together. What each moves is checked in each `phase`."""
        count = len(free)
        is_dense = any(len(groups) > count / 2 for groups in self._groups.values())
        if count < sparsity.FEWEST or is_dense or self.is_weight.any():
            return [[Member(index)] for index in range(count)]
        if phase not in self._groups:
            base = np.vstack(self.simulate(free, 1024))
            steps = 4 * self._steps * np.random.default_rng(0).uniform(0.5, 1, count)

            def changed_by(chosen: np.ndarray) -> np.ndarray:
                return (np.vstack(self.simulate(free + steps * chosen, 1024)) != base).any(-1)

            self._reach = self._reach | sparsity.reach(changed_by, count)
            reads = [claim.columns for claim in self.misfit.claims]
            self._groups[phase] = sparsity.grouped(self._reach, len(self.misfit.is_used), reads)
        return self._groups[phase]

    def slopes(self, point: Point, frame: Frame, size: int, *, with_noise: bool = False) -> Slopes:
        """Differentiate on `size` draws, or fewer if there are many columns and coordinates.

        In a rough frame, weights are left out.
        """
        (columns, _), count = point.draws.shape, len(point.free)
        groups = self.groups(point.free, (frame.is_rough, with_noise))
        groups = [g for g in groups if not (frame.is_rough and self.is_weight[g[0].coordinate])]
        affordable = _NUMBERS_FOR_SLOPES // (2 * len(groups) * columns)
        size = min(size, 2 ** int(np.log2(max(affordable, 2048))))
        base = point.draws[:, :size]
        halves = [slice(size // 2), slice(size // 2, None)] if with_noise else [slice(None)]
        jacobians = np.zeros((len(halves), len(frame.slack), count))
        entropy, growth = np.zeros((2, count))
        moves, scatters = np.zeros((2, columns, count))
        changes = np.zeros((count, columns, probes.KEPT_DRAWS))

        def differ(numbers: np.ndarray) -> None:
            batch = np.empty((1 + 2 * len(numbers), *base.shape))
            batch[0], pairs = base, batch[1:].reshape(-1, 2, *base.shape)
            with np.errstate(all="ignore"):
                own = zip(numbers, pairs, strict=True)
                found = [self._probe(point, frame, groups[at], pair) for at, pair in own]
                residuals = np.array([self.misfit.residuals(batch[..., h], frame) for h in halves])
                differences = (residuals[:, 1::2] - residuals[:, 2::2]).swapaxes(0, 1)
            for at, each, difference in zip(numbers, found, differences, strict=True):
                for (index, moved, _, rows), probe in zip(groups[at], each, strict=True):
                    jacobians[:, rows, index] = difference[:, rows] / (2 * probe.step)
                    entropy[index], growth[index] = probe.entropy, probe.growth
                    moves[moved, index], scatters[moved, index] = probe.moves, probe.scatters
                    changes[index, moved] = probe.changes

        together = max(_NUMBERS_A_BATCH // (2 * base.size), 1)
        batches = max(-(-len(groups) // together), min(len(groups), 2 * (size > 2**13)))
        results_of(differ, np.array_split(np.arange(len(groups)), batches))
        jacobians[~(np.abs(jacobians) < 1e100)] = 0
        noise = (jacobians[0] - jacobians[-1]) / 2
        units = np.where(self._longest < 1, 1.0, self._steps / probes.EFFECT)
        metric = (
            _root(changes.reshape(count, -1).T)
            / (probes.KEPT_DRAWS * self.misfit.is_used.sum()) ** 0.5
        )
        found = jacobians.mean(0), noise, entropy, units, moves, scatters, metric, growth
        return Slopes(*found, frame.slack)

    def short_units(self, slopes: Slopes, frame: Frame) -> np.ndarray:
        """The units, cut so that none moves a target by more than its stated or present spread."""
        spread = np.fmin(self.misfit.stated.spread, frame.spread)
        return 1 / np.maximum(1 / slopes.units, np.max(slopes.moves / spread[:, None], axis=0))

    def _probe(
        self, point: Point, frame: Frame, group: Group, pair: np.ndarray
    ) -> list[probes.Probe]:
        """Step a group both ways, leaving the draws in `pair`, until its steps are right."""
        indices = [member.coordinate for member in group]
        for attempt in range(8):
            along = np.zeros(len(point.free))
            along[indices] = self._steps[indices]
            up, down = (self.at(point.free + sign * along, pair.shape[-1]) for sign in (1, -1))
            found, are_right, widened = [], True, (up.entropies - down.entropies) / 2
            for index, own, densities, _ in group:
                draws = [each.draws[own] for each in (up, point, down)]
                columns = frame.spread[own], frame.has_ties[own], self.misfit.is_used[own]
                found.append(probes.probe(along[index], draws, widened[densities].sum(), *columns))
                step, is_right = probes.next_step(found[-1], self._longest[index], not attempt)
                self._steps[index], are_right = step, are_right and is_right
            if are_right:
                break
        pair[0], pair[1] = up.draws, down.draws
        return found


def _root(matrix: np.ndarray) -> np.ndarray:
    """A square matrix that gives every vector the same length as this one does."""
    if matrix.shape[1] < sparsity.FEWEST:
        return np.linalg.qr(matrix, mode="r")
    sizes = np.maximum(abs(matrix).max(0), 1e-300)
    scaled = matrix / sizes
    values, vectors = np.linalg.eigh(scaled.T @ scaled)
    return np.sqrt(values.clip(0))[:, None] * vectors.T * sizes


def _entropies(log_densities: np.ndarray) -> np.ndarray:
    """The collision entropy, -log E[p(x)], of each row, up to a constant.

    Shannon's entropy could be raised without end by moving mass into far tails.
    """
    if not np.isfinite(log_densities.sum()):
        is_finite = np.isfinite(log_densities)
        log_densities = np.where(is_finite, log_densities, -np.inf)
        log_densities[is_finite.mean(-1) < 0.5] = np.nan
    peak = log_densities.max(-1)
    return -peak - np.log(np.exp(log_densities - peak[:, None]).sum(-1))
