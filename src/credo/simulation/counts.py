"""Counts by inversion: under fixed noise, a draw never falls as its mean rises.

Narrow distributions are summed from zero. Wider ones use a Cornish-Fisher expansion, whose
probabilities are off by less than 1e-5.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import ndtri

_WIDEST_SUMMED = 30.0  # a variance
_MOST_TERMS, _LARGEST = 150, 2.0**62


@jax.jit
def poisson(rate: Array, uniform: Array) -> Array:
    rate = jnp.broadcast_to(rate, uniform.shape).clip(max=_LARGEST)
    return _inverse(uniform, [rate] * 5, jnp.exp(-rate), lambda count: rate / count)


@jax.jit
def binomial(trials: Array, chance: Array, uniform: Array) -> Array:
    is_mirrored = jnp.broadcast_to(chance > 0.5, uniform.shape)
    p = jnp.where(is_mirrored, 1 - chance, chance)
    each, lean, odds = p * (1 - p), 1 - 2 * p, p / (1 - p)
    cumulants = [p, each, each * lean, each * (1 - 6 * each), each * lean * (1 - 12 * each)]
    count = _inverse(
        jnp.where(is_mirrored, 1 - uniform, uniform),
        [trials * cumulant for cumulant in cumulants],
        jnp.exp(trials * jnp.log1p(-p)),
        lambda count: odds * (trials + 1 - count) / count,
    )
    count = jnp.minimum(count, trials).astype(int)
    return jnp.where(is_mirrored, trials - count, count).astype(int)


def multinomial(trials: Any, chances: Array, uniform: Array) -> Array:
    """Each category takes a binomial share of what those before it have left."""
    chances = jnp.moveaxis(jnp.broadcast_to(chances, uniform.shape), -1, 0)
    rest = jnp.cumsum(chances[::-1], 0)[::-1]

    def take(left: Array, inputs: Any) -> tuple[Array, Array]:
        count = binomial(left, *inputs)
        return left - count, count

    shares = jnp.where(rest > 0, chances / rest, 0)
    left = jnp.broadcast_to(trials, uniform.shape[:-1]).astype(int)
    return jnp.moveaxis(jax.lax.scan(take, left, (shares, jnp.moveaxis(uniform, -1, 0)))[1], 0, -1)


def category(chances: Array, uniform: Array) -> Array:
    totals = jnp.cumsum(chances, -1)
    return (totals[..., :-1] < uniform[..., None] * totals[..., -1:]).sum(-1)


def _inverse(
    uniform: Array, cumulants: list[Array], at_zero: Array, ratio: Callable[[Any], Array]
) -> Array:
    """`ratio` is that of a count's probability to the one before. Invalid settings give -1."""
    is_wide = cumulants[1] > _WIDEST_SUMMED
    wanted = jnp.where(is_wide, 0, uniform)

    def goes_on(state: Any) -> Array:
        return (state[2] < wanted).any() & (state[0] < _MOST_TERMS)

    def add_terms(state: Any) -> Any:
        at, mass, total, count = state
        for _ in range(4):
            count += total < wanted
            mass *= ratio(at := at + 1)
            total += mass
        return at, mass, total, count

    summed = jax.lax.while_loop(goes_on, add_terms, (0.0, at_zero, at_zero, 0 * wanted))[3]
    count = jnp.where(is_wide, jnp.ceil(_expansion(ndtri(uniform), *cumulants) - 0.5), summed)
    return jnp.where(cumulants[1] >= 0, jnp.maximum(count, 0), -1).astype(int)


def _expansion(z: Array, mean: Array, variance: Array, *higher: Array) -> Array:
    variance = variance - 1 / 12  # Sheppard's correction, for a count as a rounded number
    a, b, c = higher[0] / variance, (higher[1] + 1 / 120) / variance, higher[2] / variance
    square, sd = z * z, jnp.sqrt(variance)
    first = a * (square - 1) / 6
    second = z * (b * (square - 3) / 24 - a * a * (2 * square - 5) / 36)
    third = c * (square * (square - 6) + 3) / 120 - a * b * (square * (square - 5) + 2) / 24
    third += a**3 * (square * (12 * square - 53) + 17) / 324
    return mean + sd * z + first + second / sd + third / variance
