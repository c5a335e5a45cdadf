"""A problem's objective and priors, as functions of rows of natural vectors."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import Distribution

from credo.problems.box import Box
from credo.problems.host import Host
from credo.problems.layout import Layout
from credo.problems.objective import Function, LogDensity, Objective
from credo.problems.scales import Scales
from credo.problems.sums import Placed, Sum
from credo.problems.traced import Traceable, Traced, UntraceableError
from credo.runtime.differences import least_step
from credo.runtime.naming import Naming
from credo.simulation.prior import Prior


def objective_terms(objectives: Sequence[Objective], layout: Layout) -> Sum:
    size = len(layout.box.lower)
    terms: list[Placed | Host] = []
    for term in objectives:
        what = "the objective" + (f"'s term {term.name}" if len(objectives) > 1 else "")
        if term.is_traced:
            terms.append(_whole(Traceable(term.fun, (size,), 1.0, what), size))
        else:
            terms.append(Host(term, (size,), layout.box, 1.0, what))
    return _compiled_together(terms, size)


def prior_terms(layout: Layout) -> Sum:
    """Less the log prior."""
    return _compiled_together(list(_priors(layout)), len(layout.box.lower))


def _priors(layout: Layout) -> Iterator[Placed]:
    box, naming, size = layout.box, layout.naming, len(layout.box.lower)

    def placed(function: Any, columns: np.ndarray) -> Placed:
        return Placed(function, columns, Scales(layout.prior_scales.factors[columns]))

    def bounded(density: Any, columns: np.ndarray, shape: tuple[int, ...], what: str) -> Placed:
        ends = (layout.prior_scales.scaled(end)[columns] for end in (box.lower, box.upper))
        inside = functools.partial(_inside, density, *(end.reshape(shape) for end in ends))
        return placed(Traceable(inside, shape, -1.0, what), columns)

    log_mass = sum(parameter.log_mass for parameter in layout.estimated)
    for at, (standard, columns) in enumerate(layout.standard):
        yield placed(standard.closed_form(0.0 if at else log_mass), columns)
    for prior, names in layout.learned:
        own = Naming({name: naming.shapes[name] for name in names})
        columns = np.hstack([naming.columns(name) for name in names])
        yield bounded(_Learned(prior, own), columns, (len(columns),), "the learned prior")
    for parameter in layout.estimated:
        prior, columns = parameter.prior, naming.columns(parameter.name)
        shape, what = parameter.dimensions, f"the prior of {parameter.name!r}"
        if isinstance(prior, Distribution) and not parameter.standard:
            counts = np.less(*parameter.bounds).reshape(shape)
            yield bounded(functools.partial(_log_prob, prior, counts), columns, shape, what)
        elif not isinstance(prior, Distribution | Prior | None):
            own_box = box[columns]
            if parameter.prior_scale != "lin":
                ends = map(parameter.prior_scales.scaled, (own_box.lower, own_box.upper))
                own_box = Box(next(ends), next(ends), Scales(np.zeros(len(columns))))
            yield placed(_users_density(prior, shape, own_box, what), columns)
    if not isinstance(layout.joint, Prior | None):
        yield _whole(_users_density(layout.joint, (size,), box, "the problem's prior"), size)


def _users_density(prior: Any, shape: tuple[int, ...], box: Box, what: str) -> Traceable | Host:
    """A bare function is differentiated by JAX if it can be traced, and else by differences."""
    if isinstance(prior, Function) and not prior.is_traced:
        return Host(prior, shape, box, -1.0, what)
    traceable = Traceable(prior.fun if isinstance(prior, Function) else prior, shape, -1.0, what)
    if not isinstance(prior, Function):
        try:
            Traced([_whole(traceable, len(box.lower))], len(box.lower))
        except UntraceableError:
            return Host(LogDensity(prior, grad="finite"), shape, box, -1.0, what)
    return traceable


def _whole(function: Any, size: int) -> Placed:
    return Placed(function, np.arange(size), Scales(np.zeros(size)))


def _compiled_together(terms: list[Any], size: int) -> Sum:
    traceable = [t for t in terms if isinstance(t, Placed) and isinstance(t.function, Traceable)]
    others = [term for term in terms if term not in traceable]
    return Sum([*others, Traced(traceable, size)] if traceable else others)


def _inside(density: Any, lower: np.ndarray, upper: np.ndarray, value: Any) -> Any:
    """NumPyro leaves most bounds out of their supports, and a mode may lie on one."""
    inwards = ((value <= lower).astype(float) - (value >= upper)) * (lower < upper)
    return density(value + jax.lax.stop_gradient(inwards * least_step(value)))


def _log_prob(prior: Distribution, counts: np.ndarray, value: Any) -> Any:
    """Fixed elements of a vector count only in a multivariate prior."""
    terms = prior.log_prob(value)
    return jnp.sum(terms if prior.event_dim or counts.all() else jnp.where(counts, terms, 0))


@dataclass(frozen=True, eq=False)
class _Learned:
    prior: Prior
    naming: Naming

    def __call__(self, vector: Any) -> Any:
        return self.prior.marginal_log_prob(self.naming.arrays(vector))
