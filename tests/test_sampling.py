"""Default calls against exact answers, and the mistakes that samplers are known to make."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from cases import TOY, TRUE
from drawing import (
    X,
    Y,
    assert_follows,
    assert_mean,
    assert_moments,
    flat,
    line,
    line_posterior,
    wrap,
)
from numpyro import deterministic, factor, handlers, plate, sample
from numpyro.contrib.control_flow import scan
from numpyro.infer.reparam import CircularReparam
from posterior_data import FOLDER, REFERENCED, worst_error
from posteriors import calibration_ranks, case, funnel
from scipy import special, stats

import credo
from credo.models.hypers import HyperMixture


def posterior(function, *args, **settings):
    return credo.sample(wrap(function, *args), seed=0, **settings).posterior


@pytest.mark.skipif(
    not FOLDER.exists(), reason="set POSTERIORDB to a folder of reference posteriors"
)
@pytest.mark.parametrize("name", [*REFERENCED, "schools_centred"])
def test_reference_posteriors(name):
    model, _, reference = case(name)
    for seed in range(3):
        assert worst_error(credo.sample(model, seed=seed).posterior, reference) <= 1


def test_neals_funnel():
    trace = credo.sample(wrap(funnel), seed=0)
    assert list(trace.posterior) == ["v", "x"]
    assert_follows(trace.posterior.v, stats.norm(0, 3))
    assert_follows(trace.posterior.x / np.exp(trace.posterior.v / 2), stats.norm())
    assert "Non-centred" in trace.attrs["adjustments"][0]


@pytest.mark.filterwarnings("ignore::credo.ConvergenceWarning")
@pytest.mark.long
def test_a_hierarchy_is_calibrated():
    for ranks in calibration_ranks(100).T:
        assert stats.chisquare(np.bincount(ranks // 4, minlength=5)).pvalue > 0.001


@pytest.mark.parametrize("form", ["scan", "walk", "multivariate"])
def test_a_series_with_an_unknown_scale(form):
    y, steps = np.cumsum(X[:12]) / 2, np.minimum.outer(np.arange(1, 13), np.arange(1, 13))

    def model():
        scale = sample("scale", dist.HalfNormal(1))
        if form == "scan":
            level = scan(lambda last, _: (sample("x", dist.Normal(last, scale)),) * 2, 0.0, y)[1]
        elif form == "walk":
            level = sample("x", dist.GaussianRandomWalk(scale, 12))
        else:
            level = sample("x", dist.MultivariateNormal(0, scale**2 * steps))
        sample("y", dist.Normal(level, 1), obs=y)

    grid = np.linspace(0.001, 5, 1000)
    covariances = grid[:, None, None] ** 2 * steps + np.eye(12)
    weights = [stats.multivariate_normal(cov=each).pdf(y) for each in covariances]
    weights *= stats.norm.pdf(grid)
    draws = posterior(model)
    assert_mean(draws.scale, np.average(grid, weights=weights))
    assert_mean(draws.x, np.average(y - np.linalg.solve(covariances, y), 0, weights))


@pytest.mark.parametrize(("unit", "centre"), [(1e5, 3e5), (1e-7, 0), (1, 3e6)])
def test_priors_and_data_on_any_scale(unit, centre):
    def model(y):
        mean = sample("mean", dist.Normal(0, 1e4 * (unit + centre)))
        sample("y", dist.Normal(mean, sample("sd", dist.Gamma(0.001, 0.001 / unit))), obs=y)

    y = centre + unit * Y
    assert_follows(posterior(model, y)["mean"], stats.t(len(y) - 1, y.mean(), stats.sem(y)))


def test_counts_near_ten_million_are_sampled_in_float64():
    counts = np.random.default_rng(0).poisson(1e7, 20)

    def model():
        sample("y", dist.Poisson(sample("rate", flat(dist.constraints.positive))), obs=counts)

    rate = posterior(model).rate
    assert rate.dtype == np.float64
    assert not jax.config.jax_enable_x64
    assert_follows(rate, stats.gamma(counts.sum() + 1, scale=1 / 20))


def test_a_start_is_found_where_most_places_overflow():
    def model():
        rate = jnp.exp(sample("b", dist.Normal(0, 1e5)) * 2000.0)
        sample("y", dist.Poisson(rate), obs=40)

    assert_follows(np.exp(posterior(model).b * 2000), stats.gamma(40))


def test_a_gradient_that_is_zero_is_legal():
    def model():
        x = sample("x", flat())
        factor("plateau", -(jnp.maximum(abs(x) - 5, 0) ** 2) / 2)

    assert_mean(abs(posterior(model).x) < 5, 10 / (10 + np.sqrt(2 * np.pi)))


def test_bounds_that_depend_on_another_latent():
    def model():
        x = sample("x", dist.Normal())
        sample("y", dist.Uniform(x, x + 1))

    draws = posterior(model)
    assert_follows(draws.x, stats.norm())
    assert_follows(draws.y - draws.x, stats.uniform())


def test_observations_whose_bounds_depend_on_a_latent():
    def model():
        x = sample("x", dist.Normal(0, 100))
        sample("y", dist.Uniform(x, x + 1), obs=np.array([5.2, 5.6]))

    assert_follows(posterior(model).x, stats.uniform(4.6, 0.6))


def test_a_simplex_and_a_scaled_site():
    def model():
        with handlers.scale(scale=2.0):
            sample("p", dist.Dirichlet(np.array([2.0, 3, 4])))

    assert_follows(posterior(model).p, stats.beta([3, 5, 7], [12, 10, 8]))


def test_masked_outcomes_are_as_if_deleted():
    hidden = np.arange(30) % 3 == 0
    y = np.ma.masked_invalid(np.where(hidden, np.nan, Y))
    trace = credo.sample(wrap(line, X, y), log_likelihood=True, seed=0)
    mean, covariance = line_posterior(X[~hidden], Y[~hidden])
    assert_moments(trace.posterior.b, mean, np.sqrt(np.diag(covariance)))
    expected = stats.norm.logpdf(Y, trace.posterior["mean"])[..., ~hidden]
    np.testing.assert_allclose(trace.log_likelihood.y, expected)


def test_a_model_with_a_while_loop():
    def model():
        x = sample("x", flat())
        thrice = jax.lax.while_loop(lambda c: c[0] < 3, lambda c: (c[0] + 1, c[1] + x), (0, 0.0))[1]
        sample("y", dist.Normal(thrice, 1), obs=6.0)

    assert_follows(posterior(model).x, stats.norm(2, 1 / 3))


def test_finite_discrete_sites_are_summed_over_and_drawn_again():
    y, means = np.array([-1.0, 0.2, 0.4, 2.0, 2.5]), np.array([0.0, 2.0])

    def model():
        p = sample("p", dist.Beta(2, 2))
        with plate("row", 5):
            z = sample("z", dist.Bernoulli(p))
            sample("y", dist.Normal(deterministic("mean", 2.0 * z), 1), obs=y)

    p = np.linspace(0, 1, 2001)
    joint = np.stack([1 - p, p], -1)[:, None] * stats.norm.pdf(y[:, None], means)
    weights = joint.sum(2).prod(1) * p * (1 - p)
    trace = credo.sample(wrap(model), log_likelihood=True, seed=0)
    draws, share = trace.posterior, trace.posterior.p.values[..., None]
    mixed = (1 - share) * stats.norm.pdf(y) + share * stats.norm.pdf(y, 2)
    np.testing.assert_allclose(trace.log_likelihood.y, np.log(mixed))
    assert_mean(draws.p, np.average(p, weights=weights))
    assert_mean(draws.z, np.average(joint[..., 1] / joint.sum(2), 0, weights))
    np.testing.assert_array_equal(draws["mean"], 2.0 * draws.z)


def test_a_hidden_markov_model():
    y = np.array([0.1, -0.3, 2.2, 1.8, 2.4, 0.9, 0.0, 0.3])

    def model():
        stay = sample("stay", dist.Uniform())

        def step(last, seen):
            z = sample("z", dist.Bernoulli(jnp.where(last == 1, stay, 1 - stay)))
            sample("y", dist.Normal(2.0 * z, 1), obs=seen)
            return z, None

        scan(step, 0, y)

    stay = np.linspace(0, 1, 2001)[:, None]
    forward = np.array([[1.0, 0.0]])
    for seen in y:
        forward = (forward * stay + forward[:, ::-1] * (1 - stay)) * stats.norm.pdf(seen, [0, 2])
    draws = posterior(model)
    assert list(draws) == ["stay"]
    assert_mean(draws.stay, np.average(stay[:, 0], weights=forward.sum(1)))


def test_learned_priors_flow_in():
    y = np.array([3.0, 9.0, 14.0])
    draws = credo.sample(TOY.with_data(y=y).with_priors(TRUE), seed=0).posterior
    random = np.random.default_rng(0)
    b0, b1, noise = random.normal([5, 2, 0], [1, 1, 7], (1_000_000, 3)).T
    weights = stats.norm.pdf(y[:, None], b0 + b1 * TOY.x[:, None], abs(noise)).prod(0)
    assert_mean(draws.b1, np.average(b1, weights=weights))


def test_an_averaged_prior_is_sampled_as_a_mixture():
    def model():
        b = deterministic("b", credo.hyper("centre") + sample("z", dist.Normal()))
        sample("y", dist.Normal(b, 1), obs=1.0)

    class Averaged:
        mixture = HyperMixture(({"centre": 0.0}, {"centre": 3.0}), (0.3, 0.7))

    averaged = wrap(model).with_priors(Averaged())
    trace = credo.sample(averaged, seed=0)
    shares = special.softmax(np.log([0.3, 0.7]) + stats.norm.logpdf(1, [0, 3], np.sqrt(2)))
    assert_mean(trace.sample_stats.prior_component, shares[1])
    assert_mean(trace.posterior.b, shares @ [0.5, 2])
    np.testing.assert_allclose(credo.predict(averaged, trace).posterior.b, trace.posterior.b)


@pytest.mark.parametrize(("size", "kind"), [(1, "diagonal"), (8, "dense"), (150, "rank")])
def test_the_metric_suits_the_posterior(size, kind):
    random = np.random.default_rng(size)
    loadings = random.normal(size=(size, min(size, 8) if size < 100 else 2))
    covariance = 100 * loadings @ loadings.T + np.eye(size)
    trace = credo.sample(wrap(lambda: sample("x", dist.MultivariateNormal(0, covariance))), seed=0)
    assert kind in trace.attrs["method"]
    assert trace.sample_stats.n_steps.mean() < 16
    assert_moments(trace.posterior.x, 0, np.sqrt(np.diag(covariance)))


@pytest.mark.parametrize("family", [dist.Normal, dist.LogNormal])
def test_outcomes_imputed_by_obs_mask(family):
    logs, seen = np.array([0, 0, 0.7, 1.1, 0, 0.4]), np.array([1, 0, 1, 1, 0, 1], bool)
    scaled = np.log if family is dist.LogNormal else np.asarray

    def model():
        mu = sample("mu", dist.Normal(0, 5))
        with plate("row", 6):
            data = np.exp(logs) if family is dist.LogNormal else logs
            sample("y", family(mu, 1), obs=data, obs_mask=seen)

    draws, variance = posterior(model), 1 / 4.04
    assert_moments(draws.mu, logs.sum() * variance, np.sqrt(variance))
    assert_moments(scaled(draws.y[..., ~seen]), logs.sum() * variance, np.sqrt(1 + variance))


def test_a_masked_prior_that_is_used_stays_flat():
    def model():
        x = sample("x", dist.Normal(np.zeros(2)).mask(np.array([True, False])))
        sample("y", dist.Normal(x, 1), obs=np.array([4.0, 4.0]))

    assert_moments(posterior(model).x, [2, 4], np.sqrt([0.5, 1]))


def test_categories_that_are_stored_as_reals():
    def model():
        shares = sample("p", dist.Dirichlet(np.ones(3)))
        sample("y", dist.Categorical(shares), obs=np.ma.masked_invalid([0, 1, np.nan, 2, 2]))

    assert_follows(posterior(model).p, stats.beta([2, 2, 3], [5, 5, 4]))


def test_an_unwrapped_angle_raises_no_doubt():
    def model():
        with handlers.reparam(config={"a": CircularReparam()}):
            sample("a", dist.VonMises(3.0, 2.0))

    assert_mean(np.cos(posterior(model).a - 3), special.i1(2) / special.i0(2))
