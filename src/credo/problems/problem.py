"""A model that is given as a negative log-likelihood."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpyro.distributions import Distribution

from credo.errors import InputError
from credo.models.written import written
from credo.problems.gradient_check import compare
from credo.problems.layout import Layout
from credo.problems.objective import Draft, Objective
from credo.problems.parameter import Parameter, checked_prior
from credo.problems.spread import Spread
from credo.problems.sums import Sum, Working
from credo.problems.terms import objective_terms, prior_terms
from credo.runtime.checks import real_array
from credo.simulation.prior import Prior
from credo.text import listing, numbers, with_shape

_MOST_ROWS = 40

type Values = Mapping[str, Any] | np.ndarray


class Problem:
    """A negative log-likelihood, with its parameters' priors and bounds.

    Args:
        objective: An `Objective`, or a JAX function for one.
        parameters: In the order of the objective's vector. An array takes its elements in turn.
        prior: A learned `Prior`, joint over the parameters that it names; or a log density of the
            whole natural vector, which is added to the parameters' own.
        name: For printing; by default the function's.
    """

    draft: Draft | None = None

    def __init__(
        self,
        objective: Objective | Callable[..., Any],
        parameters: Parameter | Iterable[Parameter],
        *,
        prior: Any = None,
        name: str | None = None,
    ) -> None:
        self.objective = objective if isinstance(objective, Objective) else Objective(objective)
        given = list(parameters) if isinstance(parameters, Iterable) else [parameters]
        if not given or not all(isinstance(each, Parameter) for each in given):
            raise InputError(f"A Problem takes a list of credo.Parameter, not {parameters!r}.")
        if isinstance(prior, Distribution):
            raise InputError("A NumPyro distribution is the prior of one Parameter. Give it there.")
        self.layout = Layout(tuple(given), checked_prior(prior, "a problem"))
        self.name = name or self.objective.name

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(self.layout.parameters)

    @functools.cached_property
    def spread(self) -> Spread:
        return Spread(self.layout)

    @property
    def nominal(self) -> dict[str, Any]:
        """Each parameter's fixed or nominal value, or else the middle of its prior or its box."""
        box, given = self.layout.box, self.layout.nominal
        middle = box.vectors(self.spread.quantiles[1:2])[0]
        return self.layout.naming.named(
            np.where(np.isnan(given) | (box.lower == box.upper), middle, given)
        )

    def with_priors(self, learned: Any) -> "Problem":
        """Return a copy in which the parameters that a learned prior names have that prior."""
        prior, joint = checked_prior(learned, "a problem"), self.layout.joint
        if not isinstance(prior, Prior) or not prior.parameters.keys() & self.layout.naming.shapes:
            raise InputError(
                "with_priors takes a learned prior over some of "
                f"{listing(self.layout.naming.shapes)}, not {learned!r}."
            )
        changed = [
            replace(p, prior=prior, prior_scale="lin", renormalise=False)
            if p.name in prior.parameters
            else p
            for p in self.parameters
        ]
        return self._with(changed, joint)

    def _with(self, parameters: list[Parameter], joint: Any) -> "Problem":
        return Problem(self.objective, parameters, prior=joint, name=self.name)

    def log_likelihood(self, values: Values) -> Any:
        """Less the objective, at natural values given by name or as its vector.

        Fixed parameters may be left out. Values may share a leading axis.
        """
        rows, is_one = self._rows(values)
        terms = [t if t.is_traced or t.grad is True else _level(t) for t in self.objective.terms]
        return _negated(objective_terms(terms, self.layout), rows, is_one)

    def log_prior(self, values: Values) -> Any:
        """The sum of the priors, each in its `prior_scale`; minus infinity outside the bounds."""
        (rows, is_one), box = self._rows(values), self.layout.box
        inside = ((box.lower <= rows) & (rows <= box.upper))[:, box.free].all(1)
        found = np.full(len(rows), -np.inf)
        found[inside] = _negated(prior_terms(self.layout), rows[inside], is_one=False)
        return found.item() if is_one else found

    def log_posterior(self, values: Values) -> Any:
        """The sum of `log_likelihood` and `log_prior`."""
        rows, is_one = self._rows(values)
        found = self.log_prior(rows)
        if (possible := found > -np.inf).any():
            found[possible] += self.log_likelihood(rows[possible])
        return found.item() if is_one else found

    def check_gradient(self, values: Values | None = None) -> pd.DataFrame:
        """Compare the gradient of the objective less the log prior with finite differences.

        There is a row for each free element, by its natural value; `nominal` unless given.
        """
        rows, is_one = self._rows(self.nominal if values is None else values)
        if not is_one:
            raise InputError("check_gradient takes one value of each parameter.")
        terms = objective_terms(self.objective.terms, self.layout), prior_terms(self.layout)
        box = self.layout.box
        function = Working(Sum([term for each in terms for term in each.terms]), box)
        widths = np.ptp(self.spread.quantiles, axis=0)
        table = compare(function, box.points(rows[0]), widths, np.arange(len(box.free)))
        return pd.DataFrame(table._asdict(), [self.layout.naming.labels[at] for at in box.free])

    def _rows(self, values: Values) -> tuple[np.ndarray, bool]:
        naming, box = self.layout.naming, self.layout.box
        if not isinstance(values, Mapping):
            rows = real_array(values, "The parameters' values")
            if rows.ndim > 2 or rows.shape[-1:] != box.lower.shape:
                raise InputError(
                    f"Give the values by name, or as the objective's vector of {len(box.lower)} "
                    f"numbers; not as an array of shape {rows.shape}."
                )
            return np.atleast_2d(rows), rows.ndim == 1
        rows = naming.rows(values)
        rows = np.where(np.isnan(rows) & (box.lower == box.upper), box.lower, rows)
        if missing := [naming.labels[at] for at in np.flatnonzero(np.isnan(rows).any(0))]:
            raise InputError(f"A value is needed for {listing(map(repr, missing))}.")
        return rows, all(np.shape(v) == naming.shapes.get(name, ()) for name, v in values.items())

    def __repr__(self) -> str:
        learned = {name for _, names in self.layout.learned for name in names}
        lines = [f"  {_described(p, p.name in learned)}" for p in self.parameters[:_MOST_ROWS]]
        if rest := len(self.parameters[_MOST_ROWS:]):
            lines.append(f"  ... and {rest:,} more")
        if not isinstance(self.layout.joint, Prior | None):
            lines.append("  with a joint prior of the user's own")
        return "\n".join([f"Problem {self.name}", *lines])


def _level(term: Objective) -> Objective:
    """Spare the cost of a gradient that is not wanted."""
    return Objective(term.fun, grad=np.zeros_like)


def _negated(total: Sum, rows: np.ndarray, is_one: bool) -> Any:
    with np.errstate(all="ignore"):
        values, _, errors = total(rows)
    for error in errors.values():
        raise InputError(f"At these values, {error}")
    return 0.0 - values.item() if is_one else 0.0 - values


def _described(parameter: Parameter, is_learned: bool) -> str:
    name, (lower, upper) = with_shape(parameter.name, parameter.dimensions), parameter.bounds
    if (lower == upper).all():
        return f"{name} = {numbers(lower)}, fixed"
    if isinstance(parameter.prior, Distribution):
        prior = written(parameter.prior)
    else:
        prior = "learned" if is_learned else "flat" if parameter.prior is None else "own"
        prior += " prior"
    where = "" if parameter.prior_scale == "lin" else f" in {parameter.prior_scale}"
    working = "" if parameter.scale == "lin" else f", searched in {parameter.scale}"
    return f"{name} from {numbers(lower)} to {numbers(upper)}, {prior}{where}{working}"
