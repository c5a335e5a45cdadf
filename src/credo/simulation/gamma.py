"""Gamma variates that are smooth in their shape, with no rejection loop.

For a shape a >= 1, the quantile x at normal score z makes sqrt(a) log(x / a) an analytic function
of z and 1 / sqrt(a), which one polynomial matches. Gamma(a) = Gamma(a + 1) U^(1/a) does the rest.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

_WIDEST_SCORE = 6.5
_SHAPE_TERMS, _SCORE_TERMS = 16, 32


@jax.jit
def log_gamma_variate(shape: jax.Array, normal: jax.Array, uniform: jax.Array) -> jax.Array:
    """The log of a Gamma(shape, 1) variate; NaN unless the shape is positive."""
    root = jax.lax.rsqrt(shape + 1.0)
    powers = jnp.stack([(2 * root - 1) ** power for power in range(_SHAPE_TERMS)], axis=-1)
    coefficients = powers @ _polynomial()
    score = jnp.clip(normal / _WIDEST_SCORE, -1, 1)
    total = coefficients[..., -1]
    for power in reversed(range(_SCORE_TERMS - 1)):
        total = total * score + coefficients[..., power]
    variate = jnp.log1p(shape) + root * total + jnp.log(uniform) / shape
    return jnp.where(shape > 0, variate, jnp.nan)


@functools.cache
def _polynomial() -> np.ndarray:
    """Interpolate SciPy's quantiles at Chebyshev points; return coefficients of plain powers."""
    across, along = chebyshev.chebpts1(_SHAPE_TERMS), chebyshev.chebpts1(_SCORE_TERMS)
    root, score = (across[:, None] + 1) / 2, along * _WIDEST_SCORE
    shape, tail = root**-2, special.ndtr(-np.abs(score))
    quantile = np.where(
        score < 0, special.gammaincinv(shape, tail), special.gammainccinv(shape, tail)
    )
    values = np.log(quantile / shape) / root
    for points in (across, along):
        series = chebyshev.chebfit(points, values, len(points) - 1)
        values = np.array([chebyshev.cheb2poly(column) for column in series.T])
    return values
