"""The modes and profiles of models, and the profiles of problems."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from drawing import X, Y, assert_follows, line, line_posterior, wrap
from numpyro import sample
from numpyro.contrib.control_flow import scan
from scipy import optimize, stats

import credo
from credo import ConvergenceWarning, InputError, Objective, Parameter, Problem
from credo.density.compiled import surface_of
from credo.optimization.jacobian import jacobian

Z = stats.norm.ppf(0.975)
SCHOOLS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12]), np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def test_a_regressions_mode_errors_and_profiles_are_its_normal_posteriors():
    model, (mean, covariance) = wrap(line, X, Y), line_posterior(X, Y)
    fit = credo.optimize(credo.compile(model), seed=0)
    assert fit.best["b"] == pytest.approx(mean, abs=1e-9)
    assert fit.covariance.to_numpy() == pytest.approx(covariance, rel=1e-6)
    assert fit.deterministic["mean"] == pytest.approx(mean[0] + mean[1] * X)
    assert fit.value == pytest.approx(-model.log_prob(fit.best))
    assert fit.log_prior == pytest.approx(stats.norm(0, 3).logpdf(mean).sum())
    assert "observed: y (30)" in str(fit)
    table, errors = credo.profile(model, fit).intervals, np.sqrt(covariance.diagonal())
    assert table.lower.to_numpy() == pytest.approx(mean - Z * errors, abs=1e-5)
    assert table.upper.to_numpy() == pytest.approx(mean + Z * errors, abs=1e-5)
    predicted = credo.predict(model, fit, size=5, seed=0).posterior
    assert predicted.b[0, 0].values == pytest.approx(mean)


def normal(y):
    mean, sd = sample("mean", dist.Normal(50, 0.1)), sample("sd", dist.LogNormal(0, 1))
    sample("y", dist.Normal(mean, sd), obs=y)


def test_maximum_likelihood_and_its_likelihood_ratio_interval():
    model, count = wrap(normal, Y), len(Y)
    fit = credo.optimize(model, maximum_likelihood=True, seed=0)
    assert fit.best == pytest.approx({"mean": Y.mean(), "sd": Y.std()})
    assert fit.value == -fit.log_likelihood
    assert fit.log_prior == pytest.approx(
        stats.norm(50, 0.1).logpdf(Y.mean()) + stats.lognorm(1).logpdf(Y.std())
    )
    assert fit.standard_errors["sd"] == pytest.approx(Y.std() / np.sqrt(2 * count), rel=1e-5)
    row = credo.profile(model, fit, names="mean", level=0.9).intervals.loc["mean"]
    half = Y.std() * np.sqrt(np.expm1(stats.chi2(1).ppf(0.9) / count))
    assert [row.lower, row.upper] == pytest.approx([Y.mean() - half, Y.mean() + half], abs=1e-5)


def test_a_models_mode_has_no_jacobians():
    def priors():
        sample("a", dist.LogNormal(0, 1))
        sample("b", dist.Beta(3, 5))
        sample("c", dist.Dirichlet(np.array([2.0, 3, 6])))
        sample("d", dist.TruncatedNormal(-2, 1, high=0))

    values = credo.optimize(wrap(priors), seed=0).table.value.tolist()
    assert values == pytest.approx([np.exp(-1), 1 / 3, 1 / 8, 2 / 8, 5 / 8, -2])


def test_a_models_optima_on_bounds():
    def edges():
        sample("none", dist.Binomial(10, sample("low", dist.Beta(1, 1))), obs=0)
        sample("y", dist.Normal(sample("high", dist.Uniform(0, 1 / 3)), 1), obs=5)
        sample("zero", dist.HalfNormal(1))

    model = wrap(edges)
    fit = credo.optimize(model, seed=0)
    assert fit.best == {"low": 0, "high": 1 / 3, "zero": 1e-300}
    assert fit.at_bounds == ["low", "high", "zero"]
    assert fit.value == pytest.approx(-model.log_prob(fit.best))
    row = credo.profile(model, fit).intervals.loc["low"]
    assert [row.lower, row.upper] == pytest.approx([0, -np.expm1(-(Z**2) / 20)], abs=1e-5)
    assert_follows(credo.sample(model, start=fit, seed=0).posterior.low, stats.beta(1, 11))


def test_the_profile_of_a_simplex_is_binomial():
    counts = np.array([5, 0, 3, 2])
    model = wrap(
        lambda: sample(
            "y", dist.Multinomial(10, sample("p", dist.Dirichlet(np.ones(4)))), obs=counts
        )
    )
    fit = credo.optimize(model, seed=0)
    assert fit.best["p"] == pytest.approx(counts / 10, abs=1e-8)
    assert np.isnan(fit.standard_errors["p"]).tolist() == [False, True, False, False]
    table = credo.profile(model, fit, names=["p[1]", "p[2]"]).intervals

    def excess(p):
        return stats.binom.logpmf(3, 10, 0.3) - stats.binom.logpmf(3, 10, p) - Z**2 / 2

    ends = [optimize.brentq(excess, *span) for span in ((0.01, 0.3), (0.3, 0.99))]
    assert table.loc["p[2]", ["lower", "upper"]].tolist() == pytest.approx(ends, abs=1e-4)
    assert table.upper["p[1]"] == pytest.approx(-np.expm1(-(Z**2) / 20), abs=1e-4)
    assert not table.bounded_below["p[1]"]


def hierarchy(prior, y, errors):
    mu, tau = sample("mu", dist.Normal(0, 50)), sample("tau", prior)
    sample("y", dist.Normal(sample("theta", dist.Normal(mu, tau).expand([8])), errors), obs=y)


@pytest.mark.parametrize(("errors", "status"), [(SCHOOLS[1], "unbounded"), (0.5, "converged")])
def test_a_centred_hierarchy_is_unbounded_even_if_it_has_a_local_mode(errors, status):
    with pytest.warns(ConvergenceWarning, match="unbounded.*'tau'"):
        fit = credo.optimize(wrap(hierarchy, dist.HalfCauchy(5), SCHOOLS[0], errors), seed=0)
    assert fit.unbounded == ["tau"]
    assert fit.starts.status[0] == status


def test_a_prior_that_vanishes_at_zero_bounds_a_hierarchy():
    model = wrap(hierarchy, dist.InverseGamma(3, 20), *SCHOOLS)
    fit = credo.optimize(model, seed=0)

    def cost(x):
        terms = stats.norm(x[0], x[1]).logpdf(x[2:]) + stats.norm(x[2:], SCHOOLS[1]).logpdf(
            SCHOOLS[0]
        )
        return -terms.sum() - stats.norm(0, 50).logpdf(x[0]) - stats.invgamma(3, 0, 20).logpdf(x[1])

    assert fit.value == pytest.approx(optimize.minimize(cost, np.full(10, 3.0)).fun, abs=1e-6)


def test_separated_data_have_no_maximum_likelihood():
    model = wrap(
        lambda: sample("y", dist.Bernoulli(logits=sample("b", dist.Normal(0, 3)) * X), obs=X > 0)
    )
    with pytest.warns(ConvergenceWarning, match="no peak, in 'b'"):
        fit = credo.optimize(model, maximum_likelihood=True, seed=0)
    assert credo.profile(model, fit).intervals.upper.b == np.inf


def test_discrete_sites_are_summed_over():
    def labelled():
        mean = sample("mean", dist.Normal(3, 1))
        with numpyro.plate("rows", len(Y)):
            sample("y", dist.Normal(mean * sample("k", dist.Bernoulli(0.3)), 1), obs=Y)

    def log_likelihood(mean):
        return np.log(0.7 * stats.norm.pdf(Y) + 0.3 * stats.norm.pdf(Y - mean)).sum()

    fit = credo.optimize(wrap(labelled), seed=0)
    exact = optimize.minimize_scalar(lambda m: (m - 3) ** 2 / 2 - log_likelihood(m), (2, 4)).x
    assert fit.best == pytest.approx({"mean": exact})
    assert fit.log_likelihood == pytest.approx(log_likelihood(exact))
    assert fit.log_prior == pytest.approx(stats.norm(3).logpdf(exact))


def test_latent_states_in_a_scan_and_a_start_by_name():
    def walk(y):
        def step(level, seen):
            level = sample("level", dist.Normal(level, 1))
            return level, sample("y", dist.Normal(level, 1), obs=seen)

        scan(step, jnp.zeros(()), y)

    differences = np.eye(6) - np.eye(6, k=-1)
    fit = credo.optimize(wrap(walk, Y[:6]), starts={"level": np.arange(6)})
    assert fit.initial.iloc[0].tolist() == pytest.approx(range(6))
    exact = np.linalg.solve(differences.T @ differences + np.eye(6), Y[:6])
    assert fit.best["level"] == pytest.approx(exact)


def test_a_model_that_cannot_be_evaluated_names_its_site():
    model = wrap(lambda: sample("y", dist.Normal(0, -jnp.exp(sample("a", dist.Normal()))), obs=1.0))
    with pytest.raises(InputError, match="site 'y'"):
        credo.optimize(model, starts=3)


def test_profiles_flag_what_the_data_do_not_bound():
    def misfit(x):
        return 50 * (x[0] + x[1] - 2) ** 2 + 5 * (1 / x[2] - 0.1) ** 2 + 50 * x[4] ** 2

    parameters = [
        Parameter("a"),
        Parameter("b"),
        Parameter("saturating", lower=0.01, upper=1e3, scale="log10"),
        Parameter("unseen", prior=dist.Normal(0, 1)),
        Parameter("seen", prior=dist.Normal(0, 1)),
        Parameter("held", fixed=1),
    ]
    result = credo.profile(Problem(misfit, parameters), seed=0)
    table = result.intervals
    assert result.unbounded == ["a", "b", "saturating", "unseen"]
    assert table.upper.tolist() == pytest.approx([np.inf, np.inf, 1e3, Z, Z / 101**0.5], rel=1e-4)
    assert table.lower.saturating == pytest.approx(1 / (0.1 + Z / 10**0.5), rel=1e-4)
    assert table.bounded_below.tolist() == [False, False, True, False, True]
    assert table.data_share.seen == pytest.approx(100 / 101)
    assert "The data do not bound a, b, saturating and unseen" in str(result)
    assert len(credo.plots.profiles(result).axes) == 5


def test_a_profile_follows_a_curved_valley():
    def valley(x):
        return x[0] ** 2 / 2 + 500 * (x[1] - np.exp(x[0])) ** 2

    def height(y):
        return optimize.minimize_scalar(lambda x: valley([x, y]), (np.log(y), 0)).fun

    problem = Problem(Objective(valley, grad="finite"), [Parameter("x"), Parameter("y")])
    result = credo.profile(problem, names="y", seed=0)
    curve = result.curves["y"]
    assert curve.rise.tolist() == pytest.approx(list(map(height, curve.value)), abs=1e-5)
    ends = result.intervals.loc["y", ["lower", "upper"]]
    assert list(map(height, ends)) == pytest.approx([Z**2 / 2] * 2, abs=1e-4)


def test_a_profile_that_finds_a_better_point_begins_again():
    problem = Problem(lambda x: (x[0] ** 2 - 1) ** 2 - x[0] / 2, Parameter("x"))
    fit = credo.optimize(problem, starts={"x": -1})
    with pytest.warns(ConvergenceWarning, match="better value"):
        result = credo.profile(problem, fit)
    assert result.intervals.estimate.x == pytest.approx(max(np.roots([4, 0, -4, -0.5])))


def test_a_profile_warns_of_a_second_mode_outside_its_interval():
    problem = Problem(lambda x: 20 * (x[0] ** 2 - 1) ** 2 - x[0] / 10, Parameter("x"))
    with pytest.warns(ConvergenceWarning, match="Another mode"):
        credo.profile(problem, seed=0)


def test_profile_refusals():
    model = wrap(line, X, Y)
    fit = credo.optimize(model, seed=0)
    for arguments, settings, message in [
        ((model.with_data(y=Y + 1), fit), {}, "other data or priors"),
        ((wrap(normal, Y), fit), {}, "other parameters"),
        ((model, fit), {"level": 95}, "between 0 and 1"),
        ((model, fit), {"names": "c"}, "no parameter 'c'"),
        ((fit,), {}, "Expected a credo.Model"),
    ]:
        with pytest.raises(InputError, match=message):
            credo.profile(*arguments, **settings)


def test_a_large_funnel_is_given_up_early():
    def centred(y):
        spread = numpyro.sample("spread", dist.HalfNormal(1))
        level = numpyro.sample("level", dist.GaussianRandomWalk(spread, len(y)))
        numpyro.sample("y", dist.Normal(level, 1), obs=y)

    model = credo.Model.from_function(centred, np.random.default_rng(0).normal(size=300))
    with pytest.warns(credo.ConvergenceWarning, match="unbounded.*'spread'"):
        fit = credo.optimize(model, starts=2, seed=0)
    assert fit.starts.evaluations.max() < 3000


def test_many_coordinates_are_probed_together_for_the_slopes_of_their_elements(monkeypatch):
    def model():
        sample("free", dist.LogNormal().expand([700]))
        sample("shares", dist.Dirichlet(np.full(9, 2.0)))
        sample("contrasts", dist.ZeroSumNormal(1, (40,)))
        sample("under", dist.Uniform(0, sample("top", dist.LogNormal())).expand([150]))

    surface, counts = surface_of(wrap(model), False, False), []
    point = np.random.default_rng(0).normal(size=898)
    ups, downs = (surface.vectors(point + sign * 1e-6 * np.eye(898)) for sign in (1, -1))
    vectors = surface.vectors
    monkeypatch.setattr(surface, "vectors", lambda rows: counts.append(len(rows)) or vectors(rows))
    found = jacobian(surface, point, np.full(898, 1e-6)).toarray()
    np.testing.assert_allclose(found, (ups - downs).T / 2e-6, 1e-6, 1e-8)
    assert sum(counts) < 898
