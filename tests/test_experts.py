"""Panels, imprecision, conflicts, the next question, and priors against data."""

import numpy as np
import numpyro.distributions as dist
import pytest
from cases import NORMAL, Q3, Q5, TOY, exact, positive
from drawing import assert_mean, wrap
from numpyro import sample
from scipy import stats

import credo
from credo import ConvergenceWarning, InputError, Quantiles
from credo.checking.conflict import conflict


def mean_of(y=None):
    mean = sample("x", dist.Normal(credo.hyper("m"), positive("s")))
    sample("y", dist.Normal(mean, 2), obs=y)


def says(mean, sd, probs=Q3, target="x", **settings):
    return Quantiles(target, probs, stats.norm(mean, sd).ppf(probs), **settings)


@pytest.fixture(scope="module")
def panel():
    said = [says(0, 1, expert="near"), says(6, 0.5, Q5, expert="<far>")]
    return credo.elicit_panel(wrap(mean_of), said, weights={"near": 3, "<far>": 1}, seed=0)


def test_a_panel_has_each_fit_and_their_weighted_pool(panel):
    assert panel.experts["<far>"].hyperparameters == pytest.approx({"m": 6, "s": 0.5}, rel=0.01)
    x = np.array([-1, 1, 6.0])
    pooled = 0.75 * stats.norm.pdf(x) + 0.25 * stats.norm.pdf(x, 6, 0.5)
    assert np.exp(panel.prior.log_prob({"x": x})) == pytest.approx(pooled, rel=0.01)
    assert panel.disagreement.loc["x"].tolist() == [pytest.approx(1, abs=0.01), "near", "<far>"]
    assert "disagree on x" in str(panel)
    assert "<far>" not in panel._repr_html_()
    assert len(credo.plots.disagreement(panel).axes[0].lines) == 2


def test_data_reweigh_a_pool(panel):
    evidence = [0.75, 0.25] * stats.norm([0, 6], np.hypot([1, 0.5], 2)).pdf(3)
    means = np.average([3 / 5, (6 * 4 + 3 / 4) / 4.25], weights=evidence)
    x = np.linspace(-6, 10, 801)
    density = np.exp(wrap(mean_of, 3.0).with_priors(panel).log_prob({"x": x}))
    assert np.average(x, weights=density) == pytest.approx(means, rel=0.01)


def test_an_experts_say_in_the_consensus_does_not_grow_with_their_answers():
    said = [says(-0.2, 1, expert="brief"), *[says(0.2, 1, expert="wordy")] * 4]
    consensus = credo.elicit_panel(NORMAL, said, seed=0).consensus
    assert consensus.hyperparameters["m"] == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(
    ("expert", "weights", "message"),
    [
        (None, None, "names its expert"),
        ("Ann", {"ann": 1}, "Did you mean 'Ann'"),
        ("Ann", {}, "none for 'Ann'"),
        ("Ann", {"Ann": -1}, "not be negative"),
    ],
)
def test_panel_refusals(expert, weights, message):
    with pytest.raises(InputError, match=message):
        credo.elicit_panel(NORMAL, [says(0, 1, expert=expert)], weights=weights)


def test_intervals_and_the_carried_prior_follow_from_the_imprecision():
    z = stats.norm.ppf(Q5)
    slopes = stats.norm.pdf(z)[:, None] * np.c_[np.ones(5), z] / 2
    errors = 0.03 * np.sqrt(np.diag(np.linalg.inv(slopes.T @ slopes)))
    settings = {"imprecision": 0.03, "carry_imprecision": True, "seed": 0}
    learned = credo.elicit(NORMAL, says(10, 2, Q5), **settings)
    table = learned.identifiability.table
    assert table.standard_error.tolist() == pytest.approx(errors, rel=0.03)
    assert table.upper.m == pytest.approx(10 + 1.96 * errors[0], abs=0.01)
    assert learned.hyperparameters == pytest.approx({"m": 10, "s": 2}, rel=0.005)
    parts = [[part["x"].loc, part["x"].scale] for part in learned.prior.components]
    assert np.std(parts, axis=0) == pytest.approx(errors, rel=0.1)
    with pytest.raises(InputError, match="typical error"):
        credo.elicit(NORMAL, says(0, 1), imprecision=3)


def test_one_slip_is_named_alone_with_what_the_rest_imply():
    said = exact()
    said[1] = said[1].with_answer(said[1].values + np.array([0, 0, 2.5, 0, 0]))
    with pytest.warns(ConvergenceWarning):
        learned = credo.elicit(TOY, said, seed=0)
    assert len(learned.unmet) > 1
    (row,) = learned.revisit.itertuples()
    assert (row.judgement, row.statement) == ("y[1]", "50% quantile")
    assert row.implied == pytest.approx(8.235, abs=0.1)
    assert "where the others imply 8.2" in str(learned)


def test_the_smaller_side_of_a_conflict_is_named():
    said = [says(0, 1, Q5), says(9, 3, [0.25, 0.75], "y"), says(0, 1, [0.1, 0.9])]
    with pytest.warns(ConvergenceWarning):
        assert credo.elicit(wrap(mean_of), said, seed=0).revisit.judgement.tolist() == ["y", "y"]


def three():
    sample("b", dist.Normal(credo.hyper("m", shape=3), positive("s", shape=3)))


def test_the_next_question_is_about_what_is_open():
    said = [says(0, 1, [0.1, 0.5, 0.9], "b[0]"), says(5, 2, target="b[2]")]
    learned = credo.elicit(wrap(three), said, seed=0)
    suggested = credo.suggest(wrap(three), learned)
    assert [question.label for question in suggested.questions] == ["b[1]", "b[2]"]
    assert suggested.table.settles[0] > 0.99
    assert "m[1]" in str(suggested)
    own = [Quantiles("b[1]", [0.5]), Quantiles(lambda b: b[0] + b[1], Q3), credo.Moments("b[0]")]
    ranked = credo.suggest(wrap(three), learned, own)
    assert ranked.questions == [own[1], own[0], own[2]]
    assert ranked.table.settles[1] == pytest.approx(0.5, abs=0.02)


def test_each_experts_prior_is_held_against_the_data(panel):
    y = np.array([0.5, 2.0, 1.5, 0.0])
    check = credo.check_priors(wrap(mean_of, y), panel, seed=0)
    assert check.conflicts == ["<far>"]
    score = stats.norm.isf(check.conflict_p["near"] / 2)
    assert score == pytest.approx(y.mean() / np.sqrt(1 + 4 / len(y)), abs=0.1)
    assert_mean(check.traces["near"].posterior.x, y.mean() / 2)
    assert check.sensitive == {"near": ["x"], "<far>": ["x"]}
    assert "in conflict with the data" in str(check)
    vague = wrap(mean_of, y).with_priors({"m": 0, "s": 50})
    assert credo.check_priors(vague, seed=0).sensitive == {"prior": []}
    with pytest.raises(InputError, match="observes no site"):
        credo.check_priors(wrap(mean_of), panel)


def test_conflict_p_values_are_uniform_for_data_that_a_skewed_prior_expects():
    random = np.random.default_rng(0)
    prior, chances = random.gamma(3, size=(2, 5000)), []
    for rates in random.gamma(3, size=(300, 2)):
        shapes = 3 + random.poisson(rates * [2, 10])
        chances.append(conflict(prior, random.gamma(shapes, [1 / 3, 1 / 11], (1000, 2)).T)[1])
    assert stats.kstest(chances, "uniform").pvalue > 0.001
