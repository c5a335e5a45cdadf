"""Joint priors with no chosen family."""

import pickle

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
import studies
from cases import Q3, Q5, TOY, exact
from drawing import assert_mean, wrap
from hypothesis import given, settings
from hypothesis import strategies as st
from numpyro import sample
from scipy import stats

import credo
from credo import Correlation, InputError, Quantiles
from credo.models.model import source_of, with_flow
from credo.models.survey import survey


def pair(y=None):
    a, share = sample("a", dist.Normal(credo.hyper("unused"), 1)), sample("share", dist.Beta(1, 1))
    sample("y", dist.Normal(a + 4 * share, 1), obs=y)


def at_random(model, names, seed):
    hypers, random = survey(source_of(with_flow(model, names))).hypers, np.random.default_rng(seed)
    values = {name: 0.6 * random.normal(size=hyper.shape) for name, hyper in hypers.items()}
    return model.with_priors({n: np.exp(v) if "scale" in n else v for n, v in values.items()})


@settings(max_examples=3)
@given(st.integers(0, 10**6))
def test_a_flows_density_is_that_of_its_draws(seed):
    prior = credo.Prior(at_random(wrap(pair), ["a", "share"], seed))
    draws = prior.sample(100_000, seed=0)
    ends = [np.quantile(draws[name], [0.2, 0.7]) for name in ("a", "share")]
    a, share = np.meshgrid(
        *(low + (high - low) * (np.arange(200) + 0.5) / 200 for low, high in ends)
    )
    mass = np.exp(prior.log_prob({"a": a, "share": share})).mean() * np.ptp(ends, axis=1).prod()
    inside = [
        (low < draws[n]) & (draws[n] < high) for n, (low, high) in zip(draws, ends, strict=True)
    ]
    assert np.mean(inside[0] & inside[1]) == pytest.approx(mass, abs=4.5 * 0.5 / 100_000**0.5)


def test_supports_and_plates_are_kept():
    def model():
        with numpyro.plate("rows", 2):
            sample("p", dist.Dirichlet(np.ones(3)))
        sample("scale", dist.HalfNormal(1), sample_shape=(2,))

    prior = credo.Prior(at_random(wrap(model), ["p", "scale"], 0))
    draws = prior.sample(500, seed=0)
    assert draws["p"].sum(-1) == pytest.approx(np.ones((500, 2)))
    assert draws["scale"].min() > 0
    is_rounded = draws["p"].min((1, 2)) < 1e-15
    assert np.isfinite(prior.log_prob(draws))[~is_rounded].all()
    assert prior.log_prob({"p": draws["p"][0], "scale": -draws["scale"][0]}) == -np.inf


@pytest.fixture(scope="module")
def learned():
    skewed = stats.gamma(3)
    said = [
        Quantiles("a", Q5, skewed.ppf(Q5)),
        Quantiles("share", Q3, [0.2, 0.3, 0.4]),
        Correlation("a", "share", -0.6),
    ]
    return credo.elicit(wrap(pair), said, flow=["a", "share"], seed=0)


def test_a_flow_learns_skew_and_dependence_and_stays_regular(learned):
    draws = learned.prior.sample(100_000, seed=0)
    assert np.corrcoef(draws["a"], draws["share"])[0, 1] == pytest.approx(-0.6, abs=0.02)
    assert stats.kstest(draws["a"], stats.gamma(3).cdf).statistic < 0.015
    assert "unused" not in learned.hyperparameters
    assert "a flow, joint with share" in str(learned)


def test_a_flows_hyperparameters_alone_give_its_prior(learned):
    point = {"a": 2.0, "share": 0.3}
    prior = credo.Prior(wrap(pair).with_priors(learned.hyperparameters))
    assert prior.log_prob(point) == pytest.approx(learned.prior.log_prob(point))


def test_a_flow_serves_every_verb(learned):
    model = wrap(pair, 3.0).with_priors(pickle.loads(pickle.dumps(learned.prior)))
    a, share = np.meshgrid(np.linspace(-2, 9, 551), np.linspace(0.001, 0.999, 500))
    log_density = learned.prior.log_prob({"a": a, "share": share}) - (a + 4 * share - 3) ** 2 / 2
    weights, top = np.exp(log_density), np.unravel_index(log_density.argmax(), a.shape)
    best = credo.optimize(model, seed=0).best
    assert [best["a"], best["share"]] == pytest.approx([a[top], share[top]], abs=0.02)
    assert_mean(credo.sample(model, seed=0).posterior.a, np.average(a, weights=weights))
    problem = credo.Problem(
        lambda x: (x[0] + 4 * x[1] - 3) ** 2 / 2, map(credo.Parameter, best), prior=learned
    )
    assert credo.optimize(problem, seed=0).best == pytest.approx(best, abs=1e-4)
    with numpyro.handlers.seed(rng_seed=jax.random.key(0)):
        assert 0 < numpyro.handlers.trace(model.to_numpyro()).get_trace()["share"]["value"] < 1


@pytest.mark.long
def test_the_published_correlations_are_recovered():
    study = studies.joint("correlated")
    said = credo.oracle(study.model, study.questions, study.truth, draws=2**15, seed=0)
    draws = credo.elicit(study.model, said, flow=["b", "sigma"], seed=0).prior.sample(
        20_000, seed=0
    )
    assert np.corrcoef(draws["b"].T) == pytest.approx(studies.CORRELATIONS, abs=0.05)


@pytest.mark.parametrize(
    ("model", "flow", "message"),
    [
        (TOY, ["b3"], "names no sample site"),
        (TOY, True, "names of sites"),
        (TOY.with_data(y=np.ones(3)), "y", "is observed"),
        (wrap(lambda: sample("y", dist.Poisson(1))), "y", "is discrete"),
        (wrap(lambda: sample("y", dist.Normal().expand([30]))), "y", "at most 24"),
    ],
)
def test_flow_refusals(model, flow, message):
    with pytest.raises(InputError, match=message):
        credo.elicit(model, exact(), flow=flow)
