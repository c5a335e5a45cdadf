"""Credo computes in float64 beside float32 NumPyro, and changes no global setting."""

import functools
import os
import subprocess
import sys
import types
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from cases import NORMAL
from numpyro.contrib.control_flow import scan
from numpyro.infer.util import log_density
from scipy import stats

import credo

SHARED = None


def line(x, y):
    numpyro.sample("y", dist.Normal(numpyro.sample("b", dist.Normal()) * x), obs=y)


def on_globals():
    line(*SHARED)


def as_data(x, y):
    return line, (x, y)


def closed_over(x, y):
    return (lambda: line(x, y)), ()


def in_globals(x, y):
    globals()["SHARED"] = x, y
    return on_globals, ()


def in_partial(x, y):
    return functools.partial(line, x, y=y), ()


def in_object(x, y):
    table = types.SimpleNamespace(columns={"x": x, "y": y})
    return numpyro.handlers.scale(lambda: line(**table.columns), 1.0), ()


@pytest.mark.parametrize("credo_first", [False, True])
@pytest.mark.parametrize("hold", [as_data, closed_over, in_globals, in_partial, in_object])
def test_both_precisions_share_arrays_in_either_order(hold, credo_first):
    x, y = np.array([1 + 1e-9, 2.0]), np.array([3.0, 4.0])
    function, args = hold(x, y)
    expected = stats.norm.logpdf([1, *(y - x)]).sum()
    model, kept = credo.Model.from_function(function, *args), []

    def with_credo():
        kept.append(credo.Prior(model))
        assert model.log_prob({"b": 1.0}) == pytest.approx(expected, rel=1e-14)

    def with_numpyro():
        def density(b):
            return log_density(function, args, {}, {"b": b})[0]

        kept.append(jax.make_jaxpr(density)(1.0))  # as a sampler keeps its traces
        assert density(jnp.ones(())).dtype == np.float32
        assert jax.jit(density)(1.0) == pytest.approx(expected, rel=1e-6)

    for run in 2 * ([with_credo, with_numpyro] if credo_first else [with_numpyro, with_credo]):
        run()


def test_a_float32_scan_carry_made_outside_is_upcast():
    start = jnp.zeros(())

    def walk():
        step = credo.hyper("step", lower=0)
        scan(lambda at, _: (numpyro.sample("at", dist.Normal(at, step)), None), start, None, 4)

    learned = credo.elicit(credo.Model.from_function(walk), [credo.Moments("at[3]", sd=6)], seed=0)
    assert learned.hyperparameters["step"] == pytest.approx(3, rel=0.02)


def test_answers_far_from_zero_keep_their_digits():
    learned = credo.elicit(NORMAL, [credo.Moments("x", 1e9 + 0.25, 0.5)], seed=0)
    assert learned.hyperparameters["m"] - 1e9 == pytest.approx(0.25, abs=0.005)
    assert learned.prior.sample(3, seed=0)["x"].dtype == np.float64


def test_importing_and_calling_change_no_global_setting():
    script = """
import logging, sys, warnings
import jax, numpy, numpyro, optax, pandas, scipy.stats, xarray
def state():
    return (dict(jax.config.values), list(warnings.filters), list(logging.root.handlers),
            logging.root.level, numpy.geterr(), numpy.random.get_state()[1].tolist())
before = state()
import credo
assert "matplotlib" not in sys.modules
site = lambda: numpyro.sample("x", numpyro.distributions.Normal(credo.hyper("m")))
credo.elicit(credo.Model.from_function(site), [credo.Moments("x", 2)])
assert state() == before
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_jax_installed_elsewhere_is_not_taken_for_the_users_code(tmp_path):
    (tmp_path / "jax").symlink_to(Path(jax.__file__).parent)
    script = "import eight_schools, credo; credo.optimize(eight_schools.MODEL, starts=2, seed=0)"
    path = os.pathsep.join(map(str, [tmp_path, Path(__file__).parents[1] / "examples"]))
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": path}, check=True
    )


def test_log_prob_stays_float64_inside_float32_transformations():
    def coin(heads):
        p, k = numpyro.sample("p", dist.Beta(2, 2)), numpyro.sample("k", dist.Poisson(3))
        numpyro.sample("heads", dist.Binomial(10**8 + k, p), obs=heads)

    heads, tails = 25_000_003, 74_999_999
    model = credo.Model.from_function(coin, heads)

    def density(p):
        return model.log_prob({"p": p, "k": 2})

    expected = stats.beta(2, 2).logpdf(0.25) + stats.poisson(3).logpmf(2)
    expected += stats.binom(heads + tails, 0.25).logpmf(heads)
    np.testing.assert_allclose(jax.jit(jax.vmap(density))(jnp.full(2, 0.25)), expected, rtol=1e-6)
    slope = (heads + 1) / 0.25 - (tails + 1) / 0.75
    assert jax.grad(jax.jit(density))(0.25) == pytest.approx(slope, rel=1e-6)
    assert jax.jit(jax.vmap(jax.grad(density)))(jnp.full(2, 0.25))[1] == pytest.approx(
        slope, rel=1e-6
    )
    bend = -(heads + 1) / 0.25**2 - (tails + 1) / 0.75**2
    assert jax.hessian(density)(0.25) == pytest.approx(bend, rel=1e-6)
