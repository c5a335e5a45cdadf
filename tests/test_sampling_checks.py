"""What `sample` mends, what it doubts, and what it refuses."""

import re
from dataclasses import dataclass

import arviz as az
import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from cases import TOY
from drawing import X, Y, assert_follows, flat, line, wrap
from numpyro import factor, handlers, plate, sample
from scipy import stats

import credo
from credo.sampling.warmup import Warmup


def test_it_goes_on_until_the_draws_are_enough():
    trace = credo.sample(wrap(line, X, Y), draws=50, seed=0)
    assert trace.posterior.sizes["draw"] > 50
    assert az.rhat(trace).b.max() <= 1.01
    assert az.ess(trace).b.min() >= 400
    assert az.ess(trace, method="tail", prob=(0.05, 0.95)).b.min() >= 400
    assert trace.attrs["converged"] == 1


def test_the_cap_is_kept_and_reported():
    with pytest.warns(credo.ConvergenceWarning, match="max_draws"):
        trace = credo.sample(wrap(line, X, Y), draws=20, max_draws=40, seed=0)
    assert trace.posterior.sizes["draw"] == 40
    assert trace.attrs["converged"] == 0


@pytest.mark.parametrize(("chains", "draws", "warmup"), [(1, 1, 0), (3, 7, 4), (5, 300, 77)])
def test_unchecked_runs_are_exactly_as_long_as_asked(chains, draws, warmup):
    trace = credo.sample(wrap(line, X, Y), chains=chains, draws=draws, warmup=warmup, check=False)
    assert trace.posterior.b.shape == (chains, draws, 2)
    assert trace.attrs["warmup"] == warmup
    assert "converged" not in trace.attrs
    assert "Not checked" in repr(trace)


def banana():
    a = sample("a", dist.Normal())
    factor("bend", -(((sample("b", flat()) - a * a) / 0.3) ** 2) / 2)


def test_divergences_are_mended_with_one_smaller_step():
    model, method = wrap(banana), credo.NUTS(acceptance=0.7)
    assert credo.sample(model, method=method, check=False, seed=0).sample_stats.diverging.any()
    trace = credo.sample(model, method=method, seed=0)
    assert not trace.sample_stats.diverging.any()
    assert len(np.unique(trace.sample_stats.step_size)) == 1
    assert "After divergences" in trace.attrs["adjustments"][-1]
    assert_follows(trace.posterior.a, stats.norm())


def with_a_minor_mode():
    x = sample("x", flat())
    factor("modes", jnp.logaddexp(-50 * (x - 2) ** 2, -50 * (x + 2) ** 2 - 40))


def test_a_minor_mode_is_left():
    trace = credo.sample(wrap(with_a_minor_mode), seed=0)
    assert_follows(trace.posterior.x, stats.norm(2, 0.1))
    assert "negligible mass" in trace.attrs["adjustments"][0]


def test_a_minor_mode_that_outlasts_warm_up_is_left_too(monkeypatch):
    resume, resumed = Warmup.resume, []

    def resume_with_sight(warmup, chains):
        monkeypatch.undo()
        resumed.append(resume(warmup, chains))

    monkeypatch.setattr(Warmup, "_sound", lambda *_: np.ones(4, bool))
    monkeypatch.setattr(Warmup, "resume", resume_with_sight)
    trace = credo.sample(wrap(with_a_minor_mode), check=False, seed=0)
    assert resumed
    assert_follows(trace.posterior.x, stats.norm(2, 0.1))


def mirrored():
    sample("y", dist.Normal(sample("a", dist.Normal(0, 10)) ** 2, 0.1), obs=9.0)


def lopsided():
    x = sample("a", dist.Normal(0, 20))
    factor("modes", jnp.logaddexp(-2 * (x - 4) ** 2, -2 * (x - 12) ** 2))


def unidentified():
    sample("y", dist.Normal(sample("a", flat()) + sample("b", flat()), 1), obs=Y)


def separated():
    sample("y", dist.Bernoulli(logits=sample("a", flat()) * X), obs=X > 0)


def hidden_funnel():
    v = sample("v", dist.Normal(0, 3))
    factor("prior", dist.Normal(0, jnp.exp(v)).log_prob(sample("x", flat(shape=(3,)))).sum())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (mirrored, "not converged for a.*separate modes"),
        (lopsided, "not converged for a.*separate modes"),
        (unidentified, "improper: 'a' and 'b'"),
        (separated, "improper: 'a'"),
        (hidden_funnel, "diverged, mostly where 'v' is low"),
    ],
)
def test_what_cannot_be_mended_is_marked_and_explained(model, message):
    with pytest.warns(credo.ConvergenceWarning) as caught:
        trace = credo.sample(wrap(model), max_draws=2000, seed=0)
    assert [str(warning.message) for warning in caught] == trace.attrs["doubts"]
    assert trace.attrs["converged"] == 0
    assert re.search(message, " ".join(trace.attrs["doubts"]))
    assert "Doubts" in repr(trace)


@dataclass
class Misspelt(credo.Model):
    x: np.ndarray
    Y: np.ndarray

    def call(self):
        sample("y", dist.Normal(sample("b", dist.Normal()) * self.x))


def outcome(family, y):
    return wrap(lambda y: sample("y", family(sample("p", dist.Beta(2, 2))), obs=y), np.array(y))


def indexed(pick):
    def model(group):
        sample("y", dist.Normal(pick(sample("a", dist.Normal().expand([3])), group)), obs=Y[:3])

    return wrap(model, np.array([1, 2, 3]))


def latent(distribution):
    return wrap(lambda: sample("y", dist.Normal(sample("k", distribution), 1), obs=1.0))


def unplated():
    k = sample("k", dist.Categorical(np.ones(30) / 30))
    sample("y", dist.Normal(sample("b", dist.Normal()) * (np.arange(30) > k)), obs=Y)


def logistic(x):
    sample("y", dist.Bernoulli(logits=sample("b", dist.Normal()) * x), obs=Y > 0)


def weighted_labels():
    b = sample("b", dist.Normal())
    with plate("row", 2), handlers.scale(scale=np.array([3.0, 1.0])):
        sample("y", dist.Normal(b * sample("z", dist.Bernoulli(0.5))), obs=Y[:2])


def subsampled():
    with plate("rows", 30, subsample_size=5) as rows:
        sample("y", dist.Normal(sample("b", dist.Normal())), obs=jnp.asarray(Y)[rows])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (wrap(line, X, Y[:, None]), r"'y'.*shape \(30, 1\)"),
        (wrap(line, X, Y[:-1]), r"'y'.*shape \(29,\)"),
        (wrap(line, X, np.r_[Y[1:], np.nan]), "'y'.*NaN.*masked_invalid"),
        (wrap(line, np.r_[X[1:], np.nan], Y), "NaN.*'x'.*site 'y'"),
        (wrap(line, X, np.r_[Y[1:], np.inf]), r"'y'.*infinite.*\[29\]"),
        (wrap(line, np.r_[X[1:], np.inf], Y), r"Infinite.*\('x'\).*site 'y'"),
        (wrap(logistic, np.r_[X[1:], np.inf]), r"site 'y'.*infinite values in the data \('x'\)"),
        (outcome(dist.Exponential, [1, -1.0]), r"'y'.*cannot produce.*\[1\]"),
        (outcome(dist.Poisson, [1, 2.5]), r"'y'.*cannot produce.*\[1\]"),
        (outcome(lambda p: dist.Binomial(np.array([3, 4]), p), [2, 5]), "'y'.*cannot produce"),
        (outcome(lambda p: dist.Normal(0, -p), [1.0]), "site 'y'.*negative scale"),
        (outcome(lambda p: dist.Normal(jnp.sqrt(0 * p)), [1.0]), "site 'y' has no finite gradient"),
        (indexed(lambda a, group: a[group]), "site 'y'.*index 3 is out of range"),
        (indexed(jax.jit(lambda a, group: a[group])), "site 'y'.*index 3 is out of range"),
        (indexed(lambda a, group: jax.lax.map(lambda i: a[i], group)), "site 'y'.*index 3 is"),
        (TOY.with_data(y=np.ones(3)), "'mu0'.*needed by site 'b0'"),
        (wrap(line, X), "observes no site, and 'y' looks like an outcome"),
        (Misspelt(X, Y), "observes no site, and 'y' looks like an outcome"),
        (wrap(lambda: sample("y", dist.Normal(), obs=1.0)), "no continuous latent"),
        (latent(dist.Poisson(3.0)), r"'k' is discrete \(Poisson\)"),
        (latent(dist.Delta(3.0)), "'k' has a Delta"),
        (wrap(unplated), "'y' has an axis of length 30 that no plate declares"),
        (wrap(weighted_labels), "'z' is scaled"),
        (wrap(subsampled), "'rows' takes a subsample"),
        (line, "Wrap a NumPyro function"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_models_and_data_are_refused(model, message):
    with pytest.raises(credo.InputError, match=message):
        credo.sample(model, seed=0)


@pytest.mark.parametrize(
    "settings",
    [
        {"chains": 0},
        {"draws": 1.5},
        {"warmup": -1},
        {"max_draws": 10},
        {"method": "nuts"},
        {"executor": 4},
        {"dims": {"c": ["term"]}},
        {"dims": {"b": ["row"]}},
        {"dims": {"b": ["mean"]}},
        {"coords": {"row": [1, 2]}},
        {"coords": {"rows": range(30)}},
    ],
    ids=str,
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(credo.InputError, match=next(iter(settings))):
        credo.sample(wrap(line, X, Y), **settings)
