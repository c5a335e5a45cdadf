"""Ten models of different kinds and sizes, written without a thought for Credo's insides.

Each function returns a NumPyro model, its data, true hyperparameters, and the targets to ask about.
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.experimental.ode import odeint
from numpyro import deterministic, plate, sample
from scipy import integrate, signal, special


def clicks(random, hyper):
    """Logistic regression with a million rows."""

    def model(x0, x1, x2, y=None):
        a = sample("a", dist.Normal(hyper("a_mean"), hyper("a_sd", lower=0)))
        b = sample("b", dist.Normal(0, hyper("b_sd", lower=0)).expand([3]))
        sample("y", dist.Bernoulli(logits=a + b[0] * x0 + b[1] * x1 + b[2] * x2), obs=y)

    x = random.normal(size=(3, 1_000_000)).round(3)
    y = random.binomial(1, special.expit(-2 + np.array([0.5, -0.3, 0.1]) @ x))
    data = {"x0": x[0], "x1": x[1], "x2": x[2], "y": y}
    return model, data, {"a_mean": -2, "a_sd": 1, "b_sd": 0.5}, ["a", "b[0]"]


def items(random, hyper):
    """Item responses with 10,000 parameters and 99,000 rows."""

    def model(person, item, y=None):
        with plate("items", 50):
            difficulty = sample("difficulty", dist.Normal(0, hyper("spread", lower=0)))
            slope = sample("slope", dist.LogNormal(hyper("log_slope"), 0.3))
        with plate("people", 9900):
            ability = sample("ability", dist.Normal(0, 1))
        sample(
            "y", dist.Bernoulli(logits=slope[item] * (ability[person] - difficulty[item])), obs=y
        )

    person, item = np.repeat(np.arange(9900), 10), random.integers(50, size=99_000)
    gaps = random.normal(size=9900)[person] - random.normal(size=50)[item]
    y = random.binomial(1, special.expit(random.lognormal(0, 0.3, 50)[item] * gaps))
    data = {"person": person, "item": item, "y": y}
    return model, data, {"spread": 1, "log_slope": 0}, ["difficulty[0]", "slope[0]"]


def volatility(random, hyper):
    """Stochastic volatility, with a latent state for each of 2,000 days."""

    def model(y=None):
        step = sample("step", dist.Exponential(hyper("rate", lower=0)))
        level = sample("level", dist.GaussianRandomWalk(step, 2000))
        nu = sample("nu", dist.Gamma(hyper("shape", lower=0), 0.2))
        sample("y", dist.StudentT(nu, 0, jnp.exp(level)), obs=y)

    y = np.exp(random.normal(0, 0.05, 2000).cumsum()) * random.standard_t(8, 2000)
    return model, {"y": y}, {"rate": 20, "shape": 2}, ["step", "nu"]


def smoothing(random, hyper):
    """Exponential smoothing over 20,000 hours, in a scan."""

    def model(demand, y=None):
        memory = sample("memory", dist.Beta(hyper("a", lower=0), hyper("b", lower=0)))
        gain = sample("gain", dist.Normal(0, 2))
        noise = sample("noise", dist.HalfNormal(hyper("s", lower=0)))
        level = jax.lax.scan(lambda last, x: (memory * last + (1 - memory) * x,) * 2, 0.0, demand)
        sample("y", dist.Normal(gain * level[1], noise), obs=y)

    demand = random.normal(size=20_000)
    y = 1.5 * signal.lfilter([0.2], [1, -0.8], demand) + random.normal(0, 0.3, 20_000)
    return model, {"demand": demand, "y": y}, {"a": 4, "b": 2, "s": 1}, ["memory", "noise", "y[9]"]


def epidemic(random, hyper):
    """An SIR model by an adaptive solver, with overdispersed counts."""

    def slopes(state, _, beta, gamma):
        infections = beta * state[0] * state[1] / 1000
        return jnp.stack([-infections, infections - gamma * state[1]])

    def model(day, y=None):
        beta = sample("beta", dist.LogNormal(hyper("m", init=0.0), hyper("s", lower=0)))
        gamma = sample("gamma", dist.LogNormal(np.log(0.3), 0.3))
        size = sample("size", dist.Gamma(4, 0.2))
        start = jnp.array([995.0, 5.0])
        ill = odeint(slopes, start, day, beta, gamma, rtol=1e-6, atol=1e-6, mxstep=500)[:, 1]
        sample("y", dist.NegativeBinomial2(jnp.maximum(ill, 1e-3), size), obs=y)

    day = np.arange(30.0)
    ill = integrate.odeint(slopes, [995, 5], day, (0.9, 0.3))[:, 1]
    y = random.negative_binomial(20, 20 / (20 + ill))
    return model, {"day": day, "y": y}, {"m": 0, "s": 0.3}, ["y[4]", "y[10]"]


def survival(random, hyper):
    """Censored Weibull times of 5,000 patients, with a frailty for each of 40 hospitals."""

    def model(age, hospital, is_censored, y=None):
        a = sample("a", dist.Normal(hyper("m"), hyper("s", lower=0)))
        b = sample("b", dist.Normal(0, 0.5))
        shape = sample("shape", dist.LogNormal(0.3, 0.2))
        spread = sample("spread", dist.HalfNormal(0.5))
        with plate("hospitals", 40):
            frailty = sample("frailty", dist.Normal(0, spread))
        times = dist.Weibull(jnp.exp(a + b * age + frailty[hospital]), shape)
        sample("y", dist.RightCensoredDistribution(times, is_censored), obs=y)

    age, hospital = random.normal(size=5000), random.integers(40, size=5000)
    times = np.exp(1 - 0.4 * age + random.normal(0, 0.3, 40)[hospital]) * random.weibull(1.4, 5000)
    data = {"age": age, "hospital": hospital, "is_censored": times > 4, "y": np.minimum(times, 4)}
    return model, data, {"m": 1, "s": 0.7}, ["y[0]", "y[1]"]


def ratings(random, hyper):
    """Ordinal regression on 10,000 answers in five classes."""

    def model(x, y=None):
        b = sample("b", dist.Normal(hyper("m"), hyper("s", lower=0)))
        ordered = dist.transforms.OrderedTransform()
        cuts = sample("cuts", dist.TransformedDistribution(dist.Normal(0, 1).expand([4]), ordered))
        sample("y", dist.OrderedLogistic(b * x, cuts), obs=y)

    x = random.normal(size=10_000)
    y = np.searchsorted([-1.5, -0.5, 0.4, 2], 0.8 * x + random.logistic(size=10_000))
    return model, {"x": x, "y": y}, {"m": 0.5, "s": 1}, ["b"]


def claims(random, hyper):
    """Zero-inflated negative binomial counts, with 20,000 rows."""

    def model(x, y=None):
        a = sample("a", dist.Normal(hyper("m"), hyper("s", lower=0)))
        b = sample("b", dist.Normal(0, 0.3))
        size, gate = sample("size", dist.Gamma(4, 2)), sample("gate", dist.Beta(2, 5))
        mean = deterministic("mean", jnp.exp(a + b * x))
        sample("y", dist.ZeroInflatedNegativeBinomial2(mean, size, gate=gate), obs=y)

    x = random.normal(size=20_000)
    y = random.negative_binomial(2, 2 / (2 + np.exp(2 + 0.4 * x))) * (random.random(20_000) > 0.3)
    return model, {"x": x, "y": y}, {"m": 2, "s": 0.5}, ["y[0]", "mean[1]"]


def pupils(random, hyper):
    """Correlated intercepts and slopes for 200 schools, written non-centred."""

    def model(school, x, y=None):
        mean = sample("mean", dist.Normal(0, hyper("s", lower=0)).expand([2]))
        spread = sample("spread", dist.HalfNormal(hyper("t", lower=0)).expand([2]))
        root = sample("root", dist.LKJCholesky(2, 2))
        z = sample("z", dist.Normal().expand([200, 2]))
        own = mean + spread * (z @ root.T)
        noise = sample("noise", dist.Exponential(1))
        sample("y", dist.Normal(own[school, 0] + own[school, 1] * x, noise), obs=y)

    school, x = random.integers(200, size=4000), random.normal(size=4000)
    own = random.multivariate_normal([1, 0.5], [[0.5, 0.15], [0.15, 0.2]], 200)[school]
    data = {"school": school, "x": x, "y": random.normal(own[:, 0] + own[:, 1] * x)}
    return model, data, {"s": 2, "t": 1}, ["y[0]", "spread[0]"]


def curve(random, hyper):
    """A Gaussian process on 150 points, with its latent values integrated out."""

    def model(x, y=None):
        length = sample("length", dist.LogNormal(hyper("m"), 0.5))
        height = sample("height", dist.HalfNormal(hyper("s", lower=0)))
        noise = sample("noise", dist.LogNormal(-1, 0.5))
        kernel = height**2 * jnp.exp(-(((x[:, None] - x) / length) ** 2) / 2)
        sample("y", dist.MultivariateNormal(0 * x, kernel + noise**2 * jnp.eye(len(x))), obs=y)

    x = np.sort(random.uniform(0, 10, 150))
    data = {"x": x, "y": np.sin(x) + random.normal(0, 0.3, 150)}
    return model, data, {"m": 0.3, "s": 1.5}, ["length", "y[0]"]


CASES = clicks, items, volatility, smoothing, epidemic, survival, ratings, claims, pupils, curve


def predictions(data):
    """As many as fill 512 MB, up to the default."""
    return min(4000, 2**26 // len(data["y"]))


def least_ess(draws):
    from credo.results.mixing import mixing

    return float(mixing(draws)[["ess_bulk", "ess_tail"]].min(axis=None))


def reached(values):
    best = np.nanmin(values)
    return {"value": float(best), "reached": int((values < best + 0.01).sum())}
