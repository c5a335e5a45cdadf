"""The default method."""

import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from cases import NORMAL, Q3, Q5, TOY, TRUE, exact, expert, positive, single, toy_gaps
from hypothesis import given
from hypothesis import strategies as st
from jax import numpy as jnp
from scipy import stats
from toy_regression import EXPERT, X

import credo
from credo import Histogram, Interval, Moments, Probability, Quantiles, hyper
from credo.elicitation.coordinates import Coordinates

wrap = credo.Model.from_function


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e4, 0), (1e-4, 0), (1, 1e6)])
def test_exact_answers_recover_the_toy_regression(scale, shift, seed):
    learned = credo.elicit(TOY, exact(scale, shift), seed=seed)
    values = learned.hyperparameters | {"mu0": learned.hyperparameters["mu0"] - shift}
    assert {name: value / scale for name, value in values.items()} == pytest.approx(TRUE, rel=0.05)
    assert repr(learned.identifiability) == "The answers determine every hyperparameter."


@pytest.mark.parametrize("seed", range(5))
def test_the_illustrative_expert_is_fitted_without_collapse(seed):
    learned = credo.elicit(TOY, expert(), seed=seed)
    gaps = toy_gaps(learned.hyperparameters, EXPERT)
    assert np.sqrt(np.mean(gaps**2)) <= 0.013
    assert min(learned.hyperparameters[f"sigma{i}"] for i in range(3)) >= 0.25
    np.testing.assert_allclose(learned.feedback.gap, gaps, atol=4 * 0.5 / 2**8)
    assert learned.identifiability.table.status["sigma0"] == "weak"


def test_a_scale_used_in_arithmetic_does_not_collapse_either():
    def non_centred():
        z = numpyro.sample("z", dist.Normal().expand([2]))
        b = hyper("means", shape=2) + positive("scales", shape=2) * z
        mu = numpyro.deterministic("mu", b[0] + b[1] * X)
        numpyro.sample(
            "y", dist.Normal(mu, numpyro.sample("s", dist.HalfNormal(positive("noise"))))
        )

    assert credo.elicit(wrap(non_centred), expert(), seed=0).hyperparameters["scales"].min() > 0.25


FAMILIES = {
    "gamma": (
        lambda: dist.Gamma(positive("a"), positive("b")),
        lambda k: (stats.gamma(3, 0, k / 2), [3, 2 / k]),
    ),
    "student": (
        lambda: dist.StudentT(positive("df"), hyper("m"), positive("s")),
        lambda k: (stats.t(4, 3 * k, 2 * k), [4, 3 * k, 2 * k]),
    ),
    "log normal": (
        lambda: dist.LogNormal(hyper("m"), positive("s")),
        lambda k: (stats.lognorm(0.3, 0, 3 * k), [np.log(3 * k), 0.3]),
    ),
    "uniform": (
        lambda: dist.Uniform(hyper("a"), hyper("b")),
        lambda k: (stats.uniform(3 * k, 2 * k), [3 * k, 5 * k]),
    ),
    "weibull": (
        lambda: dist.Weibull(positive("a"), 8.0),
        lambda k: (stats.weibull_min(8, 0, 3 * k), [3 * k]),
    ),
    "cauchy": (
        lambda: dist.Cauchy(hyper("m", upper=0), positive("s")),
        lambda k: (stats.cauchy(-250 * k, k), [-250 * k, k]),
    ),
    "truncated": (
        lambda: dist.TruncatedNormal(hyper("m"), positive("s"), low=0, high=np.inf),
        lambda k: (stats.truncnorm(-1, np.inf, k, k), [k, k]),
    ),
}


@pytest.mark.parametrize("scale", [1e-5, 1, 1e5])
@pytest.mark.parametrize("name", FAMILIES)
def test_families_are_learned_at_any_scale(name, scale):
    family, make = FAMILIES[name]
    known, truth = make(scale)
    learned = credo.elicit(single(family), [Quantiles("x", Q5, known.ppf(Q5))], seed=0)
    np.testing.assert_allclose(list(learned.hyperparameters.values()), truth, rtol=0.03)


@pytest.mark.parametrize(("link", "unit"), [(jnp.exp, 5e4), (jnp.arctan, 1e3), (jnp.sinh, 1e-6)])
def test_covariates_may_have_any_units_behind_a_link(link, unit):
    x, truth = np.array([-1, 0, 2]) * unit, {"m": [0.5, 1 / unit], "s": [0.3, 0.2 / unit]}

    def model():
        b = numpyro.sample("b", dist.Normal(hyper("m", shape=2), positive("s", shape=2)))
        numpyro.deterministic("mu", link(b[0] + b[1] * x))

    linear = stats.norm(0.5 + x / unit, np.hypot(0.3, 0.2 * x / unit)).ppf(np.c_[Q5])
    judgements = [Quantiles(f"mu[{i}]", Q5, link(linear[:, i])) for i in range(3)]
    learned = credo.elicit(wrap(model), judgements, seed=0).hyperparameters
    np.testing.assert_allclose([learned["m"], learned["s"]], list(truth.values()), rtol=0.02)


def test_priors_may_depend_on_other_parameters():
    def hierarchy():
        mean = numpyro.sample("mean", dist.Normal(hyper("m"), positive("s")))
        numpyro.sample("theta", dist.Normal(mean, positive("tau")).expand([8]))

    judgements = [
        Moments("theta[0]", 100, 5),
        Moments(lambda theta: theta[1] - theta[2], sd=32**0.5),
    ]
    learned = credo.elicit(wrap(hierarchy), judgements, seed=0)
    assert learned.hyperparameters == pytest.approx({"m": 100, "s": 3, "tau": 4}, rel=0.01)


def test_a_target_may_jump():
    def model():
        numpyro.sample("y", dist.Normal(hyper("m")).expand([20]))

    learned = credo.elicit(wrap(model), [Moments(lambda y: (y > 3).mean(), 0.2)], seed=0)
    assert learned.hyperparameters["m"] == pytest.approx(3 + stats.norm.ppf(0.2), abs=0.01)


def test_a_count_is_matched_exactly_not_relaxed():
    judgements = [Probability("x", stats.binom(30, 0.3).cdf(7), below=7)]
    model = single(lambda: dist.Binomial(30, hyper("p", lower=0, upper=1)))
    assert credo.elicit(model, judgements, seed=0).hyperparameters["p"] == pytest.approx(
        0.3, abs=0.003
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_local_optimum_is_escaped(seed):
    def model():
        b = numpyro.sample("b", dist.Normal(hyper("m", init=-1), 0.05))
        numpyro.deterministic("y", b**3 - 3 * b)  # a hump at the start, two high

    values = np.polyval([1, 0, -3, 0], stats.norm(2.2, 0.05).ppf(Q3))
    learned = credo.elicit(wrap(model), [Quantiles("y", Q3, values)], seed=seed)
    assert learned.hyperparameters["m"] == pytest.approx(2.2, abs=0.005)


def test_declaration_order_does_not_matter():
    def backwards():
        sigma = numpyro.sample("sigma", dist.HalfNormal(positive("sigma2")))
        b1 = numpyro.sample("b1", dist.Normal(scale=positive("sigma1"), loc=hyper("mu1")))
        b0 = numpyro.sample("b0", dist.Normal(scale=positive("sigma0"), loc=hyper("mu0")))
        numpyro.sample("y", dist.Normal(numpyro.deterministic("mu", b0 + b1 * X), sigma))

    one, other = (credo.elicit(m, expert(), seed=0).hyperparameters for m in (TOY, wrap(backwards)))
    assert one == pytest.approx(other, rel=1e-6)


def test_some_hyperparameters_may_be_fixed():
    learned = credo.elicit(TOY.with_priors({"sigma0": 1, "mu1": 2}), exact(), seed=0)
    assert learned.hyperparameters == pytest.approx({"mu0": 5, "sigma1": 1, "sigma2": 7}, rel=0.01)
    assert "sigma0 = 1," in repr(TOY.with_priors(learned))


@given(
    st.floats(-1e3, 1e3), st.floats(0.01, 1e3), st.floats(0.01, 0.98), st.booleans(), st.booleans()
)
def test_every_constraint_round_trips_and_rises(lower, width, share, has_lower, has_upper):
    bounds = [lower if has_lower else -np.inf], [lower + width if has_upper else np.inf]
    value = np.array([lower + share * width])
    coordinates = Coordinates({"a": ()}, *map(np.array, bounds), value)
    assert coordinates.natural(coordinates.start) == pytest.approx(value, abs=1e-9)
    assert coordinates.natural(coordinates.start + 0.1) > value


def test_init_is_the_start():
    model = single(
        lambda: dist.Normal(hyper("m", lower=10, upper=20, init=12), positive("s", init=3))
    )
    learned = credo.elicit(model, [Moments("x", 18, 1)], seed=0)
    np.testing.assert_allclose(learned.results["starts"].value[0, 0], [12, 3])
    assert learned.hyperparameters == pytest.approx({"m": 18, "s": 1}, rel=0.003)


@pytest.mark.parametrize("init", [(None, None), (11, 0.1), (29, 0.1), (-500, 90)])
def test_one_interval_gives_the_widest_prior_whatever_the_start(init):
    model = single(lambda: dist.Normal(hyper("m", init=init[0]), positive("s", init=init[1])))
    learned = credo.elicit(model, [Interval("x", 10, 30, 0.9)], seed=0)
    expected = {"m": 20, "s": 10 / stats.norm.ppf(0.95)}
    assert learned.hyperparameters == pytest.approx(expected, rel=0.01)
    assert len(learned.identifiability.undetermined) == 1


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
@pytest.mark.parametrize("say", [lambda v: Quantiles("x", 0.5, v), lambda v: Moments("x", v)])
def test_a_free_scale_neither_collapses_nor_runs_off(say, scale):
    learned = credo.elicit(NORMAL, [say(3 * scale)], seed=0)
    assert learned.hyperparameters["m"] == pytest.approx(3 * scale, rel=0.005)
    assert 1.5 * scale < learned.hyperparameters["s"] < 6 * scale
    assert "moving s changes no answer" in repr(learned)


def test_free_tails_do_not_run_off():
    model = single(FAMILIES["student"][0])
    assert (
        0.5
        < credo.elicit(model, [Quantiles("x", Q3, [1, 2, 3])], seed=0).hyperparameters["df"]
        < 50
    )


def test_undetermined_combinations_are_named_and_shared_out():
    learned = credo.elicit(TOY, exact()[:1], seed=0)
    assert "raising mu0 while lowering mu1" in repr(learned)
    assert "raising sigma0 while lowering sigma1" in repr(learned)
    assert learned.identifiability.table.status["sigma2"] == "determined"
    values = learned.hyperparameters
    assert values["sigma0"] == pytest.approx(values["sigma1"] * X[0], rel=0.1)
    assert values["mu0"] == pytest.approx(values["mu1"] * X[0], rel=0.1)


def test_a_hyperparameter_that_no_answer_touches_stays_at_its_start():
    learned = credo.elicit(TOY, [Moments("b0", 5, 1), Moments("b1", 2, 1)], seed=0)
    assert learned.identifiability.unjudged == ["sigma2"]
    assert learned.hyperparameters["sigma2"] == 1


def test_statements_that_cannot_be_met_are_named():
    judgements = [
        Quantiles("x", Q5, stats.norm.ppf(Q5)),
        Probability("x", 0.3, above=4, name="tail"),
    ]
    with pytest.warns(credo.ConvergenceWarning, match="tail"):
        learned = credo.elicit(NORMAL, judgements, seed=0)
    assert learned.unmet.judgement.tolist() == ["tail"]
    assert "Cannot be met: P(> 4) of tail" in repr(learned)
    assert learned.doubts


LIMITED = Quantiles("x", [0, 25, 50, 75, 100], [23, 25, 50, 75, 100])


@pytest.mark.filterwarnings("ignore::credo.ConvergenceWarning")
@pytest.mark.parametrize("judgement", [LIMITED, Interval("x", 23, 100, prob=1)])
def test_stated_limits_hold(judgement):
    ends = credo.elicit(single(FAMILIES["uniform"][0]), [judgement], seed=0).hyperparameters
    assert 23 <= ends["a"] < 23.5
    assert 75 < ends["b"] <= 100.01
    normal = credo.elicit(NORMAL, [judgement], seed=0).hyperparameters
    assert stats.norm(normal["m"], normal["s"]).cdf(23) < 2e-4


def test_a_limit_that_the_family_already_respects_changes_nothing():
    probs = [0, *Q3, 1]
    judgement = Quantiles("x", probs, stats.gamma(0.8, 0, 5).ppf(probs))
    learned = credo.elicit(single(FAMILIES["gamma"][0]), [judgement], seed=0)
    assert learned.hyperparameters == pytest.approx({"a": 0.8, "b": 0.2}, rel=0.01)


def test_all_chips_in_one_bin():
    values = credo.elicit(
        NORMAL, [Histogram("x", [0, 10, 20, 30], [0, 9, 0])], seed=0
    ).hyperparameters
    assert values["m"] == pytest.approx(15, abs=0.2)
    assert 1 < values["s"] < 2


def test_tied_quantiles_suit_a_point_mass():
    model = wrap(lambda: numpyro.deterministic("y", jnp.maximum(NORMAL.call(), 0)))
    values = np.maximum(stats.norm(1, 2).ppf(Q5), 0)
    learned = credo.elicit(model, [Quantiles("y", Q5, values)], seed=0)
    assert learned.hyperparameters == pytest.approx({"m": 1, "s": 2}, rel=0.01)


def test_infinite_draws_are_counted_behind_finite_quantiles():
    def model():
        y = numpyro.sample("x", dist.Normal(hyper("m"), positive("s")))
        numpyro.deterministic(
            "y", jnp.where(numpyro.sample("u", dist.Uniform()) < 0.01, jnp.inf, y)
        )

    with pytest.warns(credo.ConvergenceWarning, match=r"(0\.9|1\.0)\d+% of the draws of y are NaN"):
        learned = credo.elicit(wrap(model), [Quantiles("y", Q3, [1, 2, 3])], seed=0)
    assert learned.hyperparameters["m"] == pytest.approx(2, abs=0.05)


def test_feedback_comes_from_fresh_draws_with_an_honest_error():
    # On 1,024 draws the fit is exact to the digit, so any gap shows that others were used.
    def model():
        numpyro.deterministic(
            "x", hyper("m") + numpyro.sample("z", dist.Normal().expand([600])).mean()
        )

    scores = []
    for seed in range(8):
        method = credo.LeastSquares(draws=1024, starts=1)
        learned = credo.elicit(wrap(model), [Moments("x", 1)], method=method, seed=seed)
        row = learned.feedback.iloc[0]
        assert row.implied != pytest.approx(1, abs=1e-6)
        scores.append((row.implied - learned.hyperparameters["m"]) / row.mc_error)
    assert 0.3 < np.sqrt(np.mean(np.square(scores))) < 3


def test_new_answers_and_new_data_compile_nothing(compilations):
    credo.elicit(TOY, exact(), seed=0)
    compilations.clear()
    moved = credo.elicit(TOY.with_data(x=2 * X), exact(), seed=1)
    assert not compilations
    assert moved.hyperparameters["mu1"] == pytest.approx(1, rel=0.02)


def test_a_changed_closure_is_never_served_stale():
    offset = [0.0]
    model = single(lambda: dist.Normal(hyper("m") + offset[0]))
    for offset[0] in (0.0, 7.0):
        learned = credo.elicit(model, [Moments("x", 10)], seed=0)
        assert learned.hyperparameters["m"] == pytest.approx(10 - offset[0], abs=0.01)


def test_a_recorded_seed_repeats_the_fit():
    first = credo.elicit(TOY, expert())
    assert credo.elicit(TOY, expert(), seed=first.seed).results.identical(first.results)


@pytest.mark.filterwarnings("ignore::credo.ConvergenceWarning")
@pytest.mark.parametrize(
    ("family", "judgement", "reason"),
    [
        ("cauchy", Moments("x", -5, 2), "tails are so heavy"),
        ("log normal", Quantiles("x", [0.5, 1 - 1e-6], [1, 9]), "too seldom simulated"),
    ],
)
def test_statements_beyond_simulation_are_doubted(family, judgement, reason):
    learned = credo.elicit(single(FAMILIES[family][0]), [judgement], seed=0)
    assert reason in " ".join(learned.doubts)


def test_a_fit_sets_out_from_an_earlier_one():
    earlier = credo.elicit(TOY, exact(), seed=0)
    near = credo.elicit(TOY, exact(shift=1.0), start=earlier, seed=0)
    assert near.results["starts"].sizes["start"] == 1
    assert near.hyperparameters == pytest.approx(TRUE | {"mu0": 6}, rel=0.05)
    far = credo.elicit(TOY, exact(scale=1e4), start=earlier, seed=0)
    assert far.hyperparameters == pytest.approx({n: 1e4 * v for n, v in TRUE.items()}, rel=0.05)
    other = credo.elicit(NORMAL, Quantiles("x", [0.1, 0.9], [1, 2]), seed=0)
    for start, cause in [(other, "another model"), (TRUE, "result of elicit")]:
        with pytest.raises(credo.InputError, match=cause):
            credo.elicit(TOY, exact(), start=start)
