"""Families for one quantity, and priors as code."""

import re

import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from cases import Q3, TOY, TRUE
from drawing import wrap
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import credo
from credo import ConvergenceWarning, InputError, Interval, Moments, Quantiles, elicit_quantity

PROBS = [0.1, 0.3, 0.6, 0.9]
MEMBERS = {
    "normal": (stats.norm(-3, 2), {}),
    "student_t": (stats.t(3, 40, 2), {}),
    "logistic": (stats.logistic(0, 2), {}),
    "gamma": (stats.gamma(2.5, 23, 4), {"lower": 23}),
    "lognormal": (stats.lognorm(1.2, 0, 3), {}),
    "weibull": (stats.weibull_min(1.7, 0, 3), {}),
    "inverse_gamma": (stats.invgamma(4, 0, 9), {}),
    "exponential": (stats.expon(0, 3), {}),
    "half_normal": (stats.halfnorm(0, 3), {}),
    "beta": (stats.beta(2, 5, 10, 30), {"lower": 10, "upper": 40}),
    "truncated_normal": (stats.truncnorm(-0.5, 2, 1, 2), {"lower": 0, "upper": 5}),
}


@pytest.mark.parametrize("family", MEMBERS)
@settings(max_examples=3)
@given(st.floats(-6, 6))
def test_the_true_family_ranks_first_and_is_exact_at_any_scale(family, decades):
    (member, limits), unit = MEMBERS[family], 10**decades
    limits = {name: unit * value for name, value in limits.items()}
    ranking = elicit_quantity(Quantiles("x", PROBS, unit * member.ppf(PROBS)), **limits)
    assert ranking.table.error[family] < 1e-7
    assert ranking.family == family or ranking.table.error.iloc[0] < 5e-5
    x = member.ppf([0.05, 0.5, 0.97])
    found = ranking[family].log_prob({"x": unit * x})
    assert found == pytest.approx(member.logpdf(x) - np.log(unit), abs=1e-4)


def test_stated_limits_are_kept_by_every_family():
    ranking = elicit_quantity(Quantiles("x", [0, *Q3, 1], [23, 25, 50, 75, 100]))
    for family in ranking.table.index:
        draws = ranking[family].sample(seed=0)["x"]
        assert 23 <= draws.min() < draws.max() <= 100
    assert ranking.family in str(ranking)
    assert credo.plots.marginals(ranking).axes


def test_an_upper_limit_mirrors_a_family():
    ranking = elicit_quantity(Moments("x", 3, 2), upper=10)
    assert ranking.family == "gamma"
    assert ranking.table.settings.gamma == pytest.approx({"concentration": 12.25, "rate": 1.75})
    assert ranking.prior.marginals["mean"].x == pytest.approx(3, abs=0.01)


def test_an_interval_gives_each_familys_widest_member():
    settings = elicit_quantity(Interval("x", 1, 10, 0.9)).table.settings
    assert settings.normal == pytest.approx({"loc": 5.5, "scale": 4.5 / stats.norm.ppf(0.95)})

    def gamma(tail):
        def ratio(shape):
            return stats.gamma.ppf(tail + 0.9, shape) / stats.gamma.ppf(tail, shape) - 10

        shape = optimize.brentq(ratio, 0.5, 50)
        return stats.gamma(shape, 0, 1 / stats.gamma.ppf(tail, shape))

    tail = optimize.minimize_scalar(lambda t: -gamma(t).entropy(), bounds=(1e-3, 0.099)).x
    assert settings.gamma["concentration"] == pytest.approx(gamma(tail).args[0], rel=1e-3)


def test_counts_are_fitted_by_simulation():
    ranking = elicit_quantity(
        Quantiles("n", Q3, [2, 5, 9]), families=["poisson", "negative_binomial"], seed=0
    )
    assert ranking.table.met.to_dict() == {"negative_binomial": True, "poisson": False}
    mean, size = ranking.table.settings.iloc[0].values()
    assert stats.nbinom(size, size / (size + mean)).ppf(Q3).tolist() == [2, 5, 9]


def test_two_humps_fit_no_family():
    with pytest.warns(ConvergenceWarning, match="No family fits"):
        elicit_quantity(credo.Histogram("x", [0, 1, 2, 8, 9, 10], [5, 5, 0, 5, 5]))


@pytest.mark.parametrize(
    ("judgements", "settings", "message"),
    [
        ([Moments("a", 1, 1), Moments("b", 1, 1)], {}, "one named quantity"),
        (Quantiles("x", Q3), {}, "no values"),
        (Quantiles("x", [0, 1], [1, 2]), {}, "Nothing but limits"),
        (Moments("x", 1, 1), {"lower": 2}, "outside its limits"),
        (Moments("x", 1, 1), {"lower": 2, "upper": 0}, "crossed"),
        (Moments("x", 1, 1), {"families": "gama"}, "Did you mean 'gamma'"),
        (Moments("x", 1, 1), {"families": "normal", "lower": 0}, "has no limits"),
    ],
)
def test_quantity_refusals(judgements, settings, message):
    with pytest.raises(InputError, match=message):
        elicit_quantity(judgements, **settings)


# By each language's manual: the arguments in order, or by name, for SciPy.
STAN = {
    "normal": stats.norm,
    "cauchy": stats.cauchy,
    "double_exponential": stats.laplace,
    "logistic": stats.logistic,
    "gumbel": stats.gumbel_r,
    "student_t": stats.t,
    "beta": stats.beta,
    "lognormal": lambda mu, sigma: stats.lognorm(sigma, 0, np.exp(mu)),
    "gamma": lambda alpha, beta: stats.gamma(alpha, 0, 1 / beta),
    "inv_gamma": lambda alpha, beta: stats.invgamma(alpha, 0, beta),
    "exponential": lambda beta: stats.expon(0, 1 / beta),
    "weibull": lambda alpha, sigma: stats.weibull_min(alpha, 0, sigma),
    "uniform": lambda alpha, beta: stats.uniform(alpha, beta - alpha),
    "pareto": lambda y_min, alpha: stats.pareto(alpha, 0, y_min),
}
PYMC = {
    "Normal": lambda mu, sigma: stats.norm(mu, sigma),
    "HalfNormal": lambda sigma: stats.halfnorm(0, sigma),
    "Cauchy": lambda alpha, beta: stats.cauchy(alpha, beta),
    "HalfCauchy": lambda beta: stats.halfcauchy(0, beta),
    "Laplace": lambda mu, b: stats.laplace(mu, b),
    "Logistic": lambda mu, s: stats.logistic(mu, s),
    "Gumbel": lambda mu, beta: stats.gumbel_r(mu, beta),
    "StudentT": lambda nu, mu, sigma: stats.t(nu, mu, sigma),
    "Beta": lambda alpha, beta: stats.beta(alpha, beta),
    "LogNormal": STAN["lognormal"],
    "Gamma": STAN["gamma"],
    "InverseGamma": STAN["inv_gamma"],
    "Exponential": lambda lam: stats.expon(0, 1 / lam),
    "Weibull": lambda alpha, beta: stats.weibull_min(alpha, 0, beta),
    "Uniform": lambda lower, upper: stats.uniform(lower, upper - lower),
    "Pareto": lambda alpha, m: stats.pareto(alpha, 0, m),
}


@pytest.mark.parametrize("name", PYMC)
def test_code_is_in_each_languages_own_parameterisation(name):
    count = {"StudentT": 3, "HalfNormal": 1, "HalfCauchy": 1, "Exponential": 1}.get(name, 2)
    family = getattr(dist, name)(*[0.3, 2.5, 1.7][:count])
    prior, x = credo.Prior(wrap(lambda: numpyro.sample("x", family))), np.array([0.4, 0.9])
    exact = np.asarray(family.log_prob(x))
    called, arguments = re.search(r'pm\.(\w+)\("x", (.*)\)', prior.code("pymc")).groups()
    assert eval(f"f({arguments})", {"f": PYMC[called]}).logpdf(x) == pytest.approx(exact, rel=1e-5)
    in_stan = eval(re.search(r"x ~ (.*);", prior.code("Stan"))[1], dict(STAN)).logpdf(x)
    assert np.diff(in_stan) == pytest.approx(np.diff(exact), abs=1e-5)


def varied():
    tau = numpyro.sample("tau", dist.HalfNormal(2.5))
    numpyro.sample('lambda"\n', dist.Normal(np.array([1e6 + 0.25, 2]), tau))
    numpyro.sample("cut", dist.TruncatedNormal(1.0, 2.0, low=0.5))
    numpyro.sample("p", dist.Dirichlet(np.array([1.0, 2, 3])))
    numpyro.sample("v", dist.MultivariateNormal(np.zeros(2), np.array([[2, 1], [1, 2.0]])))
    numpyro.sample("L", dist.LKJCholesky(2, 3.0))
    move = dist.transforms.AffineTransform(10.0, -2.0, dist.constraints.positive)
    numpyro.sample("mirrored", dist.TransformedDistribution(dist.Gamma(3.0, 2.0), move))


def test_numpyro_code_runs_and_is_the_same_prior():
    prior = credo.Prior(wrap(varied))
    scope = {"np": np, "numpyro": numpyro, "dist": dist}
    exec("def model():\n    " + prior.code("numpyro").replace("\n", "\n    "), scope)
    draws = prior.sample(5, seed=0)
    assert wrap(scope["model"]).log_prob(draws) == pytest.approx(prior.log_prob(draws), abs=1e-3)
    assert "lambda_ ~ normal([1000000.25, 2.0]', tau);" in prior.code("stan")
    assert "real<upper=10.0> mirrored;" in prior.code("stan")


def test_what_cannot_be_written_is_said():
    model = wrap(lambda: [numpyro.sample("b", dist.Normal(2 * numpyro.sample("a", dist.Normal())))])
    assert "# Write by hand: b ~ Normal given a" in credo.Prior(model).code("pymc")
    prior = credo.Prior(TOY.with_priors(TRUE))
    with pytest.raises(InputError, match="language must be"):
        prior.code("jags")
    with pytest.raises(InputError, match="average of 2"):
        credo.Prior.pool([prior, prior], [1, 1]).code("stan")
