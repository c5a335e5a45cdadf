"""A problem's functions as they are now, tried once before any long work."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np

from credo.errors import InputError
from credo.problems.gradient_check import compare
from credo.problems.host import Host
from credo.problems.problem import Problem
from credo.problems.sums import Placed, Sum, Working
from credo.problems.terms import objective_terms, prior_terms
from credo.runtime.seeds import stream
from credo.text import listing, number

_TRIALS, _MOST_CHECKED = 8, 50


@dataclass(frozen=True, eq=False)
class Ready:
    """`prior` is less the log prior."""

    problem: Problem
    objective: Sum
    prior: Sum

    @classmethod
    def of(cls, problem: Problem) -> Self:
        layout = problem.layout
        if not len(layout.box.free):
            raise InputError("Every parameter is fixed, so there is nothing to estimate.")
        terms = objective_terms(problem.objective.terms, layout).terms
        if any(term.grad == "finite" for term in problem.objective.terms):
            vectors = layout.box.vectors(_trials(problem)[:2])
            with np.errstate(all="ignore"):
                terms = [t.tuned(vectors) if isinstance(t, Host) else t for t in terms]
        return cls(problem, Sum(terms), prior_terms(layout))

    def try_out(self, is_checked: bool) -> None:
        """Refuse output of the wrong form, and if checked, a gradient that is wrong."""
        for host, alone in self.hosts:
            for point in _trials(self.problem):
                with np.errstate(all="ignore"):
                    is_finite = alone(point[None]).is_finite[0]
                if is_finite:
                    if is_checked:
                        self._check_gradient(host, alone, point)
                    break

    @functools.cached_property
    def hosts(self) -> list[tuple[Host, Working]]:
        """The code that JAX does not trace, each with the term that it makes."""
        terms = (*self.objective.terms, *self.prior.terms)
        pairs = ((term.function if isinstance(term, Placed) else term, term) for term in terms)
        box = self.problem.layout.box
        return [(host, Working(Sum([term]), box)) for host, term in pairs if isinstance(host, Host)]

    def check_gradients(self, point: np.ndarray) -> None:
        for host, alone in self.hosts:
            self._check_gradient(host, alone, point)

    def _check_gradient(self, host: Host, function: Working, point: np.ndarray) -> None:
        if host.function.grad == "finite":
            return
        elements = np.sort(stream(0, "elements").permutation(len(point))[:_MOST_CHECKED])
        found = compare(function, point, self.widths, elements)
        if (wrong := np.flatnonzero(~found.agrees)).size:
            labels = [
                self.problem.layout.naming.labels[at] for at in function.box.free[elements[wrong]]
            ]
            given, wanted = (number(host.sign * column[wrong[0]]) for column in found[:2])
            raise InputError(
                f"The gradient of {host.what} is wrong for {listing(map(repr, labels))}. For "
                f"{labels[0]!r} it is {given} at one point, where differences give {wanted}. It "
                "must be by the natural values. See problem.check_gradient(); if it is only meant "
                "to be rough, pass check=False."
            )

    @functools.cached_property
    def widths(self) -> np.ndarray:
        """Of the region that starts are drawn from, on the working scales."""
        return 0.75 * np.ptp(self.problem.spread.quantiles, axis=0)

    def fault(self, point: np.ndarray, has_prior: bool = True) -> str:
        """Why the objective, the prior or a gradient is not finite at a point."""
        box, labels = self.problem.layout.box, self.problem.layout.naming.labels
        parts = ("the log prior", self.prior, -1), ("the objective", self.objective, 1)
        for what, total, sign in parts[not has_prior :]:
            with np.errstate(all="ignore"):
                (value,), (gradient,), errors = Working(total, box)(point[None])
            if errors:
                return errors[0]
            if not np.isfinite(value):
                advice = " It may have no mass inside the bounds." if sign < 0 < value else ""
                return f"{what} is {sign * value}.{advice}"
            if (bad := box.free[~np.isfinite(gradient)]).size:
                return f"{what} has no finite gradient for {listing(labels[at] for at in bad)}."
        return "the objective overflows."


def _trials(problem: Problem) -> np.ndarray:
    shape = _TRIALS, len(problem.layout.box.free)
    return problem.spread.points(stream(0, "trial").uniform(0.2, 0.8, shape))
