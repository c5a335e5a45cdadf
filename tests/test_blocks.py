"""Gradients that take long data block by block equal those that take them whole."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest

from credo.runtime import blocks
from credo.runtime.devices import computing
from credo.runtime.rewriting import for_loop

ROWS, RANDOM = 601, np.random.default_rng(0)
X, Y = RANDOM.normal(size=(ROWS, 6)), RANDOM.integers(2, size=ROWS)
GROUP, OTHER = RANDOM.integers(6, size=(2, ROWS))
SQUARE = RANDOM.normal(size=(ROWS, ROWS)) / 30


def logistic(logits):
    return dist.Bernoulli(logits=logits).log_prob(Y).sum()


def crossed(b):
    return logistic(b[GROUP] * X[:, 0] + b[OTHER] + b[GROUP] ** 2)


def two_outcomes(b):
    robust = dist.Cauchy(b @ X.T, jnp.exp(b[0])).log_prob(X[:, 1]).sum()
    return robust + jnp.exp(X[:100] @ b).sum() + dist.Poisson(jnp.exp(X @ b)).log_prob(Y).sum()


@pytest.mark.parametrize(
    ("function", "is_blocked"),
    [
        (lambda b: logistic(X @ b) - b @ b, True),
        (lambda b: logistic(b[0] + b[1] * X[:, 0] + b[2] * X[:, 1]), True),
        (lambda b: logistic(jnp.tanh(X[:, :2] @ b.reshape(2, 3)).sum(1)), True),
        (lambda b: jnp.where(Y > 0, jnp.exp(X @ b), 0).sum(), True),
        (lambda b: logistic(b[0] * jnp.asarray(X)[:, 2] + b[1] * jnp.asarray(X).T[3]), True),
        (lambda b: logistic((jnp.asarray(X).reshape(ROWS, 3, 2) @ b[:2]).sum(1)), True),
        (lambda b: logistic((X * b).reshape(6, ROWS).sum(0)), False),
        (lambda b: logistic(X @ b) + jnp.square(jnp.diff(X @ b)).sum(), False),
        (crossed, True),
        (two_outcomes, True),
        (lambda b: logistic(X @ b - (X @ b).mean()), False),
        (lambda b: jnp.log(jnp.exp(X @ b).sum()), False),
        (lambda b: logistic(jnp.cumsum(X @ b)), False),
        (lambda b: logistic((X @ b)[::-1]), False),
        (lambda b: logistic((X @ b)[GROUP]), False),
        (lambda b: logistic(SQUARE @ (X @ b)), False),
        (lambda b: logistic(X @ b) + (X @ b).max(), False),
        (lambda b: logistic(X @ b) + (X @ b)[7], False),
    ],
)
def test_only_what_treats_rows_alone_is_blocked_and_nothing_changes(
    monkeypatch, function, is_blocked
):
    monkeypatch.setattr(blocks, "_FEWEST_ROWS", 200)
    monkeypatch.setattr(blocks, "_FEWEST_NUMBERS", 200)
    monkeypatch.setattr(blocks, "_LONGEST", 64)
    both, b = jax.value_and_grad(function), np.linspace(-0.4, 0.3, 6)
    with computing():
        traced = jax.jit(lambda b: for_loop(both, b)(b)).trace(b)
        found, wanted = np.hstack(traced.lower().compile()(b)), np.hstack(jax.jit(both)(b))
    assert ("scan" in str(traced.jaxpr)) == is_blocked
    assert found == pytest.approx(wanted, rel=1e-11, abs=1e-11)


def test_a_parameter_for_each_row_is_taken_whole(monkeypatch):
    monkeypatch.setattr(blocks, "_FEWEST_ROWS", 200)
    monkeypatch.setattr(blocks, "_FEWEST_NUMBERS", 200)
    with computing():
        found = jax.jit(lambda z: for_loop(jax.grad(logistic), z)(z))(X[:, 0])
    assert np.asarray(found) == pytest.approx(Y - 1 / (1 + np.exp(-X[:, 0])))
