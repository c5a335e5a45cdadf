"""Functions that XLA would call a library for, written so that it can compile them in place.

One library call inside a loop keeps XLA from compiling that loop as a single native function,
which makes each pass of a small loop several times slower.
"""

import functools
from collections.abc import Callable
from math import factorial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend import core

_SHIFT = 8
_LARGEST_MATRIX = 32
# The Bernoulli numbers B2 to B14, for Stirling's series. From 8 up, the next term is below 1e-15.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)


@functools.partial(jax.jit, inline=True)
def log_gamma(x: Array) -> Array:
    z, product, _ = _shifted(x)
    terms = [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)]
    stirling = (z - 0.5) * (lax.log(z) - 1) + _series(terms, 1 / (z * z)) / z
    stirling += (np.log(2 * np.pi) - 1) / 2
    sine = _sin_pi(lax.abs(x - lax.round(x)))
    reflected = x < 0
    ratio = lax.log(lax.select(reflected, sine / (np.pi * product), product))
    return lax.select(reflected, -stirling - ratio, stirling - ratio)


@functools.partial(jax.jit, inline=True)
def digamma(x: Array) -> Array:
    z, product, slope = _shifted(x)
    terms, inverse_square = [b / (2 * k) for k, b in enumerate(_BERNOULLI, 1)], 1 / (z * z)
    value = lax.log(z) - 0.5 / z - _series(terms, inverse_square) * inverse_square - slope / product
    part = x - lax.round(x)
    return lax.select(x < 0, value - np.pi * _sin_pi(0.5 - lax.abs(part)) / _sin_pi(part), value)


@functools.partial(jax.jit, inline=True)
def power(x: Array, y: Array) -> Array:
    """Its relative error grows with the logarithm of the result, to 1e-13 near overflow."""
    size = jnp.where((y == 0) | (abs(x) == 1), 1.0, jnp.exp(y * jnp.log(abs(x))))
    is_whole, is_odd = y == jnp.floor(y), y - 2 * jnp.floor(y / 2) == 1
    is_complex = (x < 0) & (x > -np.inf) & ~is_whole
    return jnp.where(is_complex, np.nan, jnp.where(jnp.signbit(x) & is_odd, -size, size))


def _sin_pi(x: Array) -> Array:
    """For x within a half of zero. XLA's sine, which takes any angle, is slow to compile."""
    terms = [(-1) ** k * np.pi ** (2 * k + 1) / factorial(2 * k + 1) for k in range(11)]
    return x * _series(terms, x * x)


def _shifted(x: Array) -> tuple[Array, Array, Array]:
    """Move x, or 1 - x if negative, up to where Stirling's series holds.

    Also returns x (x + 1) ... (x + 7), by which the gamma function has grown, and its derivative.
    """
    x = lax.select(x < 0, 1 - x, x)
    pair = x * (x + 7)  # the factors pair up as this plus 0, 6, 10 and 12
    low, high = pair * (pair + 6), (pair + 10) * (pair + 12)
    slope = (2 * x + 7) * ((2 * pair + 6) * high + low * (2 * pair + 22))
    is_small = x < _SHIFT
    return (
        lax.select(is_small, x + _SHIFT, x),
        lax.select(is_small, low * high, lax.full_like(x, 1)),
        lax.select(is_small, slope, lax.full_like(x, 0)),
    )


def _series(coefficients: list[float], x: Array) -> Any:
    total: Any = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def cholesky(matrix: Array) -> Array:
    """The lower factor, which holds NaN unless the matrix is positive definite."""
    index = jnp.arange(matrix.shape[-1])

    def add_row(row: Array, upper: Array) -> Array:
        known = (upper * _line(upper, row, -1)).sum(-2, keepdims=True)
        rest = _line(matrix.mT, row, -2) - known
        line = jnp.where(index < row, 0, rest / jnp.sqrt(_line(rest, row, -1)))
        return lax.dynamic_update_index_in_dim(upper, line, row, matrix.ndim - 2)

    return lax.fori_loop(0, len(index), add_row, jnp.zeros_like(matrix)).mT


def triangular_solve(
    a: Array, b: Array, *, left_side: bool, lower: bool, transpose_a: bool, **settings: bool
) -> Array:
    if transpose_a == left_side:
        a, lower = a.mT, not lower
    b, size = b if left_side else b.mT, a.shape[-1]
    others = jnp.tril(a, -1) if lower else jnp.triu(a, 1)

    def solve_row(step: Array, solved: Array) -> Array:
        row = step if lower else size - 1 - step
        line = _line(b, row, -2) - (_line(others, row, -2).mT * solved).sum(-2, keepdims=True)
        if not settings["unit_diagonal"]:
            line /= _line(_line(a, row, -2), row, -1)
        return lax.dynamic_update_index_in_dim(solved, line, row, b.ndim - 2)

    solved = lax.fori_loop(0, size, solve_row, jnp.zeros_like(b))
    return solved if left_side else solved.mT


def _line(matrix: Array, index: Array, axis: int) -> Array:
    return lax.dynamic_index_in_dim(matrix, index, matrix.ndim + axis, allow_negative_indices=False)


def replacement(primitive: str, atoms: list[Any]) -> Callable[..., Array] | None:
    """The function to use in place of a primitive, if there is a better one for these operands."""
    if primitive == "pow" and isinstance(atoms[1], core.Literal):
        return None  # XLA turns the usual exponents into products
    operands = [atom.aval for atom in atoms]
    if any(getattr(operand, "dtype", None) != np.float64 for operand in operands):
        return None
    if primitive in ("cholesky", "triangular_solve"):
        is_small = max(operand.shape[-1] for operand in operands) <= _LARGEST_MATRIX
        return (cholesky if primitive == "cholesky" else triangular_solve) if is_small else None
    return {"lgamma": log_gamma, "digamma": digamma, "pow": power}.get(primitive)
