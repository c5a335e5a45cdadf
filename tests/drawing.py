"""Shorthand for the tests of sampling."""

import numpy as np
import numpyro
import numpyro.distributions as dist
from arviz_stats.base import array_stats

import credo

wrap = credo.Model.from_function
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=30)
Y = 1 + 2 * X + RANDOM.normal(size=30)


def line(x, y=None):
    b = numpyro.sample("b", dist.Normal(0, 3).expand([2]))
    mean = numpyro.deterministic("mean", b[0] + b[1] * x)
    with numpyro.plate("row", len(x)):
        numpyro.sample("y", dist.Normal(mean, 1), obs=y)


def line_posterior(x, y):
    """The exact mean and covariance of b."""
    design = np.column_stack([np.ones(len(x)), x])
    covariance = np.linalg.inv(design.T @ design + np.eye(2) / 9)
    return covariance @ design.T @ y, covariance


def flat(support=dist.constraints.real, shape=()):
    return dist.ImproperUniform(support, (), shape)


def assert_mean(draws, expected, errors=4.5):
    """Within a number of Monte Carlo standard errors, for draws of shape (chains, draws, ...)."""
    draws = np.asarray(draws, float)
    error = array_stats.mcse(draws, chain_axis=0, draw_axis=1)
    np.testing.assert_array_less(abs(draws.mean((0, 1)) - expected), errors * error)


def assert_moments(draws, mean, sd):
    assert_mean(draws, mean)
    assert_mean((np.asarray(draws) - mean) ** 2, np.square(sd))


def assert_follows(draws, known):
    """Compare shares below five quantiles with a SciPy distribution's."""
    for probability in (0.05, 0.25, 0.5, 0.75, 0.95):
        assert_mean(np.asarray(draws) < known.ppf(probability), probability)
