"""Replicates, summaries, progress and plots."""

import io
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, replace

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from cases import NORMAL, Q3, TOY, expert, positive, single
from numpyro.infer import Predictive
from numpyro.infer.util import log_density
from scipy import stats
from toy_regression import QUESTIONS

import credo


@dataclass(frozen=True)
class Sabotaged(credo.LeastSquares):
    """Replicate 0 fails, and replicate 1 lands a little off."""

    def fit(self, study, run):
        if run.replicate == 0:
            raise FloatingPointError("overflow")
        fit = super().fit(study, run)
        return replace(fit, free=fit.free + np.array([0.015, 0]) * (run.replicate == 1))


@pytest.fixture(scope="module")
def averaged():
    said = [credo.Quantiles("x", Q3, stats.norm.ppf(Q3))]
    with pytest.warns(credo.ConvergenceWarning, match="Replicate 0 failed.*overflow"):
        return credo.elicit(NORMAL, said, method=Sabotaged(), replicates=3, seed=0)


@pytest.fixture(scope="module")
def learned():
    return credo.elicit(TOY, expert(), seed=0)


def test_better_replicates_weigh_more_and_a_failure_loses_no_other(averaged):
    failed, worse, better = averaged.results["replicates"].weight.values
    assert 0 == failed < 0.1 < worse < better
    assert averaged.hyperparameters["m"] == pytest.approx(0, abs=0.002)
    assert averaged.prior.weights.tolist() == [worse, better]


def test_an_averaged_prior_is_the_mixture_wherever_it_is_used(averaged):
    mixture = replace(
        averaged.prior.mixture, components=({"m": -3, "s": 1}, {"m": 4, "s": 2}), weights=(0.2, 0.8)
    )
    model = NORMAL.with_priors(credo.Prior.learned(NORMAL, None, mixture))
    known = stats.Mixture([stats.Normal(mu=-3), stats.Normal(mu=4, sigma=2)], weights=[0.2, 0.8])
    prior, plain = credo.Prior(model), model.to_numpyro()
    densities = [model.log_prob({"x": 0.0}), prior.log_prob({"x": 0.0}), prior["x"].log_prob(0.0)]
    densities.append(log_density(plain, (), {}, {"x": 0.0})[0])
    np.testing.assert_allclose(densities, known.logpdf(0), rtol=1e-5)
    for draws in (
        prior.sample(seed=0)["x"],
        credo.predict(model, seed=0).prior.x.values[0],
        Predictive(plain, num_samples=4000)(jax.random.key(0))["x"],
    ):
        assert stats.kstest(np.asarray(draws, float), known.cdf).pvalue > 1e-3


def test_replicates_do_not_depend_on_where_they_run():
    spawned = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with ThreadPoolExecutor(1) as one_thread, spawned:
        values = [
            credo.elicit(TOY, expert(), replicates=2, seed=0, executor=executor)
            .results["replicates"]
            .value
            for executor in (None, one_thread, spawned)
        ]
    np.testing.assert_array_equal(values[0], values[1])
    np.testing.assert_array_equal(values[0], values[2])
    assert (values[0][0] != values[0][1]).all()


def test_the_tree_holds_starts_history_and_draws(learned):
    tree = learned.results
    history = tree["history"].isel(replicate=0)
    np.testing.assert_allclose(history.loss, history.loss_part.sum("judgement"))
    assert history.loss[-1] < history.loss[0] / 10
    assert dict(history.value[-1].to_series()) == learned.hyperparameters
    np.testing.assert_array_equal(
        history.value[0], tree["starts"].value[0][tree["starts"].chosen[0]][0]
    )
    assert tree["prior"].b0.mean() == pytest.approx(learned.hyperparameters["mu0"], abs=0.05)
    assert tree["prior_predictive"].y.shape == (1, 4096, 3)


def test_a_result_can_go_to_another_process(learned):
    twin = pickle.loads(pickle.dumps(learned))
    assert repr(twin) == repr(learned)


def test_summaries_say_what_matters_and_keep_text_as_text():
    said = [credo.Moments("x", 1e6 + 3, 0.5, expert="<script>", name="$a^$ <b>")]
    learned = credo.elicit(NORMAL, said, seed=5)
    assert "x ~ Normal(loc=1000003, scale=0.5" in repr(learned)
    assert all(
        part in repr(learned) for part in ("observed: none", "seed: 5", "Every statement is met")
    )
    assert "&lt;script&gt;" in learned._repr_html_()
    assert "<b>" not in learned._repr_html_()
    credo.plots.loss(learned).savefig(io.BytesIO())


def test_a_dry_run_lists_the_plan_and_compiles_nothing(compilations):
    plan = repr(credo.dry_run(TOY, QUESTIONS, method=credo.GradientDescent(steps=77), replicates=4))
    for part in (
        "5 numbers",
        "sigma2 > 0",
        "y (3)",
        "'r2'",
        "not yet answered",
        "steps=77",
        "replicates: 4",
    ):
        assert part in plan
    assert not compilations


def test_progress_goes_to_standard_error_when_asked_for(capsys):
    credo.elicit(TOY, expert(), seed=0, progress=False)
    assert capsys.readouterr() == ("", "")
    credo.elicit(TOY, expert(), seed=0, progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "elicit: " in err


@pytest.fixture(scope="module", params=[1, 30])
def sized(request):
    count = request.param
    model = single(lambda: dist.Normal(credo.hyper("m", shape=count), positive("s")))
    said = [credo.Quantiles(f"x[{i}]", Q3, i + stats.norm.ppf(Q3)) for i in range(count)]
    return credo.elicit(model, [*said, credo.Moments("x[0]", sd=1)], seed=0)


@pytest.mark.parametrize(
    "name", ["averaging", "feedback", "joint", "loss", "marginals", "paths", "predictive", "starts"]
)
def test_plots_stay_readable_with_1_or_30_parameters(name, sized):
    figure = getattr(credo.plots, name)(sized)
    assert figure._repr_png_().startswith(b"\x89PNG")
    panels = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
    assert all(axes.has_data() for axes in panels)
    sizes = np.array([axes.get_window_extent().size for axes in panels]) / figure.dpi
    assert sizes.min() > 1.0


def test_plots_show_the_right_numbers(learned, averaged):
    (axes,) = credo.plots.marginals(learned, "b1").axes
    known = stats.norm(learned.hyperparameters["mu1"], learned.hyperparameters["sigma1"])
    x, height = axes.lines[0].get_data()
    np.testing.assert_allclose(height, known.pdf(x), atol=0.04 * height.max())
    (axes,) = credo.plots.feedback(learned, "y[1]").axes
    np.testing.assert_array_equal(axes.lines[1].get_xdata(), expert()[1].values)
    bars = credo.plots.averaging(averaged).axes[0].patches
    assert [bar.get_height() for bar in bars] == averaged.prior.weights.tolist()
    for plot in (credo.plots.starts, credo.plots.loss, credo.plots.paths):
        plot(averaged).savefig(io.BytesIO())
    assert len(credo.plots.predictive(credo.predict(TOY.with_priors(learned), seed=0)).axes) == 3
    with pytest.raises(credo.InputError, match="'b2'"):
        credo.plots.joint(learned, ["b0", "b2"])
