"""The paths that a GPU takes, run on a second CPU device that stands in for one."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from arviz_stats.base import array_stats
from cases import TOY, TRUE, exact
from drawing import assert_moments
from eight_schools import MODEL as SCHOOLS

import credo
from credo.density.of_model import ModelDensity
from credo.results.mixing import mixing
from credo.runtime import devices, programs
from credo.sampling.layout import Layout

wrap = credo.Model.from_function
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(40, 3)) @ [[1, 0.9, 0], [0, 0.4, 0], [0, 0, 5]]
Y = X @ [1, -1, 0.5] + RANDOM.normal(size=40)
COVARIANCE = np.linalg.inv(X.T @ X + np.eye(3))
MEAN = COVARIANCE @ X.T @ Y


def regression(x, y, family=dist.Normal):
    b = numpyro.sample("b", dist.Normal().expand([x.shape[1]]))
    numpyro.sample("y", family(x @ b), obs=y)


@pytest.fixture
def used(monkeypatch):
    """Offer the stand-in. The set gains each device on which compiled code leaves a result."""
    seen, jit = set(), jax.jit

    def watched(function, **settings):
        def run(*arguments, jitted=jit(function, **settings)):  # noqa: B008
            made = jitted(*arguments)
            seen.update(d.id for leaf in jax.tree.leaves(made) for d in leaf.devices())
            return made

        return run if "compiler_options" in settings else jit(function, **settings)

    monkeypatch.setattr(devices, "accelerator", lambda: jax.devices()[1])
    monkeypatch.setattr(jax, "jit", watched)
    programs.executable.cache_clear()
    yield seen
    programs.executable.cache_clear()


@pytest.fixture
def all_is_large(used, monkeypatch):
    monkeypatch.setattr(devices, "_WORTH_MOVING", 0)
    monkeypatch.setattr(devices, "_WORTH_SORTING_THERE", 2**17)
    return used


def test_small_jobs_stay_on_the_cpu(used):
    model = wrap(regression, X, Y)
    with jax.default_device(jax.devices()[1]):
        trace = credo.sample(model, seed=0)
        credo.optimize(model, seed=0)
        credo.predict(model, trace, seed=0)
        credo.elicit(TOY, exact(), seed=0)
    assert used == {0}
    assert trace.posterior.b.shape == (4, 1000, 3)


def test_only_large_models_without_loops_get_many_chains(used):
    def series(x, y):
        b = numpyro.sample("b", dist.Normal().expand([x.shape[1]]))
        logits = jax.lax.scan(lambda last, row: (last / 2 + row @ b,) * 2, 0.0, x)[1]
        numpyro.sample("y", dist.BernoulliLogits(logits), obs=y)

    x, y = np.ones((100_000, 20)), np.ones(100_000)
    large = ModelDensity.of(wrap(regression, x, y, dist.BernoulliLogits))
    assert Layout.of(large, None, None, None) == Layout(64, 250, 64)
    assert Layout.of(large, 6, None, None) == Layout(6, 1000, 6)
    assert Layout.of(large, None, None, False) == Layout(4, 1000, 1)
    assert Layout.of(ModelDensity.of(wrap(series, x, y)), None, None, None) == Layout(4, 1000, 1)


def test_many_chains_on_the_device(all_is_large):
    trace = credo.sample(wrap(regression, X, Y), seed=0)
    assert 1 in all_is_large
    assert trace.posterior.b.shape == (64, 250, 3)
    assert "nested R-hat" in trace.attrs["verdict"]
    assert_moments(trace.posterior.b, MEAN, np.sqrt(COVARIANCE.diagonal()))


def test_batched_starts_and_simulation_on_the_device(all_is_large):
    model = wrap(regression, jnp.asarray(X.round()), Y)
    mean = np.linalg.solve(X.round().T @ X.round() + np.eye(3), X.round().T @ Y)
    for run in (
        lambda: credo.optimize(model, starts=40, seed=0).best["b"] == pytest.approx(mean, abs=1e-7),
        lambda: credo.predict(model, seed=0).prior.b.std() == pytest.approx(1, abs=0.03),
        lambda: credo.elicit(TOY, exact(), seed=0).hyperparameters == pytest.approx(TRUE, rel=0.05),
    ):
        all_is_large.clear()
        assert run()
        assert 1 in all_is_large
    rows = np.append(RANDOM.normal(size=2**17), [np.nan, np.inf, -np.inf])
    np.testing.assert_array_equal(devices.sorted_rows(rows), np.sort(rows))


def test_gradient_descent_on_the_device(all_is_large):
    method = credo.GradientDescent(steps=150, batch=16)
    assert credo.elicit(TOY, exact(), method=method, seed=0).error < 0.02


def test_short_vectorised_chains_on_a_hierarchy():
    method = credo.NUTS(vectorised=True)
    draws = credo.sample(SCHOOLS, chains=128, draws=50, method=method, seed=0).posterior
    assert draws.sizes["draw"] <= 100
    assert_moments(draws.mu, 5.799, 5.447)
    assert_moments(draws.log_tau, 2.4506, 0.5128)


def test_vectorised_chains_draw_what_separate_ones_do():
    together, apart = (
        credo.sample(
            wrap(regression, X, Y),
            chains=3,
            draws=20,
            warmup=0,
            method=credo.NUTS(vectorised=v),
            check=False,
            seed=0,
        ).posterior.b
        for v in (True, False)
    )
    np.testing.assert_allclose(together, apart, atol=1e-8)


def test_nested_r_hat():
    draws, owners = np.random.default_rng(1).normal(size=(64, 40)), np.arange(64) % 8
    shifted = draws + 0.5 * (owners == 0)[:, None]
    split = draws + 10 * (np.arange(64) >= 32)[:, None]  # within every superchain alike
    table = mixing({"mixed": draws, "shifted": shifted, "split": split}, 8)
    expected = [float(array_stats.rhat_nested(each, owners)) for each in (draws, shifted)]
    assert table.r_hat[:2].tolist() == pytest.approx(expected, abs=1e-4)
    assert table.r_hat["mixed"] < 1.01 < table.r_hat["shifted"] < 1.5 < table.r_hat["split"]


def test_code_that_jax_cannot_trace_stays_on_the_cpu(all_is_large):
    objective = credo.Objective(lambda x: (x @ x / 2, x), grad=True)
    problem = credo.Problem(objective, credo.Parameter("x"))
    assert credo.sample(problem, draws=20, check=False, seed=0).posterior.x.shape == (4, 20)
    with pytest.raises(credo.InputError, match="vectorised"):
        credo.sample(problem, method=credo.NUTS(vectorised=True))
