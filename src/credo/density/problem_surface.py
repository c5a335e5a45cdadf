"""The surface of a problem."""

from typing import Any

import numpy as np

from credo.density.surface import Sketch, Surface
from credo.errors import InputError
from credo.problems.host import Host
from credo.problems.objective import Draft
from credo.problems.problem import Problem
from credo.problems.readiness import Ready
from credo.problems.sums import Sum, Working
from credo.problems.terms import objective_terms
from credo.runtime.differences import roughness


class ProblemSurface(Surface):
    def __init__(self, problem: Problem, is_likelihood: bool, is_checked: bool) -> None:
        self._ready, self._box = Ready.of(problem), problem.layout.box
        # A draft marks an objective of Credo's own, whose gradient needs no check.
        self._is_checked, self._spread = is_checked and not problem.draft, problem.spread
        self._ready.try_out(self._is_checked)
        objective = self._ready.objective.terms
        terms = [*objective, *(() if is_likelihood else self._ready.prior.terms)]
        curved = [term for term in terms if isinstance(term, Host) and term.function.hess]
        self.function = working = Working(Sum(terms), self._box, curved)
        if all(term in curved for term in objective if isinstance(term, Host)) and curved:
            self.hessians = working.hessians
        if problem.draft:
            self.sketch = self._sketch(problem.draft, terms[len(objective) :])
        self.name, self.observed, self.is_likelihood = problem.name, "", is_likelihood
        self.lower, self.upper = self._box.inner.ends
        self.is_curved = self._box.inner.scales.factors > 0
        self.centre, self.widths = self._spread.quantiles[1], self._ready.widths
        self.naming, self.is_compiled = problem.layout.naming, not self._ready.hosts
        if self.is_compiled:
            working(self.centre[None])  # so that compiling is not taken for the cost of a call
        self.owners = [self.naming.labels[at] for at in self._box.free]

    def _sketch(self, draft: Draft, priors: list[Any]) -> Sketch:
        box, rough = self._box, objective_terms([draft.objective], self._ready.problem.layout).terms
        working = Working(Sum([*rough, *priors]), box, rough)

        def finish(point: np.ndarray) -> tuple[np.ndarray, float]:
            try:
                vector, value = draft.finish(box.vectors(point[None])[0])
            except ArithmeticError:
                return point, np.nan
            vector = np.clip(vector, box.lower, box.upper)
            whole = np.where(pinned, box.points(vector), point)
            return whole, value + Sum(priors)(vector[None]).values[0]

        pinned = np.isin(box.free, draft.solved)
        return Sketch(working, working.hessians if draft.objective.hess else None, pinned, finish)

    def spread(self, shares: np.ndarray) -> np.ndarray:
        return self._spread.points(shares)

    def vectors(self, points: np.ndarray) -> np.ndarray:
        return self._box.vectors(points)

    def points(self, vectors: np.ndarray) -> np.ndarray:
        inner, own = self._box.inner, vectors[:, self._box.free]
        inside = (inner.lower <= own) & (own <= inner.upper)
        return np.where(inside, self._box.points(vectors), np.nan)

    def log_parts(self, point: np.ndarray) -> tuple[float, float]:
        vectors = self.vectors(point[None])
        objective, prior = self._ready.objective(vectors), self._ready.prior(vectors)
        return 0.0 - objective.values.item(), 0.0 - prior.values.item()

    def noise(self, point: np.ndarray) -> float:
        if self.is_compiled:
            return 0.0
        if shares := [host.step for host, _ in self._ready.hosts if host.is_noisy]:
            steps = max(shares) / 4 * self.widths
            return np.nan_to_num(roughness(self._values, point, steps, self.lower, self.upper))
        found = [
            roughness(self._values, point, share * self.widths, self.lower, self.upper)
            for share in (1e-6, 1e-4, 1e-3)
        ]
        # Where the function is smooth but sharply curved, the figure soars with the step.
        first, second = [*filter(None, found), 0.0, 0.0][:2]
        is_noise = first > 1e-11 * (1 + abs(self._values(point[None])[0])) and second < 90 * first
        return max(first, second) if is_noise else 0.0

    def _values(self, points: np.ndarray) -> np.ndarray:
        return self.function(points).values

    def fault(self, point: np.ndarray) -> str:
        return self._ready.fault(point, has_prior=not self.is_likelihood)

    def failure(self, summary: str) -> InputError:
        return InputError(summary)

    def check_gradients(self, point: np.ndarray) -> None:
        if self._is_checked:
            self._ready.check_gradients(point)
