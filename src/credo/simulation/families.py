"""Each distribution as a function of its arguments and of standard noise, smooth if it can be."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro.distributions.util import vec_to_tril_matrix
from scipy import special

from credo.models.flows import Flow
from credo.simulation import counts
from credo.simulation.gamma import log_gamma_variate
from credo.simulation.noise import Kind, Tap

type Shape = tuple[int, ...]
_TINY, _EPSILON = float(np.finfo(float).tiny), float(np.finfo(float).eps)


def draw(distribution: Any, batch: Shape, tap: Tap) -> Any:
    """Draw independent values of shape `batch + event_shape`; `batch` covers the batch shape."""
    # Go by the class that defines `sample`, so that a subclass's own sampler is respected.
    sampler = _definer(distribution, "sample")
    if sampler in _RECIPES:
        return _RECIPES[sampler](distribution, batch, tap)
    has_quantiles = issubclass(_definer(distribution, "icdf"), sampler)
    if has_quantiles and not distribution.event_shape and not distribution.is_discrete:
        try:
            return _by_quantile(distribution, tap.take(Kind.UNIFORM, batch))
        except NotImplementedError:
            pass
    return distribution.expand(batch).sample(tap.key())


def _definer(distribution: Any, method: str) -> type:
    return next(owner for owner in type(distribution).__mro__ if method in vars(owner))


def _by_quantile(distribution: Any, uniform: jax.Array) -> Any:
    base = getattr(distribution, "base_dist", None)
    if not isinstance(base, dist.StudentT | dist.Gamma):
        return distribution.icdf(uniform)
    # A truncated t or gamma: NumPyro has no quantile function for these, and SciPy has.
    low = base.cdf(distribution.low) if hasattr(distribution, "low") else 0.0
    high = base.cdf(distribution.high) if hasattr(distribution, "high") else 1.0
    share = low + uniform * (high - low)
    if isinstance(base, dist.Gamma):
        return _on_host(special.gammaincinv, base.concentration, share) / base.rate
    return base.loc + base.scale * _on_host(special.stdtrit, base.df, share)


def _on_host(quantile: Callable[..., Any], shape: Any, share: Any) -> Any:
    # Callbacks run outside the float64 scope, so the numbers travel as their bits.
    def compute(*words: Any) -> np.ndarray:
        arguments = (np.ascontiguousarray(word).view(float) for word in words)
        return quantile(*arguments).view(np.uint32)

    arguments = jnp.broadcast_arrays(jnp.asarray(shape, float), share)
    words = [jax.lax.bitcast_convert_type(argument, np.uint32) for argument in arguments]
    result = jax.pure_callback(compute, words[1], *words, vmap_method="broadcast_all")
    return jax.lax.bitcast_convert_type(result, np.float64)


def _log_gamma(concentration: Any, shape: Shape, tap: Tap) -> jax.Array:
    noise = tap.take(Kind.NORMAL, shape), tap.take(Kind.UNIFORM, shape)
    return log_gamma_variate(jnp.asarray(concentration, float), *noise)


def _gamma(d: Any, batch: Shape, tap: Tap) -> Any:
    return jnp.maximum(jnp.exp(_log_gamma(d.concentration, batch, tap)), _TINY) / d.rate


def _beta(d: Any, batch: Shape, tap: Tap) -> Any:
    log_odds = _log_gamma(d.concentration1, batch, tap) - _log_gamma(d.concentration0, batch, tap)
    return jnp.clip(jax.nn.sigmoid(log_odds), _TINY, 1 - _EPSILON)


def _dirichlet(d: Any, batch: Shape, tap: Tap) -> Any:
    shares = jax.nn.softmax(_log_gamma(d.concentration, batch + d.event_shape, tap))
    return jnp.clip(shares, _TINY, 1 - _EPSILON)


def _t_inflation(df: Any, batch: Shape, tap: Tap) -> jax.Array:
    return jnp.sqrt(df / 2) * jnp.exp(-_log_gamma(df / 2, batch, tap) / 2)


def _student(d: Any, batch: Shape, tap: Tap) -> Any:
    return d.loc + d.scale * tap.take(Kind.NORMAL, batch) * _t_inflation(d.df, batch, tap)


def _correlated(d: Any, batch: Shape, tap: Tap) -> jax.Array:
    return jnp.einsum(
        "...ij,...j->...i", d.scale_tril, tap.take(Kind.NORMAL, batch + d.event_shape)
    )


def _multivariate_student(d: Any, batch: Shape, tap: Tap) -> Any:
    return d.loc + _correlated(d, batch, tap) * _t_inflation(d.df, batch, tap)[..., None]


def _lkj_cholesky(d: Any, batch: Shape, tap: Tap) -> Any:
    """The onion method: each row has a beta-distributed length off the diagonal."""
    size, row = d.dimension, np.arange(1, d.dimension)
    rest = jnp.asarray(d.concentration)[..., None] + (size - 1 - row) / 2
    shape = (*batch, size - 1)
    log_odds = _log_gamma(row / 2, shape, tap) - _log_gamma(rest, shape, tap)
    normal = vec_to_tril_matrix(tap.take(Kind.NORMAL, (*batch, size * (size - 1) // 2)))
    lengths = jnp.sqrt(jax.nn.sigmoid(log_odds) / jnp.sum(normal**2, -1))
    unpadded = [(0, 0)] * len(batch)
    diagonal = jnp.pad(jnp.sqrt(jax.nn.sigmoid(-log_odds)), [*unpadded, (1, 0)], constant_values=1)
    below = jnp.pad(normal * lengths[..., None], [*unpadded, (1, 0), (0, 1)])
    return below + diagonal[..., None] * np.eye(size)


def _weibull(d: Any, batch: Shape, tap: Tap) -> Any:
    return d.scale * jnp.exp(jnp.log(-jnp.log1p(-tap.take(Kind.UNIFORM, batch))) / d.concentration)


def _wrapped(d: Any, batch: Shape, tap: Tap) -> Any:
    """Draw from the base of a wrapper, which may count some of its batch axes as event axes."""
    return draw(d.base_dist, batch + d.base_dist.batch_shape[len(d.batch_shape) :], tap)


def _transformed(d: Any, batch: Shape, tap: Tap) -> Any:
    value = _wrapped(d, batch, tap)
    for transform in d.transforms:
        value = transform(value)
    return value


def _uniform(batch: Shape, tap: Tap) -> jax.Array:
    return tap.take(Kind.UNIFORM, batch)


def _bernoulli(d: Any, batch: Shape, tap: Tap) -> Any:
    return (1 - _uniform(batch, tap) < d.probs).astype(int)


def _binomial(d: Any, batch: Shape, tap: Tap) -> Any:
    chance = _beta(d, batch, tap) if isinstance(d, dist.BetaBinomial) else d.probs
    return counts.binomial(d.total_count, chance, _uniform(batch, tap))


def _multinomial(d: Any, batch: Shape, tap: Tap) -> Any:
    chances = _dirichlet(d, batch, tap) if isinstance(d, dist.DirichletMultinomial) else d.probs
    return counts.multinomial(d.total_count, chances, _uniform(batch + d.event_shape, tap))


def _poisson(d: Any, batch: Shape, tap: Tap) -> Any:
    rate = _gamma(d, batch, tap) if isinstance(d, dist.GammaPoisson) else d.rate
    return counts.poisson(jnp.asarray(rate, float), _uniform(batch, tap))


def _category(d: Any, batch: Shape, tap: Tap) -> Any:
    return counts.category(d.probs, _uniform(batch, tap))


def _geometric(d: Any, batch: Shape, tap: Tap) -> Any:
    return jnp.floor(jnp.log1p(-_uniform(batch, tap)) / jnp.log1p(-d.probs))


def _zero_inflated(d: Any, batch: Shape, tap: Tap) -> Any:
    return jnp.where(_uniform(batch, tap) < d.gate, 0, draw(d.base_dist, batch, tap))


def _mixture(d: Any, batch: Shape, tap: Tap) -> Any:
    if isinstance(d, dist.MixtureSameFamily):
        parts = draw(d.component_distribution, (*batch, d.mixture_size), tap)
    else:
        parts = jnp.stack(
            [draw(each, batch, tap) for each in d.component_distributions], len(batch)
        )
    chosen = _category(d.mixing_distribution, batch, tap).reshape(batch + (1,) * (1 + d.event_dim))
    return jnp.take_along_axis(parts, chosen, len(batch)).squeeze(len(batch))


def _flow(d: Flow, batch: Shape, tap: Tap) -> Any:
    leading = batch[: len(batch) - len(d.batch_shape)]
    return d.at_scores(tap.take(Kind.NORMAL, (*leading, len(d.links))))


_RECIPES: dict[type, Callable[[Any, Shape, Tap], Any]] = {
    dist.Normal: lambda d, batch, tap: d.loc + d.scale * tap.take(Kind.NORMAL, batch),
    dist.HalfNormal: lambda d, batch, tap: d.scale * tap.take(Kind.HALF_NORMAL, batch),
    dist.MultivariateNormal: lambda d, batch, tap: d.loc + _correlated(d, batch, tap),
    dist.MultivariateStudentT: _multivariate_student,
    dist.StudentT: _student,
    dist.Gamma: _gamma,
    dist.Beta: _beta,
    dist.Dirichlet: _dirichlet,
    dist.LKJCholesky: _lkj_cholesky,
    dist.Weibull: _weibull,
    dist.TransformedDistribution: _transformed,
    dist.ExpandedDistribution: _wrapped,
    dist.Independent: _wrapped,
    dist.MaskedDistribution: _wrapped,
    **dict.fromkeys((dist.LeftCensoredDistribution, dist.RightCensoredDistribution), _wrapped),
    **dict.fromkeys((dist.BernoulliProbs, dist.BernoulliLogits), _bernoulli),
    **dict.fromkeys((dist.BinomialProbs, dist.BinomialLogits, dist.BetaBinomial), _binomial),
    **dict.fromkeys((dist.MultinomialProbs, dist.MultinomialLogits), _multinomial),
    dist.DirichletMultinomial: _multinomial,
    **dict.fromkeys((dist.Poisson, dist.GammaPoisson), _poisson),
    **dict.fromkeys((dist.CategoricalProbs, dist.CategoricalLogits), _category),
    **dict.fromkeys((dist.GeometricProbs, dist.GeometricLogits), _geometric),
    dist.discrete.ZeroInflatedProbs: _zero_inflated,
    dist.MixtureSameFamily.__base__: _mixture,
    Flow: _flow,
}
