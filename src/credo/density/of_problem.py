"""The density of a problem: its priors in their own coordinates, and the Jacobians to ours.

An element's position is its working value, with a logit or a logarithm to lift any bounds.
"""

import functools
from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import Distribution, ImproperUniform

from credo.density.density import Density, examples
from credo.density.placing import Block
from credo.errors import InputError
from credo.models.survey import Site, Survey
from credo.problems.box import Box
from credo.problems.host import Host
from credo.problems.layout import Layout
from credo.problems.problem import Problem
from credo.problems.readiness import Ready
from credo.problems.scales import Scales
from credo.problems.sums import Placed, Sum
from credo.runtime.callbacks import Callback
from credo.runtime.naming import Naming
from credo.runtime.programs import Program
from credo.text import counted

_COST_OF_A_CALLBACK = 10**6


@dataclass(frozen=True, eq=False)
class ProblemDensity(Density):
    ready: Ready
    callbacks: list[Callback]

    @classmethod
    def of(cls, problem: Problem, is_checked: bool = False) -> Self:
        ready, layout, callbacks = Ready.of(problem), problem.layout, []
        ready.try_out(is_checked and not problem.draft)

        def traceable(term: Any) -> Any:
            if isinstance(term, Placed):
                return replace(term, function=traceable(term.function))
            if isinstance(term, Host):
                callbacks.append(term := Callback(term))
            return term

        objective, prior = (Sum([*map(traceable, s.terms)]) for s in (ready.objective, ready.prior))
        low, middle, high = _lifted(layout.box.inner, problem.spread.quantiles)
        run = functools.partial(_run, layout, objective, prior, middle, (high - low) / 2)
        program = Program.trace(run, *examples(len(middle)))
        return cls(problem.name, _survey(layout), _blocks(layout), program, set(), ready, callbacks)

    @property
    def naming(self) -> Naming:
        return self.ready.problem.layout.naming

    @property
    def prior_terms(self) -> list[str]:
        return ["prior"]

    @property
    def is_compiled(self) -> bool:
        return not self.callbacks

    @property
    def gains_from_threads(self) -> bool:
        return not self.callbacks or any(callback.is_shared for callback in self.callbacks)

    @property
    def remarks(self) -> list[str]:
        return [
            f"Given no density, as the code failed there: {counted(each.failures, 'point')}. "
            f"At the first, {each.first_failure}"
            for each in self.callbacks
            if each.failures
        ]

    @property
    def cost(self) -> int:
        return super().cost + _COST_OF_A_CALLBACK * len(self.callbacks)

    def locate(self, vectors: np.ndarray) -> np.ndarray:
        box = self.ready.problem.layout.box
        return _lifted(box.inner, box.points(vectors))

    def explain_failure(self, position: np.ndarray) -> InputError:
        point = self.ready.problem.spread.quantiles[1]
        return InputError(
            f"No starting point was found. In the middle of the priors, {self.ready.fault(point)}"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return ProblemDensity.of, (self.ready.problem,)


def _run(
    layout: Layout,
    objective: Sum,
    prior: Sum,
    location: np.ndarray,
    scale: np.ndarray,
    position: jax.Array,
    *_: Any,
) -> dict[str, Any]:
    box, inner = layout.box, layout.box.inner
    point, log_jacobian = _bounded(inner, position)
    natural = jnp.clip(inner.scales.natural(point, jnp), inner.lower, inner.upper)
    # From each prior's coordinate to the working one, by way of the natural value.
    for scales, sign in ((inner.scales, 1), (Scales(layout.prior_scales.factors[box.free]), -1)):
        if not scales.is_linear:
            log_jacobian += sign * jnp.log(scales.slope(natural, jnp)).sum()
    is_whole = len(box.free) == len(box.lower)
    vector = natural if is_whole else jnp.asarray(box.lower).at[box.free].set(natural)
    terms = {
        name: -sum((term.traced(vector) for term in total.terms), jnp.zeros(()))
        for name, total in (("objective", objective), ("prior", prior))
    }
    return {
        "total": terms["objective"] + terms["prior"] + log_jacobian,
        "normal": {},
        "values": layout.naming.arrays(vector),
        "terms": terms,
        "frame": [position, jnp.asarray(location), jnp.asarray(scale)],
    }


def _bounded(box: Box, position: jax.Array) -> tuple[jax.Array, Any]:
    """The working point, and the logarithm of its slopes by the position."""
    has_lower, has_upper = map(np.isfinite, box.ends)
    lower, upper = np.nan_to_num(box.ends, posinf=0, neginf=0)
    point, log_jacobian = position, jnp.zeros(())
    if (both := has_lower & has_upper).any():
        width, tail = np.where(both, upper - lower, 1), jnp.exp(-abs(position))
        gap = width * tail / (1 + tail)  # to the nearer bound, so that its digits are kept
        point = jnp.where(both, jnp.where(position < 0, lower + gap, upper - gap), point)
        slopes = np.log(width) - abs(position) - 2 * jnp.log1p(tail)
        log_jacobian += jnp.where(both, slopes, 0).sum()
    if (one := has_lower ^ has_upper).any():
        depth = jnp.where(one, np.where(has_lower, 1, -1) * position, 0)
        beside = jnp.where(has_lower, lower + jnp.exp(depth), upper - jnp.exp(depth))
        point, log_jacobian = jnp.where(one, beside, point), log_jacobian + depth.sum()
    return point, log_jacobian


def _lifted(box: Box, points: np.ndarray) -> np.ndarray:
    """The inverse of `_bounded`."""
    (lower, upper), (has_lower, has_upper) = box.ends, map(np.isfinite, box.ends)
    with np.errstate(all="ignore"):
        above = np.where(has_lower, np.log(points - lower), 0)
        below = np.where(has_upper, np.log(upper - points), 0)
    return np.where(has_lower | has_upper, above - below, points)


def _blocks(layout: Layout) -> dict[str, Block]:
    blocks, start = {}, 0
    for parameter in layout.estimated:
        count = int(np.less(*parameter.bounds).sum())
        blocks[parameter.name], start = Block(start, (count,), is_nested=False), start + count
    return blocks


def _survey(layout: Layout) -> Survey:
    """The objective is a factor, and a fixed parameter is left out."""
    sites, learned = {}, {name for _, names in layout.learned for name in names}
    for parameter in layout.estimated:
        is_flat = parameter.prior is None and parameter.name not in learned
        shape = parameter.dimensions
        sites[parameter.name] = Site(
            kind=ImproperUniform
            if is_flat and np.isinf(parameter.prior_scales.scaled(np.array(parameter.bounds))).any()
            else Distribution,
            shape=shape,
            free_shape=shape,
            is_observed=False,
            is_discrete=False,
            couples_rows=False,
            is_enumerable=False,
            is_scanned=False,
            event_dim=0,
            unconstrained_shape=shape,
        )
    return Survey({}, sites, {}, ["objective"], {}, {}, [])
