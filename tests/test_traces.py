"""The result of `sample`: what ArviZ makes of it, its memory, its predictions and its plots."""

import copy
import pickle
import subprocess
import sys
import tracemalloc

import arviz as az
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from drawing import X, Y, assert_follows, assert_moments, line, line_posterior, wrap
from matplotlib import pyplot
from numpyro import handlers, plate, sample
from numpyro.contrib.control_flow import scan
from scipy import stats

import credo

MODEL = wrap(line, X, Y)


@pytest.fixture(scope="module")
def trace():
    names = {"dims": {"b": ["term"]}, "coords": {"term": ["intercept", "slope"]}}
    return credo.sample(MODEL, log_likelihood=True, log_prior=True, seed=0, **names)


@pytest.fixture(scope="module")
def predictions(trace):
    return credo.predict(MODEL, trace, seed=0)


def test_the_groups_hold_what_they_should(trace):
    b = trace.posterior.b.values
    assert trace.posterior.b.dims == ("chain", "draw", "term")
    assert trace.log_likelihood.y.dims == ("chain", "draw", "row")
    np.testing.assert_allclose(trace.posterior["mean"], b[..., :1] + b[..., 1:] * X)
    np.testing.assert_array_equal(trace.observed_data.y, Y)
    np.testing.assert_allclose(trace.log_prior.b, stats.norm.logpdf(b, 0, 3))
    joint = trace.log_prior.b.sum("term") + trace.log_likelihood.y.sum("row")
    np.testing.assert_allclose(trace.sample_stats.lp, joint)
    assert "observed: y (30)" in repr(trace)
    assert "observed: y (30)" in trace._repr_html_()


def test_the_log_prior_has_no_jacobian():
    model = wrap(lambda: sample("s", dist.Gamma(3, 2)))
    trace = credo.sample(model, log_prior=True, seed=0)
    np.testing.assert_allclose(
        trace.log_prior.s, stats.gamma.logpdf(trace.posterior.s, 3, scale=0.5)
    )


def test_arviz_reads_it(trace, predictions):
    assert "b[slope]" in az.summary(trace).index
    assert not az.diagnose(trace, show_diagnostics=False)
    exact = 0.0
    for at in range(len(Y)):
        mean, covariance = line_posterior(np.delete(X, at), np.delete(Y, at))
        row = np.array([1, X[at]])
        exact += stats.norm.logpdf(Y[at], row @ mean, np.sqrt(1 + row @ covariance @ row))
    assert az.loo(trace).elpd == pytest.approx(exact, abs=0.2)
    assert az.psense(trace, var_names=["b"]).b.max() < 0.05
    for drawn in (
        az.plot_energy(trace),
        az.plot_rank(trace, var_names=["b"]),
        az.plot_ppc_dist(predictions),
    ):
        assert drawn.get_viz("figure").axes[0].has_data()
    pyplot.close("all")


def test_awkward_names_are_stored():
    def model():
        with handlers.scope(prefix="inner"):
            sample("draw", dist.Normal().expand([2]))
        sample("y", dist.Normal(sample("chain", dist.Normal())), obs=1.0)

    trace = credo.sample(wrap(model), seed=0)
    assert list(trace.posterior) == ["inner.draw", "chain_"]
    np.testing.assert_array_equal(
        credo.predict(wrap(model), trace).posterior.chain_, trace.posterior.chain_
    )


def test_memory_does_not_follow_rows_times_draws():
    x = np.random.default_rng(0).normal(size=50_000)
    tracemalloc.start()
    trace = credo.sample(wrap(line, x, 2 * x), log_likelihood=True, seed=0)
    repr(trace), trace._repr_html_(), copy.deepcopy(trace)
    column = trace.posterior["mean"].isel(chain=[0, 2], draw=slice(5), mean_dim_0=7).values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes * 4000 / 20
    b = trace.posterior.b.values[[0, 2], :5]
    np.testing.assert_allclose(column, b[..., 0] + b[..., 1] * x[7])


def test_arrays_computed_on_reading_behave_as_stored_ones():
    x = np.linspace(-1, 1, 300)
    trace = credo.sample(wrap(line, x, x), log_likelihood=True, seed=0)
    b = trace.posterior.b.values
    x_then, x[:] = x.copy(), 0
    for tree in (pickle.loads(pickle.dumps(trace)), trace):
        np.testing.assert_allclose(tree.posterior["mean"], b[..., :1] + b[..., 1:] * x_then)
    assert az.loo(trace).p == pytest.approx(0, abs=0.1)


def test_predictions_follow_the_exact_predictive_distribution(trace, predictions):
    mean, covariance = line_posterior(X, Y)
    assert predictions.posterior.b.equals(trace.posterior.b)
    for x, tree in ((X, predictions), (X + 10, None), (np.array([5.0, 7.0]), None)):
        tree = tree or credo.predict(MODEL.with_data(x=x, y=None), trace, seed=1)
        design = np.column_stack([np.ones(len(x)), x])
        sd = np.sqrt(1 + ((design @ covariance) * design).sum(1))
        assert_moments(tree.posterior_predictive.y, design @ mean, sd)
        np.testing.assert_allclose(tree.posterior["mean"], trace.posterior.b.values @ design.T)


def test_predictions_from_one_point_or_some_draws(trace):
    tree = credo.predict(MODEL, {"b": [1, 2], "mean": np.zeros(30)}, size=2000, seed=0)
    assert_moments(tree.posterior_predictive.y, 1 + 2 * X, 1)
    assert credo.predict(MODEL, {"b": np.ones((7, 2))}).posterior_predictive.y.shape == (1, 7, 30)
    thinned = credo.predict(MODEL, trace.isel(draw=slice(0, None, 100)))
    assert thinned.posterior_predictive.draw.values.tolist() == list(range(0, 1000, 100))


def groups(count, y=None):
    centre = sample("centre", dist.Normal())
    with plate("group", count):
        sample("y", dist.Normal(sample("effect", dist.Normal(centre, 3)), 4), obs=y)


def test_new_groups_are_drawn_only_when_asked():
    point, more = {"centre": 2.0, "effect": np.zeros(2)}, wrap(groups, 3)
    with pytest.raises(credo.InputError, match=r"'effect'.*shape \(2,\).*redraw"):
        credo.predict(more, point)
    with pytest.raises(credo.InputError, match="no values for 'effect'"):
        credo.predict(more, {"centre": 2.0})
    with pytest.raises(credo.InputError, match="Did you mean 'centre'"):
        credo.predict(more, {"center": 2.0})
    tree = credo.predict(more, point, redraw="effect", seed=0)
    assert_follows(tree.posterior_predictive.y, stats.norm(2, 5))


def test_a_longer_scan_forecasts():
    def walk(steps):
        scan(lambda last, _: (sample("x", dist.Normal(last, 1)), None), 0.0, jnp.arange(steps))

    x = credo.predict(wrap(walk, 6), {"x": [5.0, 9.0]}, seed=0).posterior.x
    assert (x[..., :2] == [5, 9]).all()
    assert_moments(x[..., 2:], 9, np.sqrt([1, 2, 3, 4]))


def test_plots_show_the_right_numbers(trace, predictions):
    plots, y = credo.plots, predictions.posterior_predictive.y.values.reshape(-1, 30)
    figures = {
        "traces": plots.traces(trace, "b"),
        "intervals": plots.intervals(predictions),
        "site": plots.intervals(trace, "mean"),
        "check": plots.predictive_check(predictions),
        "residuals": plots.residuals(predictions),
        "update": plots.prior_posterior(MODEL, trace),
    }
    assert not pyplot.get_fignums()
    assert all(figure._repr_png_().startswith(b"\x89PNG") for figure in figures.values())
    np.testing.assert_array_equal(
        figures["traces"].axes[1].lines[0].get_ydata(), trace.posterior.b[0, :, 0]
    )
    np.testing.assert_allclose(figures["residuals"].axes[0].lines[1].get_ydata(), Y - y.mean(0))
    for name in ("intervals", "site"):
        points = [each.get_offsets()[:, 1] for each in figures[name].axes[0].collections]
        assert any(np.array_equal(each, Y) for each in points)
    place, height = figures["update"].axes[1].lines[0].get_data()
    assert figures["update"].axes[1].get_title() == "b[slope]"
    np.testing.assert_allclose(height, stats.norm.pdf(place, 0, 3), atol=0.015)
    with pytest.raises(credo.InputError, match="Pass the result of predict"):
        plots.residuals(trace)


def test_an_observed_series_is_forecast_from_its_end():
    def series(steps, data=None):
        drift = sample("drift", dist.Normal())
        with handlers.condition(data={"y": data}):
            scan(lambda last, _: (sample("y", dist.Normal(last + drift)), None), 0.0, None, steps)

    trace = credo.sample(wrap(series, 3, np.array([2.0, 4.0, 8.0])), seed=0)
    y = credo.predict(wrap(series, 5), trace, keep="y", seed=0).posterior_predictive.y
    assert (y[..., :3] == [2, 4, 8]).all()
    assert_moments(y[..., 3:], [10, 12], np.sqrt([1 + 1 / 4, 2 + 4 / 4]))


def test_draws_in_other_forms(trace):
    assert credo.predict(
        MODEL, az.extract(trace, num_samples=9, keep_dataset=True)
    ).posterior.b.shape == (1, 9, 2)
    assert credo.plots.traces(trace.isel(chain=0), "b").axes[1].has_data()
    with pytest.raises(credo.InputError, match="no posterior group"):
        credo.predict(MODEL, credo.predict(MODEL))
    with pytest.raises(credo.InputError, match="'s' is one that its prior rules out"):
        credo.predict(wrap(lambda: sample("s", dist.HalfNormal())), {"s": -1})


def test_factors_work_when_arviz_is_imported_first():
    code = (
        "import arviz, numpyro.distributions, credo;"
        "print(credo.Model.from_function(lambda: numpyro.factor('f', 2.0)).log_prob({}))"
    )
    assert float(subprocess.check_output([sys.executable, "-c", code])) == 2


def test_huge_predictions_are_made_when_read(monkeypatch):
    monkeypatch.setattr("credo.simulation.outputs._MOST_STORED", 10_000)

    def wide(y=None):
        level = sample("level", dist.Normal(credo.hyper("m"), 3))
        sample("y", dist.Normal(level, 0.01).expand([600]), obs=y)

    model = credo.Model.from_function(wide)
    pool = credo.Prior.pool([credo.Prior(model.with_priors({"m": m})) for m in (0, 50)], [1, 1])
    tree = credo.predict(model.with_priors(pool), size=200, seed=0)
    y = tree.prior_predictive.y
    assert not y.variable._in_memory
    some = y[0, ::7, 5].values
    np.testing.assert_array_equal(y.values[0, ::7, 5], some)
    gaps = y.values - tree.prior["level"].values[..., None]
    assert gaps.std() == pytest.approx(0.01, rel=0.02)
    assert len(credo.plots.predictive(tree, ["y[599]", "level"]).axes) == 2
