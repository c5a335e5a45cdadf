"""Discrete and awkward outcomes, and hyperparameters with a structure."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
import studies
from cases import Q3, Q5, positive, single
from drawing import wrap
from hypothesis import given
from hypothesis import strategies as st
from numpyro import deterministic, sample
from numpyro.distributions import constraints
from scipy import special, stats

import credo
from credo import Draws, Histogram, InputError, Probability, Quantiles, hyper
from credo.models import structures
from credo.simulation import counts

GRID = (np.arange(2**17) + 0.5) / 2**17
X = np.array([-2.0, 0, 1, 3])


def assert_inverts(draws, exact):
    values = np.unique(draws := np.asarray(draws))
    assert (np.diff(draws) >= 0).all()
    assert draws.searchsorted(values, "right") / len(GRID) == pytest.approx(
        exact.cdf(values), abs=1e-5
    )


@given(st.floats(-3, 9), st.floats(0, 1))
def test_counts_are_the_quantiles_of_their_distributions(decades, chance):
    size, chance = 10**decades, round(chance, 9)
    with jax.enable_x64(True):
        assert_inverts(counts.poisson(size, GRID), stats.poisson(size))
        assert_inverts(counts.binomial(int(size), chance, GRID), stats.binom(int(size), chance))


def test_every_discrete_recipe_has_its_familys_probabilities():
    mixing = dist.Categorical(np.array([0.3, 0.7]))
    families = [
        dist.Bernoulli(logits=-1.0),
        dist.Binomial(31, 0.8),
        dist.BetaBinomial(2.0, 5.0, 20),
        dist.NegativeBinomial2(6.0, 1.5),
        dist.Geometric(0.2),
        dist.OrderedLogistic(0.5, np.array([-1.0, 0.2, 2])),
        dist.ZeroInflatedPoisson(0.3, 4.0),
        dist.MixtureSameFamily(mixing, dist.Poisson(np.array([1.0, 9]))),
        dist.MixtureGeneral(mixing, [dist.Poisson(1.0), dist.GammaPoisson(9.0, 1.0)]),
        dist.Multinomial(3, np.array([0.2, 0.0, 0.5, 0.3])),
        dist.DirichletMultinomial(np.array([1.0, 2, 3]), 4),
    ]
    model = wrap(lambda: [sample(f"x{at}", family) for at, family in enumerate(families)])
    draws, size = credo.Prior(model).sample(40_000, seed=0), 40_000
    for at, family in enumerate(families):
        values, seen = np.unique(draws[f"x{at}"], axis=0, return_counts=True)
        expected = size * np.exp(family.log_prob(values))
        assert (abs(seen - expected) < 4.5 * np.sqrt(expected) + 2).all(), type(family)


def coefficients():
    return sample("b", dist.Normal(hyper("m", shape=2), positive("s", shape=2)))


# Each has its likelihood, the same in plain NumPy, and any hyperparameters of its own.
OUTCOMES = {
    "negative binomial": (
        lambda eta: sample("y", dist.NegativeBinomial2(jnp.exp(eta), positive("k"))),
        lambda random, eta: random.poisson(random.gamma(4, np.exp(eta) / 4)),
        {"k": 4},
    ),
    "zero-inflated": (
        lambda eta: sample(
            "y", dist.ZeroInflatedPoisson(hyper("g", lower=0, upper=1), jnp.exp(eta))
        ),
        lambda random, eta: random.poisson(np.exp(eta)) * (random.random(eta.shape) > 0.3),
        {"g": 0.3},
    ),
    "sums of Bernoulli draws": (
        lambda eta: deterministic(
            "y", sample("z", dist.Bernoulli(logits=eta).expand([25, 4])).sum(0)
        ),
        lambda random, eta: random.binomial(25, special.expit(eta)),
        {},
    ),
    "censored times": (
        lambda eta: deterministic("y", jnp.minimum(sample("t", dist.Weibull(jnp.exp(eta), 3)), 12)),
        lambda random, eta: np.minimum(np.exp(eta) * random.weibull(3, eta.shape), 12),
        {},
    ),
}


@pytest.mark.parametrize("name", OUTCOMES)
def test_priors_are_recovered_from_plain_numpy_draws(name):
    likelihood, simulate, own = OUTCOMES[name]
    random, truth = np.random.default_rng(0), {"m": [1.5, 0.4], "s": [0.5, 0.3], **own}
    b = random.normal(truth["m"], truth["s"], (400_000, 2))
    y = simulate(random, b[:, :1] + b[:, 1:] * X)
    model = wrap(lambda: likelihood(coefficients() @ np.vander(X, 2, increasing=True).T))
    learned = credo.elicit(model, [Draws(f"y[{at}]", y[:, at]) for at in range(4)], seed=0)
    for key, value in truth.items():
        assert learned.hyperparameters[key] == pytest.approx(value, rel=0.05)


def test_coarse_quantiles_are_met_and_what_they_leave_open_is_covered():
    study = studies.binomial()
    random = np.random.default_rng(0)

    def quartiles(means, scales):
        b = random.normal(means, scales, (200_000, 2))
        y = random.binomial(31, special.expit(b[:, :1] + b[:, 1:] * studies.DOSES))
        return y, np.quantile(y, Q3, axis=0, method="inverted_cdf")

    said = quartiles(*study.truth.values())[1]
    judgements = [q.with_answer(values) for q, values in zip(study.questions, said.T, strict=True)]
    learned = credo.elicit(study.model, judgements, seed=0)
    y = quartiles(*learned.hyperparameters.values())[0][:, None]
    assert ((y < said).mean(0) < np.c_[Q3] + 0.005).all()
    assert ((y <= said).mean(0) > np.c_[Q3] - 0.005).all()
    table, truth = learned.identifiability.table, np.hstack(list(study.truth.values()))
    assert (table.status == "weak").all()
    assert ((table.lower <= truth) & (truth <= table.upper)).all()
    assert learned.hyperparameters["s"].min() > 0.02


def test_ordinal_cutpoints_from_chips():
    cutpoints = np.array([-1, 0.5, 2])
    edges = special.expit(np.append(-np.inf, [*cutpoints, np.inf]) - 0.8 * X[:, None])
    model = wrap(
        lambda: sample(
            "y",
            dist.OrderedLogistic(
                hyper("b") * X, hyper("c", shape=3, support=constraints.ordered_vector)
            ),
        )
    )
    chips = [Histogram(f"y[{at}]", range(5), np.diff(row)) for at, row in enumerate(edges)]
    learned = credo.elicit(model, chips, seed=0).hyperparameters
    assert [learned["b"], *learned["c"]] == pytest.approx([0.8, *cutpoints], abs=0.01)


def test_a_rare_binary_outcome():
    model = single(lambda: dist.Bernoulli(logits=hyper("a")))
    learned = credo.elicit(model, Probability("x", 0.02, above=0), seed=0)
    assert special.expit(learned.hyperparameters["a"]) == pytest.approx(0.02, rel=0.02)


def test_a_dirichlet_with_a_learned_mean():
    model = single(
        lambda: dist.Dirichlet(positive("n") * hyper("w", shape=3, support=constraints.simplex))
    )
    said = [Quantiles(f"x[{at}]", Q3, stats.beta(a, 16 - a).ppf(Q3)) for at, a in enumerate((2, 5))]
    learned = credo.elicit(model, said, seed=0).hyperparameters
    assert learned["n"] * learned["w"] == pytest.approx([2, 5, 9], rel=0.02)


def test_a_covariance_is_learned_from_outcomes_alone():
    design = np.random.default_rng(0).normal(size=(8, 3))
    covariance = np.array([[4, 1, -1], [1, 1, 0.2], [-1, 0.2, 2]])

    def model():
        learned = hyper("V", shape=(3, 3), support=constraints.positive_definite)
        deterministic("y", design @ sample("b", dist.MultivariateNormal(np.zeros(3), learned)))

    spreads = np.sqrt(np.diag(design @ covariance @ design.T))
    said = [Quantiles(f"y[{at}]", Q5, stats.norm(0, sd).ppf(Q5)) for at, sd in enumerate(spreads)]
    learned = credo.elicit(wrap(model), said, seed=0)
    assert learned.hyperparameters["V"] == pytest.approx(covariance, abs=0.05)
    assert learned.identifiability.table.value["V[2, 0]"] == learned.hyperparameters["V"][2, 0]
    with pytest.raises(
        InputError, match=r"outside the support of V \(3 x 3\) in positive_definite"
    ):
        wrap(model).with_priors({"V": covariance - 2 * np.eye(3)})


@pytest.mark.parametrize(
    ("structure", "constraint"),
    [
        (structures.Simplex(4), constraints.simplex),
        (structures.Ordered(4, 0.0), constraints.positive_ordered_vector),
        (structures.Matrix(4, False, False), constraints.corr_matrix),
        (structures.Matrix(4, False, True), constraints.corr_cholesky),
        (structures.Matrix(4, True, False), constraints.positive_definite),
        (structures.Matrix(4, True, True), constraints.lower_cholesky),
    ],
)
@given(st.integers(0, 10**6))
def test_structures_keep_numpyros_constraints_and_round_trip(structure, constraint, seed):
    parts = np.random.default_rng(seed).uniform(*np.clip(structure.box, -3, 3) * 0.9)
    assert constraint(value := structure.build(parts))
    assert structure.parts(value) == pytest.approx(parts)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"support": constraints.positive}, "give lower and upper"),
        ({"support": constraints.corr_matrix, "shape": 3}, r"shape such as \(3, 3\)"),
        ({"support": constraints.simplex, "shape": 3, "lower": 0}, "not both"),
        ({"support": constraints.simplex, "init": [0.5, 0.7]}, "outside the support"),
    ],
)
def test_bad_supports_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        single(lambda: dist.Normal(hyper("a", **settings))).unobserved  # noqa: B018


def test_many_hyperparameters_that_each_move_few_targets():
    random = np.random.default_rng(0)
    means, scales = random.normal(0, 50, 60), random.uniform(1, 9, 60)

    def model():
        effects = sample("b", dist.Normal(hyper("m", shape=60), positive("s", shape=60)))
        sample("y", dist.Normal(effects + jnp.pad(effects[1:], (0, 1)), positive("noise")))

    centres, spreads = (a + np.append(a[1:], 0) for a in (means, scales**2))
    said = [
        Quantiles(f"b[{at}]", Q3, stats.norm(means[at], scales[at]).ppf(Q3)) for at in range(1, 60)
    ]
    said += [
        Quantiles(f"y[{at}]", Q3, stats.norm(centres[at], (spreads[at] + 25) ** 0.5).ppf(Q3))
        for at in range(60)
    ]
    learned = credo.elicit(wrap(model), said, seed=0).hyperparameters
    assert learned["m"] == pytest.approx(means, abs=0.1)
    assert learned["s"] == pytest.approx(scales, rel=0.05)
