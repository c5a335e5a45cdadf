from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from cases import EXACT, NORMAL, Q3, Q5, TOY, TRUE, positive, single, toy_gaps
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from toy_regression import QUESTIONS, TRUTH, Regression, X

import credo
from credo import (
    Correlation,
    Draws,
    Histogram,
    Interval,
    Moments,
    Probability,
    Quantiles,
    Statistic,
)

KNOWN = stats.norm(250, 20)
EDGES = [-np.inf, 220, 240, 260, 280, np.inf]
ABOUT_KNOWN = {
    "quantiles": [Quantiles("x", [10, 90], KNOWN.ppf([0.1, 0.9]))],
    "probability": [
        Probability("x", KNOWN.cdf(230), below=230),
        Probability("x", KNOWN.sf(290), above=290),
    ],
    "interval": [Interval("x", 250, 280, KNOWN.cdf(280) - 0.5), Quantiles("x", 0.5, 250)],
    "histogram": [Histogram("x", EDGES, 20 * np.diff(KNOWN.cdf(EDGES)))],
    "moments": [Moments("x", 250, 20)],
    "draws": [Draws("x", KNOWN.ppf((np.arange(5000) + 0.5) / 5000))],
    "statistic": [
        Statistic("x", lambda x: x.mean(), 250),
        Statistic("x", lambda x: abs(x - x.mean()).mean(), 20 * (2 / np.pi) ** 0.5),
    ],
}


@pytest.mark.parametrize("kind", ABOUT_KNOWN)
@pytest.mark.parametrize(
    ("method", "tolerance"), [(None, 0.1), (credo.GradientDescent(steps=200, batch=16), 1.0)]
)
def test_each_kind_recovers_a_normal(kind, method, tolerance):
    learned = credo.elicit(NORMAL, ABOUT_KNOWN[kind], method=method, seed=0)
    assert learned.hyperparameters == pytest.approx({"m": 250, "s": 20}, abs=tolerance)
    assert learned.feedback.met.all()


@pytest.mark.parametrize("value", [-0.6, 0.0, 0.9])
def test_correlations_and_covariance_hyperparameters_are_learned(value):
    def family():
        scales, rho = positive("scales", shape=2), credo.hyper("rho", lower=-1, upper=1)
        correlation = np.eye(2) + rho * (1 - np.eye(2))
        return dist.MultivariateNormal(0, scales[:, None] * scales * correlation)

    judgements = [
        Moments("x[0]", sd=0.1),
        Moments("x[1]", sd=30),
        Correlation("x[0]", "x[1]", value),
    ]
    learned = credo.elicit(single(family), judgements, seed=0).hyperparameters
    np.testing.assert_allclose(learned["scales"], [0.1, 30], rtol=0.005)
    assert learned["rho"] == pytest.approx(value, abs=0.005)


def test_the_oracle_answers_every_kind():
    questions = [
        Quantiles("x", Q3),
        Probability("x", above=230, below=280),
        Interval("x", prob=90),
        Histogram("x", EDGES),
        Moments("x"),
        Correlation("x", lambda x: -x),
        Draws("x"),
        Statistic("x", np.median),
    ]
    said = credo.oracle(NORMAL, questions, {"x": dist.Normal(250, 20)}, seed=0)
    found = [*said[0].values, said[1].prob, said[2].lower, said[2].upper, *said[3].chips]
    found += [said[4].mean, said[4].sd, said[5].value, said[6].values.std(), said[7].value]
    expected = [*KNOWN.ppf(Q3), KNOWN.cdf(280) - KNOWN.cdf(230), *KNOWN.interval(0.9)]
    expected += [*np.diff(KNOWN.cdf(EDGES)), 250, 20, -1, 20, 250]
    np.testing.assert_allclose(found, expected, rtol=1e-3)
    assert all(question.is_question for question in questions)


@pytest.mark.parametrize("truth", [dict(reversed(TRUTH.items())), TRUE])
def test_the_oracle_matches_by_name(truth):
    said = {j.label: j.values for j in credo.oracle(TOY, QUESTIONS, truth, seed=0)}
    assert np.abs(toy_gaps(TRUE, said)).max() < 4 * 0.5 / 1000
    np.testing.assert_allclose(said["y[1]"], EXACT["y[1]"], atol=0.1)


@pytest.mark.parametrize(
    ("truth", "message"), [({"b0": 1, "b1": 1}, "site 'sigma'"), (TRUTH | {"b2": 1}, "'b2'")]
)
def test_the_oracle_refuses_a_truth_that_does_not_fit(truth, message):
    with pytest.raises(credo.InputError, match=message):
        credo.oracle(TOY, QUESTIONS, truth)


@pytest.mark.parametrize("y", [None, np.array([1.0, 5.0, 2.0])])
def test_questions_at_other_data_mix_with_r2_over_the_design(y):
    judgements = [Quantiles("y", Q5, EXACT[f"y[{i}]"], at={"x": x}) for i, x in enumerate(X)]
    judgements.append(Quantiles(credo.r2, [5, 50, 95], EXACT["r2"]))
    learned = credo.elicit(Regression(X, y), judgements, seed=0)
    assert learned.hyperparameters == pytest.approx(TRUE, rel=0.05)
    assert learned.feedback.judgement[0] == "y at x=0.80873984"


@pytest.mark.parametrize(
    "recode",
    [
        lambda x: x - x.mean(),
        lambda x: jnp.asarray(x) / jnp.max(x) + np.log(x),
        lambda x: np.unique(x, return_inverse=True)[1],
    ],
)
def test_centring_inside_the_model_is_caught(recode):
    @dataclass
    class Centred(credo.Model):
        x: np.ndarray

        def call(self):
            slope = numpyro.sample("b", dist.Normal(credo.hyper("m")))
            numpyro.sample("y", dist.Normal(slope * recode(self.x)))

    with pytest.raises(credo.InputError, match="one row of 'x' means something else"):
        credo.elicit(Centred(X), [Quantiles("y", 0.5, 3, at={"x": 2.5})])


def test_a_second_question_on_one_target_adds_to_the_first():
    judgements = [Moments("x", 0, 1, weight=3, expert="A"), Moments("x", 0.2, 1, expert="B")]
    learned = credo.elicit(NORMAL, judgements, seed=0)
    assert learned.hyperparameters["m"] == pytest.approx(0.05, abs=0.002)
    assert learned.feedback.expert.tolist() == ["A", "A", "B", "B"]


def test_weight_zero_is_reported_and_not_fitted():
    learned = credo.elicit(NORMAL, [Moments("x", 0, 1), Quantiles("x", 0.5, 9, weight=0)], seed=0)
    assert learned.hyperparameters["m"] == pytest.approx(0, abs=0.002)
    assert learned.unmet.statement.tolist() == ["50% quantile"]


@given(st.sets(st.integers(1, 99), min_size=2, max_size=7))
def test_percentages_equal_fractions(percentages):
    percentages = list(percentages)
    fractions = np.array(percentages) / 100
    for written in (percentages, fractions, [f"{p}%" for p in percentages]):
        np.testing.assert_allclose(Quantiles("x", written).probs, fractions)


def test_filling_in_an_answer_does_not_rescale_small_percentages_again():
    question = Quantiles("x", ["0.5%", "1%"])
    assert question.with_answer([1, 1]).probs.tolist() == [0.005, 0.01]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Quantiles("y", Q3, [3, 2, 4]), "decrease"),
        (lambda: Quantiles("y", Q3, [1, 2]), "3 in number; found 2"),
        (lambda: Quantiles("y", Q3, [1, np.nan, 3]), "NaN"),
        (lambda: Quantiles("y", Q3, [1, 2, np.inf]), "finite"),
        (lambda: Quantiles("y", [0.05, 50, 95]), "ambiguous"),
        (lambda: Quantiles("y", [0.5, 0.5]), "repeats"),
        (lambda: Quantiles("y", [50, 120]), "from 0 to 100"),
        (lambda: Quantiles("y", Q3, weight=-1), "negative"),
        (lambda: Quantiles("y", Q3, at={"x": np.nan}), "'x'.*NaN"),
        (lambda: Probability("y", 0.5), "above= or below="),
        (lambda: Interval("y", 2, 1, 0.9), "below its upper end"),
        (lambda: Interval("y", 1, 2), "needs a probability"),
        (lambda: Histogram("y", [0, 1, 2], [0, 0]), "some chips"),
        (lambda: Histogram("y", [0, 2, 1]), "rising edges"),
        (lambda: Moments("y", sd=0), "above zero"),
        (lambda: Correlation("y", "z", 1.5), "from -1 to 1"),
        (lambda: Draws("y", [1.0, None]), "NaN"),
        (lambda: Statistic("y", 3), "needs a function"),
    ],
)
def test_bad_judgements_are_refused_by_name(make, message):
    with pytest.raises(credo.InputError, match=message) as caught:
        make()
    assert "('y" in str(caught.value)


@pytest.mark.parametrize(
    ("questions", "answers", "message"),
    [
        (QUESTIONS, EXACT | {"R2": 1}, "no question 'R2'"),
        (QUESTIONS, {"r2": EXACT["r2"]}, r"no answer to Quantiles\('y\[0\]'\)"),
        ([Moments("x"), Draws("x")], {"x": [1, 2]}, "2 questions are called 'x'"),
    ],
)
def test_answers_must_match_their_questions(questions, answers, message):
    with pytest.raises(credo.InputError, match=message):
        credo.answer(questions, answers)


@pytest.mark.parametrize("coupling", ["none", "centred", "cumulative", "walk"])
def test_rows_of_a_large_design_are_simulated_alone_only_where_that_is_right(coupling):
    def model(x, y):
        b = numpyro.sample("b", dist.Normal(credo.hyper("m"), positive("s")))
        x = {"centred": x - x.mean(), "cumulative": x.cumsum()}.get(coupling, x)
        family = dist.GaussianRandomWalk(b**2, len(x)) if coupling == "walk" else dist.Normal(b * x)
        numpyro.sample("y", family, obs=y)

    x = np.arange(200_000 if coupling == "none" else 40, dtype=float)
    wrapped, truth = credo.Model.from_function(model, x, np.ones_like(x)), {"m": 2, "s": 1e-9}
    said = credo.oracle(wrapped, [Moments("y[30]"), Moments("y[-3]")], truth, draws=2**14, seed=0)
    mean = {"none": 2 * x, "centred": 2 * (x - 19.5), "cumulative": 2 * x.cumsum(), "walk": 0 * x}
    sd = 4 * np.sqrt([31, 38]) if coupling == "walk" else np.ones(2)
    assert [j.label for j in said] == ["y[30]", "y[-3]"]
    assert (abs([j.mean for j in said] - mean[coupling][[30, -3]]) < 4 * sd / 2**7).all()
    np.testing.assert_allclose([j.sd for j in said], sd, rtol=4 / 2**7)


@pytest.mark.parametrize("method", [None, credo.GradientDescent(steps=200, batch=8)])
def test_many_scenarios_keep_their_own_data(method):
    judgements = [Moments("mu", 5 + 2 * x, np.hypot(1, x), at={"x": x}) for x in np.arange(-3.0, 4)]
    learned = credo.elicit(TOY.with_priors({"sigma2": 7}), judgements, method=method, seed=0)
    np.testing.assert_allclose(learned.feedback.implied, learned.feedback.said, atol=0.1)


@pytest.mark.parametrize(
    "row",
    [
        [60, "b"],
        {"arm": "b", "age": 60},
        pd.DataFrame({"arm": pd.Categorical(["b"], ["a", "b"]), "age": [60]}),
    ],
)
def test_at_takes_a_row_of_a_table_and_allows_thresholds(row):
    def model(table):
        old, arm = table.iloc[:, 0].to_numpy() >= 55, table.arm.cat.codes.to_numpy()
        numpyro.sample("y", dist.Normal(credo.hyper("m") * (old + 10 * arm)))

    table = pd.DataFrame({"age": [40.0, 50, 60], "arm": pd.Categorical(["a", "b", "a"])})
    wrapped, question = credo.Model.from_function(model, table), Moments("y", at={"table": row})
    assert credo.oracle(wrapped, [question], {"m": 2}, seed=0)[0].mean == pytest.approx(
        22, abs=0.01
    )


def test_tables_with_equal_numbers_under_other_columns_are_different_scenarios():
    def model(table):
        numpyro.deterministic("y", credo.hyper("m") * table.age.to_numpy())

    wrapped = credo.Model.from_function(model, pd.DataFrame({"age": [1.0, 2], "dose": [3.0, 4]}))
    rows = [pd.DataFrame([[40.0, 1.0]], columns=c) for c in (["age", "dose"], ["dose", "age"])]
    questions = [Quantiles("y", 0.5, at={"table": row}) for row in rows]
    said = credo.oracle(wrapped, questions, {"m": 2}, draws=8, seed=0)
    assert [judgement.values.item() for judgement in said] == [80, 2]
