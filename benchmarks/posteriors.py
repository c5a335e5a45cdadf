"""Posteriors with known answers, most of them from posteriordb, as plain NumPyro models."""

import dataclasses

import eight_schools
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import rats
from numpyro.distributions import constraints
from posterior_data import BY_QUADRATURE, ODE_STEPS, load

import credo

GROUPS = np.repeat(np.arange(5), [1, 1, 2, 4, 16])


def flat(support=constraints.real, shape=()):
    return dist.ImproperUniform(support, (), shape)


def kidiq(kid_score, mom_hs, mom_iq, **_):
    x = np.column_stack([np.ones(len(mom_iq)), mom_hs, mom_iq, mom_hs * mom_iq])
    beta = numpyro.sample("beta", flat(shape=(4,)))
    sigma = numpyro.sample("sigma", dist.HalfCauchy(2.5))
    numpyro.sample("score", dist.Normal(x @ beta, sigma), obs=kid_score)


def diamonds(X, Y, **_):
    centred = X[:, 1:] - X[:, 1:].mean(0)
    b = numpyro.sample("b", dist.Normal(0, 1).expand([centred.shape[1]]))
    intercept = numpyro.sample("Intercept", dist.StudentT(3, 8, 10))
    sigma = numpyro.sample("sigma", dist.FoldedDistribution(dist.StudentT(3, 0, 10)))
    numpyro.sample("price", dist.Normal(intercept + centred @ b, sigma), obs=Y)


def ar5(y, K, **_):
    lags = np.column_stack([y[K - k : -k] for k in range(1, K + 1)])
    alpha = numpyro.sample("alpha", dist.Normal(0, 10))
    beta = numpyro.sample("beta", dist.Normal(0, 10).expand([K]))
    sigma = numpyro.sample("sigma", dist.HalfCauchy(2.5))
    numpyro.sample("next", dist.Normal(alpha + lags @ beta, sigma), obs=y[K:])


def garch(y, sigma1, **_):
    mu = numpyro.sample("mu", flat())
    alpha0 = numpyro.sample("alpha0", flat(constraints.positive))
    alpha1 = numpyro.sample("alpha1", flat(constraints.unit_interval))
    beta1 = numpyro.sample("beta1", flat(constraints.interval(0, 1 - alpha1)))

    def step(variance, last):
        return alpha0 + alpha1 * (last - mu) ** 2 + beta1 * variance, variance

    variances = jax.lax.scan(step, sigma1**2, y)[1]
    numpyro.sample("returns", dist.Normal(mu, jnp.sqrt(variances)), obs=y)


def mixture(y, **_):
    mu = numpyro.sample("mu", flat(constraints.ordered_vector, (2,)).mask(False))
    numpyro.factor("mu_prior", dist.Normal(0, 2).log_prob(mu).sum())
    sigma = numpyro.sample("sigma", dist.HalfNormal(2).expand([2]))
    theta = numpyro.sample("theta", dist.Beta(5, 5))
    weights = dist.Categorical(jnp.stack([theta, 1 - theta]))
    numpyro.sample("points", dist.MixtureSameFamily(weights, dist.Normal(mu, sigma)), obs=y)


def gp_poisson(x, k, **_):
    rho = numpyro.sample("rho", dist.Gamma(25, 4))
    alpha = numpyro.sample("alpha", dist.HalfNormal(2))
    z = numpyro.sample("z", dist.Normal(0, 1).expand([len(x)]))
    kernel = alpha**2 * jnp.exp(-((x[:, None] - x) ** 2) / (2 * rho**2)) + 1e-10 * np.eye(len(x))
    f = numpyro.deterministic("f", jnp.linalg.cholesky(kernel) @ z)
    numpyro.sample("counts", dist.Poisson(jnp.exp(f)), obs=k)


def schools_centred(y, sigma, **_):
    mu = numpyro.sample("mu", dist.Normal(0, 5))
    tau = numpyro.sample("tau", dist.HalfCauchy(5))
    with numpyro.plate("school", len(y)):
        theta = numpyro.sample("theta", dist.Normal(mu, tau))
        numpyro.sample("effect", dist.Normal(theta, sigma), obs=y)


def lynx_hare(y_init, y, **_):
    means, sds = np.array([1, 0.05, 1, 0.05]), np.array([0.5, 0.05, 0.5, 0.05])
    theta = numpyro.sample("theta", dist.TruncatedNormal(means, sds, low=0))
    sigma = numpyro.sample("sigma", dist.LogNormal(-1, 1).expand([2]))
    z_init = numpyro.sample("z_init", dist.LogNormal(np.log(10), 1).expand([2]))

    def slope(z):
        u, v = z
        return jnp.stack([(theta[0] - theta[1] * v) * u, (theta[3] * u - theta[2]) * v])

    def runge_kutta(z, _, h=1 / ODE_STEPS):
        a = slope(z)
        b = slope(z + h / 2 * a)
        c = slope(z + h / 2 * b)
        z = z + h / 6 * (a + 2 * b + 2 * c + slope(z + h * c))
        return z, z

    path = jax.lax.scan(runge_kutta, z_init, length=ODE_STEPS * len(y))[1]
    numpyro.sample("first", dist.LogNormal(jnp.log(z_init), sigma), obs=y_init)
    yearly = path[ODE_STEPS - 1 :: ODE_STEPS]
    numpyro.sample("pelts", dist.LogNormal(jnp.log(yearly), sigma), obs=y)


def radon(J, county_idx, floor_measure, log_radon, **_):
    mu = numpyro.sample("mu", dist.Normal(0, 10))
    b = numpyro.sample("b", dist.Normal(0, 10))
    tau = numpyro.sample("tau", dist.HalfNormal(1))
    sigma = numpyro.sample("sigma", dist.HalfNormal(1))
    z = numpyro.sample("z", dist.Normal(0, 1).expand([J]))
    mean = mu + tau * z[county_idx - 1] + b * floor_measure
    numpyro.sample("level", dist.Normal(mean, sigma), obs=log_radon)


def case(name):
    """A model, its data and its reference summaries."""
    if name in BY_QUADRATURE:
        model = {"schools": eight_schools, "rats": rats}[name].MODEL
        return model, dataclasses.asdict(model), BY_QUADRATURE[name]
    data, reference = load(name)
    return credo.Model.from_function(globals()[name], **data), data, reference


def funnel():
    v = numpyro.sample("v", dist.Normal(0, 3))
    numpyro.sample("x", dist.Normal(0, jnp.exp(v / 2)).expand([9]))


def hierarchy(y=None):
    mu = numpyro.sample("mu", dist.Normal(0, 2))
    tau = numpyro.sample("tau", dist.HalfNormal(1))
    sigma = numpyro.sample("sigma", dist.LogNormal(0, 0.5))
    theta = numpyro.sample("theta", dist.Normal(mu, tau).expand([5]))
    numpyro.sample("outcome", dist.Normal(theta[GROUPS], sigma), obs=y)


def calibration_ranks(count, seed=0):
    """The rank of each true value among 19 thinned draws, for data simulated in plain NumPy."""
    random, ranks = np.random.default_rng(seed), []
    compiled = credo.compile(credo.Model.from_function(hierarchy, np.zeros(len(GROUPS))))
    for index in range(count):
        mu, tau, sigma = random.normal(0, 2), abs(random.normal()), random.lognormal(0, 0.5)
        theta = random.normal(mu, tau, 5)
        model = compiled.with_data(y=random.normal(theta[GROUPS], sigma))
        draws = credo.sample(model, seed=index).posterior.isel(chain=0, draw=slice(0, 950, 50))
        truth = {"mu": mu, "tau": tau, "sigma": sigma, "theta": theta}
        ranks.append(np.hstack([(draws[name] < true).sum("draw") for name, true in truth.items()]))
    return np.array(ranks)
