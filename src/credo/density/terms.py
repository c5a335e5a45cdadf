"""Cheaper forms of the log densities that NumPyro writes for generality."""

import copy
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.scipy.special import gammaln

from credo.models.log_joint import log_term
from credo.models.source import Message

_MOST_COMPONENTS = 8
_HUGE = 1e4
_WRAPPERS = (
    dist.ExpandedDistribution,
    dist.Independent,
    dist.MaskedDistribution,
    dist.discrete.ZeroInflatedProbs,
)
# Families of single numbers, which their `get_args` rebuild.
_PLAIN = dist.Normal, dist.LogNormal, dist.StudentT, dist.Gamma, dist.Exponential, dist.Poisson


def lean_term(site: Message) -> jax.Array:
    """A site's log density, element by element."""
    return log_term({**site, "fn": _leaned(site["fn"])})


def _leaned(family: Any) -> Any:
    """A copy with a cheaper `log_prob`, if there is one for it or for what it wraps."""
    is_mixture = type(family) is dist.MixtureSameFamily and _has_few_plain_components(family)
    form, twin = _mixture if is_mixture else _FORMS.get(type(family)), copy.copy(family)
    if form:
        twin.log_prob = lambda value, *_: jnp.broadcast_to(
            form(family, jnp.asarray(value, float)),
            jnp.broadcast_shapes(jnp.shape(value), family.batch_shape),
        )
    elif isinstance(family, _WRAPPERS):
        twin.base_dist = _leaned(family.base_dist)
    return twin


def _beta(family: Any, value: jax.Array) -> jax.Array:
    a, b = (jnp.asarray(part, float) for part in (family.concentration1, family.concentration0))
    gammas = gammaln(jnp.stack(jnp.broadcast_arrays(a, b, a + b)))
    term = _times(a - 1, jnp.log(value)) + _times(b - 1, jnp.log1p(-value))
    return term + _if_positive(gammas[2] - gammas[0] - gammas[1], a, b)


def _binomial(family: Any, value: jax.Array) -> jax.Array:
    total, share = jnp.asarray(family.total_count, float), jnp.asarray(family.probs, float)
    inside = jnp.clip(share, np.finfo(float).tiny, 1 - np.finfo(float).eps)
    term = value * jnp.log(inside) + (total - value) * jnp.log1p(-inside)
    return jnp.where(value <= total, term + _log_ways(total, value), -jnp.inf)


def _log_ways(total: jax.Array, chosen: jax.Array) -> jax.Array:
    gammas = gammaln(jnp.stack(jnp.broadcast_arrays(total, chosen, total - chosen)) + 1)
    return gammas[0] - gammas[1] - gammas[2]


def _gamma_poisson(family: Any, value: jax.Array) -> jax.Array:
    shape, rate = jnp.asarray(family.concentration, float), jnp.asarray(family.rate, float)
    term = _log_rising(shape, value) - gammaln(value + 1) - shape * jnp.log1p(1 / rate)
    return _if_positive(term - _times(value, jnp.log1p(rate)), shape, rate)


def _beta_binomial(family: Any, value: jax.Array) -> jax.Array:
    parts = family.concentration1, family.concentration0, family.total_count
    a, b, total = (jnp.asarray(part, float) for part in parts)
    term = _log_rising(a, value) + _log_rising(b, total - value) - _log_rising(a + b, total)
    return _if_positive(_log_ways(total, value) + term, a, b)


def _log_rising(start: jax.Array, count: jax.Array) -> jax.Array:
    """gammaln(start + count) - gammaln(start), by Stirling's formula if start is huge."""
    end = start + count
    stirling = (start - 0.5) * jnp.log1p(count / start) + count * (jnp.log(end) - 1)
    stirling -= count / (12 * start * end)
    return jnp.where(start > _HUGE, stirling, gammaln(end) - gammaln(start))


def _times(factor: jax.Array, logarithm: jax.Array) -> jax.Array:
    return factor * jnp.where((factor == 0) & jnp.isinf(logarithm), 0, logarithm)


def _if_positive(term: jax.Array, a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.where((a > 0) & (b > 0), term, jnp.nan)


def _has_few_plain_components(family: Any) -> bool:
    return type(family.component_distribution) in _PLAIN and family.mixture_size <= _MOST_COMPONENTS


def _mixture(family: Any, value: jax.Array) -> jax.Array:
    """With a short last axis of components, as NumPyro has it, XLA cannot vectorise."""
    parts, count = family.component_distribution, family.mixture_size
    weights = jax.nn.log_softmax(family.mixing_distribution.logits)
    terms = []
    for at in range(count):
        arguments = {
            name: jnp.broadcast_to(argument, (*jnp.shape(argument)[:-1], count))[..., at]
            for name, argument in parts.get_args().items()
        }
        terms.append(weights[..., at] + type(parts)(**arguments).log_prob(value))
    peak = jax.lax.stop_gradient(functools.reduce(jnp.maximum, terms))
    peak = jnp.where(jnp.isfinite(peak), peak, 0)
    return peak + jnp.log(sum(jnp.exp(term - peak) for term in terms))


# NumPyro's forms are slow to compile, above all those that use its log-beta function.
_FORMS = {
    **dict.fromkeys((dist.Beta, dist.BetaProportion), _beta),
    **dict.fromkeys(
        (dist.GammaPoisson, dist.NegativeBinomial2, dist.NegativeBinomialProbs), _gamma_poisson
    ),
    dist.BinomialProbs: _binomial,
    dist.BetaBinomial: _beta_binomial,
}
