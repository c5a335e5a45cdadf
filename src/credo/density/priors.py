"""Roughly where each prior lies, in the unconstrained coordinates that samplers move in."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro.distributions.transforms import Transform

from credo.models.flows import Flow
from credo.models.wrappers import unwrapped

type Pair = tuple[Any, Any]


def location_and_scale(distribution: dist.Distribution, transform: Transform) -> Pair:
    """The mode and the curvature's width, for families that have them."""
    family = unwrapped(distribution)
    if isinstance(family, _TRUNCATED) and type(family.base_dist) in _LOCATION_SCALE:
        return _truncated(family, transform)
    if (
        isinstance(family, dist.MixtureSameFamily)
        and type(family.component_distribution) is dist.Normal
    ):
        return family.mean, jnp.sqrt(family.variance)
    return _FAMILIES.get(type(family), lambda _: (0.0, 1.0))(family)


class Series(NamedTuple):
    """A prior whose elements, along the last axis, are each normal given those before."""

    scale: Any
    state: Any
    location: Callable[[Any, Any], Any]
    update: Callable[[Any, Any, Any], Any]


def series_of(distribution: dist.Distribution, shape: tuple[int, ...]) -> Series | None:
    family = unwrapped(distribution)
    if type(family) is dist.GaussianRandomWalk:
        scale = jnp.broadcast_to(jnp.asarray(family.scale, float)[..., None], shape)
        return Series(scale, jnp.zeros(shape[:-1]), lambda last, _: last, lambda *given: given[2])
    if type(family) is dist.MultivariateNormal:
        root = jnp.asarray(family.scale_tril, float)
        scale = jnp.broadcast_to(jnp.diagonal(root, axis1=-2, axis2=-1), shape)

        def update(means: Any, at: Any, value: Any) -> Any:
            return means + root[..., at] * ((value - means[..., at]) / scale[..., at])[..., None]

        means = jnp.broadcast_to(jnp.asarray(family.loc, float), shape)
        return Series(scale, means, lambda means, at: means[..., at], update)
    return None


def is_locatable(family: type) -> bool:
    return family in _FAMILIES


def _truncated(family: Any, transform: Transform) -> Pair:
    base = family.base_dist
    low, high = getattr(family, "low", -jnp.inf), getattr(family, "high", jnp.inf)
    margin = jnp.minimum(base.scale, high - low) / 2
    centre = jnp.clip(base.loc, low + margin, high - margin)
    return transform.inv(centre), base.scale / (1 / (1 / (centre - low) + 1 / (high - centre)))


def _multivariate(family: Any) -> Pair:
    return family.loc, jnp.sqrt(jnp.square(family.scale_tril).sum(-1))


def _beta(family: Any) -> Pair:
    a, b = family.concentration1, family.concentration0
    return jnp.log(a / b), jnp.sqrt(1 / a + 1 / b)


def _gamma(family: Any) -> Pair:
    return jnp.log(family.concentration / family.rate), 1 / jnp.sqrt(family.concentration)


def _inverse_gamma(family: Any) -> Pair:
    location, scale = _gamma(family)
    return -location, scale


_TRUNCATED = (
    dist.LeftTruncatedDistribution,
    dist.RightTruncatedDistribution,
    dist.TwoSidedTruncatedDistribution,
)
_LOCATION_SCALE = dist.Normal, dist.StudentT, dist.Cauchy, dist.Laplace, dist.Logistic, dist.Gumbel
_FAMILIES: dict[type, Callable[[Any], Pair]] = {
    **dict.fromkeys((*_LOCATION_SCALE, dist.LogNormal), lambda d: (d.loc, d.scale)),
    **dict.fromkeys((dist.HalfNormal, dist.HalfCauchy), lambda d: (jnp.log(d.scale), 0.8)),
    **dict.fromkeys((dist.MultivariateNormal, dist.MultivariateStudentT), _multivariate),
    **dict.fromkeys((dist.Gamma, dist.Chi2), _gamma),
    **dict.fromkeys((dist.Beta, dist.BetaProportion), _beta),
    dist.ZeroSumNormal: lambda d: (
        0.0,
        jnp.reshape(d.scale, np.shape(d.scale) + (1,) * d.event_dim),
    ),
    dist.InverseGamma: _inverse_gamma,
    Flow: lambda d: (d.location, d.scale),
    dist.Exponential: lambda d: (-jnp.log(d.rate), 1.0),
    dist.Weibull: lambda d: (jnp.log(d.scale), 1 / d.concentration),
    dist.GaussianRandomWalk: lambda d: (0.0, jnp.asarray(d.scale)[..., None]),
}
