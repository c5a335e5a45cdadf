"""The likelihood of the measurements, with its gradient and its Fisher information."""

import functools
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from credo.petab.solver import TIGHT, Solver, Tolerance
from credo.petab.trees import Tree, evaluate

_REMEMBERED = 64


@dataclass(frozen=True, eq=False)
class Formula:
    """Its inputs are some of the solver's `parts`, and then some `slots`.

    A slot has, for each measurement, a place among the parameters and the constants after them.
    """

    tree: Tree
    slopes: list[Tree]
    parts: list[int]
    slots: list[np.ndarray]


class Readout(NamedTuple):
    """One observable, and the measurements that are of it."""

    rows: np.ndarray
    mean: Formula
    noise: Formula


@dataclass(frozen=True, eq=False)
class Simulation:
    """The mean and the noise of every measurement. Each is at one of the solver's `points`."""

    solver: Solver
    readouts: list[Readout]
    points: np.ndarray
    constants: np.ndarray

    def __call__(
        self, vector: np.ndarray, tolerance: Tolerance = TIGHT, with_slopes: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Shapes (2, measurements) and, with slopes, (2, measurements, parameters)."""
        parts, by_free = self.solver(vector, tolerance, with_slopes)
        extended, values = np.concatenate([vector, self.constants]), np.empty((2, len(self.points)))
        slopes = np.zeros((*values.shape, len(extended) * with_slopes))
        for rows, *formulas in self.readouts:
            points = self.points[rows]
            for formula, value, slope in zip(formulas, values, slopes, strict=True):
                inputs = [parts[points, at] for at in formula.parts]
                inputs += [extended[slot] for slot in formula.slots]
                value[rows] = evaluate(formula.tree, inputs)
                by_input = (evaluate(tree, inputs) for tree in formula.slopes)
                for at, own in zip(formula.parts * with_slopes, by_input, strict=False):
                    slope[rows[:, None], self.solver.free] += (by_free[points, :, at].T * own).T
                for slot, own in zip(formula.slots * with_slopes, by_input, strict=False):
                    slope[rows, slot] += own
        return values, slopes[..., : len(vector)]


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Call it for the negative log-likelihood and its gradient.

    Attributes:
        solved: Noise parameters that are put at their best values, whatever the vector says: the
            place and the bounds of each, with the measurements whose noise is a multiple of it.
    """

    simulation: Simulation
    measurements: np.ndarray
    is_log: np.ndarray
    is_laplace: np.ndarray
    tolerance: Tolerance = TIGHT
    solved: tuple[tuple[int, float, float, np.ndarray], ...] = ()
    _recent: dict[bytes, np.ndarray] = field(default_factory=dict, init=False)

    def __call__(self, vector: np.ndarray) -> tuple[float, np.ndarray]:
        (means, noises), (by_mean, by_noise) = self.simulation(vector, self.tolerance, True)
        by_noise = by_noise / noises[:, None]
        residuals = self._residuals(means, noises)
        for _, factor, rows in self._best_noises(vector, residuals):
            noises[rows] *= factor
            residuals[rows] /= factor
            by_noise[rows] = 0
        by_mean = by_mean / (noises * np.where(self.is_log, means, 1))[:, None]
        pulls = np.where(self.is_laplace, np.sign(residuals), residuals)
        if len(self._recent) >= _REMEMBERED:
            self._recent.clear()
        weighed = np.vstack([by_mean, by_noise * np.sqrt(2 - self.is_laplace)[:, None]])
        self._recent[vector.tobytes()] = weighed.T @ weighed
        return self._total(residuals, noises), pulls @ by_mean + (1 - pulls * residuals) @ by_noise

    def information(self, vector: np.ndarray) -> np.ndarray:
        """A search asks for it just after the gradient, which it comes with."""
        if vector.tobytes() not in self._recent:
            self(vector)
        return self._recent[vector.tobytes()]

    def value(self, vector: np.ndarray) -> float:
        means, noises = self.simulation(vector, self.tolerance)[0]
        return self._total(self._residuals(means, noises), noises)

    def finish(self, vector: np.ndarray) -> tuple[np.ndarray, float]:
        """Put the `solved` parameters at their best values, and give the value there."""
        vector, (means, noises) = vector.copy(), self.simulation(vector, self.tolerance)[0]
        for at, factor, rows in self._best_noises(vector, self._residuals(means, noises)):
            vector[at] *= factor
            noises[rows] *= factor
        return vector, self._total(self._residuals(means, noises), noises)

    def noisy(
        self, means: np.ndarray, noises: np.ndarray, rows: Any, random: np.random.Generator
    ) -> Any:
        """Measurements that might be made, of the kinds that these `rows` are."""
        laplace, normal = random.laplace(size=means.shape), random.normal(size=means.shape)
        errors = noises * np.where(self.is_laplace[rows], laplace, normal)
        return np.where(self.is_log[rows], means * np.exp(errors), means + errors)

    def _residuals(self, means: np.ndarray, noises: np.ndarray) -> np.ndarray:
        gaps, rows = means - self.measurements, self.is_log
        gaps[rows] = np.log(means[rows] / self.measurements[rows])
        return gaps / noises

    def _best_noises(self, vector: np.ndarray, residuals: np.ndarray) -> list[Any]:
        found = []
        for at, lower, upper, rows in self.solved:
            own = residuals[rows]
            best = abs(own).mean() if self.is_laplace[rows[0]] else np.sqrt(own @ own / len(own))
            found.append((at, min(max(best * vector[at], lower), upper) / vector[at], rows))
        return found

    def _total(self, residuals: np.ndarray, noises: np.ndarray) -> float:
        terms = np.where(self.is_laplace, abs(residuals), residuals**2 / 2) + np.log(noises)
        return float(terms.sum() + self._constant)

    @functools.cached_property
    def _constant(self) -> float:
        norms = np.where(self.is_laplace, np.log(2), np.log(2 * np.pi) / 2)
        return float(norms.sum() + np.log(self.measurements[self.is_log]).sum())

    def at(self, tolerance: Tolerance, solved: Any = ()) -> "Likelihood":
        return replace(self, tolerance=tolerance, solved=solved)
