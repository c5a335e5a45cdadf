"""Seeds, workers, interruption, compiled models and the other methods."""

import _thread
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from cases import TOY, TRUE, exact
from drawing import (
    X,
    Y,
    assert_follows,
    assert_mean,
    assert_moments,
    flat,
    line,
    line_posterior,
    wrap,
)
from numpyro import factor, param, sample
from scipy import stats

import credo


def test_one_seed_gives_one_result_wherever_chains_run():
    model, context = wrap(line, X, Y), multiprocessing.get_context("spawn")
    first = credo.sample(model)
    with ThreadPoolExecutor(1) as one, ProcessPoolExecutor(2, context) as spawned:
        for executor in (one, spawned):
            again = credo.sample(model, seed=first.attrs["seed"], executor=executor)
            np.testing.assert_array_equal(again.posterior.b, first.posterior.b)
    assert not np.isin(credo.sample(model).posterior.b, first.posterior.b).any()
    assert not np.isin(first.posterior.b[0], first.posterior.b[1]).any()


ON_SOME_CORES = """
import os, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
import numpy as np, numpyro, numpyro.distributions as dist, credo
x = np.random.default_rng(0).normal(size=(20_000, 40)).cumsum(1)
def model():
    b = numpyro.sample("b", dist.Normal().expand([40]))
    numpyro.sample("y", dist.Bernoulli(logits=x @ b), obs=np.arange(len(x)) % 2)
settings = dict(chains=2, draws=5, warmup=45, check=False, method=credo.NUTS(max_depth=3), seed=0)
print(credo.sample(credo.Model.from_function(model), **settings).posterior.b.values.tolist())
"""


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_one_seed_gives_one_result_on_any_number_of_cores():
    one, every = (
        subprocess.check_output([sys.executable, "-c", ON_SOME_CORES, n]) for n in ("1", "999")
    )
    assert one == every


def test_ctrl_c_returns_the_finished_draws():
    compiled = credo.compile(wrap(line, X, Y))
    whole = credo.sample(compiled, seed=0)
    threading.Timer(2, _thread.interrupt_main).start()
    with pytest.warns(credo.ConvergenceWarning, match="interrupted"):
        trace = credo.sample(compiled, draws=10**8, seed=0)
    assert trace.attrs["interrupted"] == 1
    assert whole.attrs["interrupted"] == 0
    np.testing.assert_array_equal(trace.posterior.b[:, :1000], whole.posterior.b)


def test_progress_goes_to_standard_error(capsys):
    credo.sample(wrap(line, X, Y), progress=True, seed=0)
    out, error = capsys.readouterr()
    assert not out
    assert "sample: checking" in error


def test_new_data_is_seen_and_nothing_is_compiled_again(compilations):
    def model(y, prior_sd, tosses):
        sample("y", dist.Normal(sample("mean", dist.Normal(0, prior_sd)), 1), obs=y)
        sample("heads", dist.Binomial(tosses, sample("p", dist.Uniform())), obs=3)

    y = np.zeros(4)
    plain = wrap(model, y, 1.0, 10)
    compiled = credo.compile(plain)
    credo.sample(plain, seed=0)
    compilations.clear()
    y += 5
    assert_mean(credo.sample(compiled, seed=0).posterior["mean"], 0)
    assert_mean(credo.sample(plain, seed=0).posterior["mean"], 4)
    changed = credo.sample(compiled.with_data(y=y, prior_sd=0.5, tosses=30), seed=0).posterior
    assert_mean(changed["mean"], 2.5)
    assert_mean(changed.p, 4 / 32)
    assert not compilations


def test_every_verb_takes_a_compiled_model():
    compiled = credo.compile(TOY)
    learned = credo.elicit(compiled, exact(), seed=0)
    assert learned.hyperparameters == credo.elicit(TOY, exact(), seed=0).hyperparameters
    y = np.array([3.0, 9.0, 14.0])
    both = [model.with_priors(TRUE).with_data(y=y) for model in (compiled, TOY)]
    for verb in (credo.sample, credo.predict):
        assert verb(both[0], seed=0).equals(verb(both[1], seed=0))
    assert repr(both[0]) == repr(both[1])


def test_plain_hmc_uses_its_settings_and_is_exact():
    trace = credo.sample(wrap(line, X, Y), method=credo.HMC(0.12, 2), seed=0)
    mean, covariance = line_posterior(X, Y)
    assert_moments(trace.posterior.b, mean, np.sqrt(np.diag(covariance)))
    assert (trace.sample_stats.step_size == 0.12).all()
    assert (trace.sample_stats.n_steps == 2).all()
    assert_mean(
        (trace.posterior.b.diff("draw") != 0)[..., 0],
        trace.sample_stats.acceptance_rate.mean().item(),
    )
    with pytest.warns(credo.ConvergenceWarning):
        credo.sample(wrap(line, X, Y), method=credo.HMC(5.0, 10), seed=0)


def test_the_normal_approximation_is_exact_for_a_normal_posterior():
    x = 100 + X
    trace = credo.sample(wrap(line, x, Y), method=credo.Variational(), seed=0)
    mean, covariance = line_posterior(x, Y)
    assert_moments(trace.posterior.b, mean, np.sqrt(np.diag(covariance)))
    assert trace.attrs["pareto_k"] < 0.5
    assert trace.attrs["converged"] == 1


@pytest.mark.parametrize(
    ("log_density", "message"),
    [
        (lambda x: -jnp.log1p(x**2).sum(), "Pareto k"),
        (lambda x: -50 * ((abs(x[0]) - 2) ** 2 + x[1:] @ x[1:]), "separate modes"),
    ],
)
def test_a_poor_approximation_is_doubted(log_density, message):
    model = wrap(lambda: factor("density", log_density(sample("x", flat(shape=(10,))))))
    with pytest.warns(credo.ConvergenceWarning) as caught:
        trace = credo.sample(model, method=credo.Variational(), seed=0)
    assert message in " ".join(str(warning.message) for warning in caught)
    assert trace.attrs["converged"] == 0


class Coin(credo.Model):
    def call(self):
        sample("heads", dist.Binomial(40, sample("p", dist.Beta(2, 2))), obs=27)

    def q(self):
        shape = param("shape", np.ones(2), constraint=dist.constraints.positive)
        sample("p", dist.Beta(shape[0], shape[1]))


class Narrow(Coin):
    def q(self):
        sample("p", dist.Normal(param("centre", 0.5), 0.005))


class Forgetful(Coin):
    def q(self):
        sample("probability", dist.Uniform())


def test_the_models_own_guide():
    trace = credo.sample(Coin(), method=credo.Variational(), log_likelihood=True, seed=0)
    assert_follows(trace.posterior.p, stats.beta(29, 15))
    np.testing.assert_allclose(
        trace.log_likelihood.heads, stats.binom.logpmf(27, 40, trace.posterior.p)
    )
    with pytest.warns(credo.ConvergenceWarning, match="cannot be trusted"):
        credo.sample(Narrow(), method=credo.Variational(), seed=0)
    with pytest.raises(credo.InputError, match="must sample site 'p'"):
        credo.sample(Forgetful(), method=credo.Variational())


class Pointlike(Coin):
    def q(self):
        sample("p", dist.Delta(param("p_hat", 0.5, constraint=dist.constraints.unit_interval)))


def test_a_guide_with_no_spread_is_refused():
    with pytest.raises(credo.InputError, match="'p' a single value"):
        credo.sample(Pointlike(), method=credo.Variational(steps=100), seed=0)


def test_a_snapshot_keeps_what_the_code_closes_over():
    x, noise = np.ones(5), 1.0

    class Closed(credo.Model):
        def call(self):
            function(None)

    def function(y):
        sample("y", dist.Normal(sample("b", dist.Normal()) * x, noise), obs=y)

    snapshots = [credo.compile(m.with_data(y=np.ones(5))) for m in (wrap(function, None), Closed())]
    x *= 10
    noise = 7.0
    for compiled in snapshots:
        assert compiled.log_prob({"b": 1.0}) == pytest.approx(-0.5 - 3 * np.log(2 * np.pi))
        assert_mean(credo.sample(compiled.with_data(y=np.ones(5)), seed=0).posterior.b, 5 / 6)
        assert_moments(credo.predict(compiled, {"b": 2}, seed=0).posterior_predictive.y, 2, 1)
