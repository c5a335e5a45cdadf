import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from cases import TOY, TRUE, single
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import credo
from credo.simulation.gamma import log_gamma_variate

COVARIANCE = np.array([[4.0, -1.2], [-1.2, 1.0]])


def cut(distribution, low, high=np.inf):
    below, inside = distribution.cdf(low), distribution.cdf(high) - distribution.cdf(low)
    return lambda x: (distribution.cdf(x) - below) / inside


class Shifted(dist.Normal):
    def sample(self, key, sample_shape=()):
        return super().sample(key, sample_shape) + 10


FAMILIES = {
    "normal": (lambda: dist.Normal(3, 2), stats.norm(3, 2).cdf),
    "half normal": (lambda: dist.HalfNormal(2), stats.halfnorm(0, 2).cdf),
    "half cauchy": (lambda: dist.HalfCauchy(2), stats.halfcauchy(0, 2).cdf),
    "log normal": (lambda: dist.LogNormal(1, 0.5), stats.lognorm(0.5, 0, np.e).cdf),
    "small gamma": (lambda: dist.Gamma(0.1, 3), stats.gamma(0.1, 0, 1 / 3).cdf),
    "large gamma": (lambda: dist.Gamma(500, 2), stats.gamma(500, 0, 0.5).cdf),
    "inverse gamma": (lambda: dist.InverseGamma(3, 2), stats.invgamma(3, 0, 2).cdf),
    "chi squared": (lambda: dist.Chi2(3), stats.chi2(3).cdf),
    "beta": (lambda: dist.Beta(0.5, 3), stats.beta(0.5, 3).cdf),
    "student": (lambda: dist.StudentT(2.5, 1, 2), stats.t(2.5, 1, 2).cdf),
    "weibull": (lambda: dist.Weibull(2, 3), stats.weibull_min(3, 0, 2).cdf),
    "exponential": (lambda: dist.Exponential(4), stats.expon(0, 0.25).cdf),
    "laplace": (lambda: dist.Laplace(1, 2), stats.laplace(1, 2).cdf),
    "gumbel": (lambda: dist.Gumbel(1, 2), stats.gumbel_r(1, 2).cdf),
    "pareto": (lambda: dist.Pareto(2, 3), stats.pareto(3, 0, 2).cdf),
    "uniform": (lambda: dist.Uniform(1, 4), stats.uniform(1, 3).cdf),
    "truncated": (lambda: dist.TruncatedNormal(1, 2, low=0, high=np.inf), cut(stats.norm(1, 2), 0)),
    "half t": (lambda: dist.TruncatedDistribution(dist.StudentT(3), 0), cut(stats.t(3), 0)),
    "cut gamma": (lambda: dist.TruncatedGamma(2, 1, low=1, high=3), cut(stats.gamma(2), 1, 3)),
    "folded": (lambda: dist.FoldedDistribution(dist.Normal(1)), stats.foldnorm(1).cdf),
    "kumaraswamy": (lambda: dist.Kumaraswamy(2, 3), lambda x: 1 - (1 - x**2) ** 3),
    "own sampler": (Shifted, stats.norm(10).cdf),
    "dirichlet": (lambda: dist.Dirichlet(np.array([1.0, 2, 3])), stats.beta(3, 3).cdf),
    "joint normal": (lambda: dist.MultivariateNormal(0, COVARIANCE), stats.norm().cdf),
    "joint t": (
        lambda: dist.MultivariateStudentT(4, 0, np.linalg.cholesky(COVARIANCE)),
        stats.t(4).cdf,
    ),
    "event": (lambda: dist.LogNormal(np.zeros(2)).to_event().expand([3]), stats.lognorm(1).cdf),
    "wide": (lambda: dist.Normal().expand([600]), stats.norm().cdf),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_has_the_right_distribution(name):
    family, cdf = FAMILIES[name]
    draws = credo.Prior(single(family)).sample(20_000, seed=0)["x"]
    assert stats.kstest(draws.reshape(len(draws), -1)[:, -1], cdf).pvalue > 1e-3


def test_lkj_gives_correlation_matrices_with_the_right_marginals():
    draws = credo.Prior(single(lambda: dist.LKJ(4, 2.0))).sample(20_000, seed=0)["x"]
    np.testing.assert_allclose(np.diagonal(draws, axis1=1, axis2=2), 1)
    for row, column in [(1, 0), (3, 0), (3, 2)]:
        assert stats.kstest(draws[:, row, column], stats.beta(3, 3, -1, 2).cdf).pvalue > 1e-3


@given(st.floats(-3, 5), st.floats(-5, 5))
def test_gamma_variates_are_scipys_quantiles(log_shape, score):
    shape = 10**log_shape
    with jax.enable_x64(True):
        found = float(log_gamma_variate(shape, score, 1.0))
    expected = np.log(special.gammaincinv(shape + 1, special.ndtr(score)))
    assert found == pytest.approx(expected, abs=1e-5 / (shape + 1) ** 0.5)


@pytest.mark.parametrize("rows", [1, 40, 3000])
def test_prior_and_likelihood_draws_do_not_share_noise(rows):
    def model(y):
        mu = numpyro.sample("mu", dist.Normal())
        numpyro.sample("y", dist.Normal(mu).expand([rows]), obs=y)

    wrapped = credo.Model.from_function(model, None)
    draws = credo.predict(wrapped, seed=0).prior_predictive.y.values[0, :, 0]
    assert draws.std() == pytest.approx(2**0.5, abs=4 * (1 / 4000) ** 0.5)
    (answer,) = credo.oracle(wrapped, [credo.Moments("y[0]")], {}, draws=2**14, seed=0)
    assert answer.sd == pytest.approx(2**0.5, abs=4 * 2**-7)


def test_predict_has_arviz_groups_and_follows_its_seed():
    model = TOY.with_priors(TRUE)
    tree = credo.predict(model, size=50, seed=3)
    assert list(tree.prior) == ["b0", "b1", "sigma", "mu"]
    assert tree.prior_predictive.y.dims == ("chain", "draw", "y_dim_0")
    np.testing.assert_allclose(
        tree.prior.mu, tree.prior.b0 + tree.prior.b1 * tree.prior.mu_dim_0.copy(data=model.x)
    )
    assert tree.identical(credo.predict(model, size=50, seed=3))
    fresh = credo.predict(model, size=50)
    assert fresh.identical(credo.predict(model, size=50, seed=fresh.attrs["seed"]))


def test_a_prior_is_joint_over_dependent_parameters():
    def funnel(y=None):
        tau = numpyro.sample("tau", dist.HalfNormal(credo.hyper("s", lower=0)))
        theta = numpyro.sample("theta", dist.Normal(0, tau).expand([2]))
        numpyro.sample("obs", dist.Normal(theta), obs=y)

    prior = credo.Prior(credo.Model.from_function(funnel).with_priors({"s": 3}))
    draws = prior.sample(5000, seed=0)
    assert prior.parameters == {"tau": (), "theta": (2,)}
    assert stats.kstest(draws["theta"][:, 0] / draws["tau"], "norm").pvalue > 1e-3
    expected = stats.norm(0, draws["tau"][:, None]).logpdf(draws["theta"]).sum(1)
    expected += stats.halfnorm(0, 3).logpdf(draws["tau"])
    np.testing.assert_allclose(prior.log_prob(draws), expected)
    assert prior.marginals.loc["tau", "50%"] == pytest.approx(stats.halfnorm(0, 3).median(), 1e-3)
    assert prior["tau"].scale == 3
    assert repr(prior).splitlines()[1:] == [
        "  tau ~ HalfNormal(scale=3)",
        "  theta (2) ~ Normal given tau",
    ]
    with pytest.raises(credo.InputError, match="depends on tau"):
        prior["theta"]


def test_an_improper_prior_is_refused_only_where_it_is_needed():
    def model():
        flat = numpyro.sample("flat", dist.ImproperUniform(dist.constraints.real, (), ()))
        b = numpyro.sample("b", dist.Normal(credo.hyper("m")))
        numpyro.deterministic("sum", jnp.add(flat, b))

    wrapped = credo.Model.from_function(model)
    learned = credo.elicit(wrapped, [credo.Moments("b", 4)], seed=0)
    assert learned.hyperparameters["m"] == pytest.approx(4, abs=0.01)
    with pytest.raises(credo.InputError, match="'flat'"):
        credo.elicit(wrapped, [credo.Moments("sum", 4)])


@pytest.mark.parametrize(
    ("family", "written"),
    [
        (lambda: dist.BetaProportion(0.25, 8), "BetaProportion(mean=0.25, concentration=8)"),
        (
            lambda: dist.TruncatedNormal(1, 2, low=0),
            "TruncatedDistribution(Normal(loc=1, scale=2), low=0)",
        ),
        (
            lambda: dist.TransformedDistribution(
                dist.Exponential(2), dist.transforms.ExpTransform()
            ),
            "TransformedDistribution(Exponential(rate=2), ExpTransform)",
        ),
    ],
)
def test_priors_print_every_argument(family, written):
    assert credo.Prior(single(family)).describe() == [f"x ~ {written}"]
