"""The published studies of Bockting, Radev and Bürkner (2024) and Bockting et al. (2025), and the
growth task of Hartmann et al. (2020), with heights from a notebook in PanagiotisAnastasakis/ppe.
"""

from dataclasses import dataclass
from itertools import combinations

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import deterministic, sample

import credo
from credo import Correlation, Draws, Moments, Quantiles, hyper

Q3, Q5 = [0.25, 0.5, 0.75], [0.05, 0.25, 0.5, 0.75, 0.95]


@dataclass(frozen=True)
class Study:
    model: credo.Model
    questions: list
    truth: dict


def coefficients(count):
    return sample("b", dist.Normal(hyper("m", shape=count), hyper("s", shape=count, lower=0)))


def noise():
    return sample("sigma", dist.Gamma(hyper("shape", lower=0), hyper("rate", lower=0)))


def each(kind, site, count, *settings):
    return [kind(f"{site}[{at}]", *settings) for at in range(count)]


def factorial():
    a, d = np.repeat([0, 1], 3), np.tile(np.eye(3)[:, 1:], (2, 1))
    design = np.column_stack([np.ones(6), a, d, a[:, None] * d])

    def model():
        mu = deterministic("mu", design @ coefficients(6))
        cells = sample("y", dist.Normal(mu[:, None], noise()).expand([6, 60])).mean(1).reshape(2, 3)
        deterministic("level", jnp.append(cells.mean(1), cells.mean(0)))
        deterministic("effect", cells[1] - cells[0])

    questions = [*each(Quantiles, "level", 5, Q3), *each(Quantiles, "effect", 3, Q3)]
    questions.append(Draws(lambda mu, y: mu.var() / y.var(), name="explained"))
    truth = {
        "m": [0.12, 0.15, -0.02, -0.03, -0.02, -0.04],
        "s": [0.02, 0.02, 0.06, 0.06, 0.03, 0.03],
        "shape": 20,
        "rate": 200,
    }
    return Study(credo.Model.from_function(model), questions, truth)


DOSES = np.array([-0.134, 0.029, 0.926, -0.949, -0.460, -0.379, -0.868])


def binomial():
    def model():
        b = coefficients(2)
        sample("y", dist.Binomial(31, logits=b[0] + b[1] * DOSES))

    truth = {"m": [-0.51, 0.26], "s": [0.06, 0.04]}
    return Study(credo.Model.from_function(model), each(Quantiles, "y", 7, Q3), truth)


STATES = np.column_stack(
    [np.ones(6), [-2.421, 1.514, -1.718, 1.226, -0.643, 1.479], np.eye(3).repeat(2, 0)[:, 1:]]
)


def poisson():
    def model():
        y = sample("y", dist.Poisson(jnp.exp(STATES @ coefficients(4))))
        deterministic("pair", y.reshape(3, 2).mean(1))

    questions = [*each(Draws, "y", 6), *each(Quantiles, "pair", 3, Q3)]
    truth = {"m": [2.91, 0.23, -1.51, -0.61], "s": [0.07, 0.05, 0.135, 0.105]}
    return Study(credo.Model.from_function(model), questions, truth)


def multilevel():
    days = np.array([0, 2, 5, 6, 9]) / 2.8723

    def model():
        tau = sample("tau", dist.HalfNormal(hyper("spread", shape=2, lower=0)))
        root = tau[:, None] * sample("correlation", dist.LKJCholesky(2, 1.0))
        own = sample("u", dist.MultivariateNormal(coefficients(2), scale_tril=root).expand([200]))
        mu = own[:, :1] + own[:, 1:] * days
        deterministic("between", mu.std(0))
        deterministic("day", sample("y", dist.Normal(mu, noise())).mean(0))

    questions = [
        *each(Quantiles, "day", 5, Q3),
        Moments("sigma"),
        Draws("between[0]"),
        Draws("between[4]"),
    ]
    truth = {"m": [250.4, 30.26], "s": [7.27, 4.82], "spread": [33, 23], "shape": 200, "rate": 8}
    return Study(credo.Model.from_function(model), questions, truth)


PARAMETRIC = {make.__name__: make for make in (factorial, binomial, poisson, multilevel)}

GROUPS = np.column_stack([np.ones(3), np.eye(3)[:, 1:]])
MEANS, SCALES = np.array([10, 7, 2.5]), np.array([2.5, 1.3, 0.8])
CORRELATIONS = np.array([[1, 0.3, -0.3], [0.3, 1, -0.2], [-0.3, -0.2, 1]])
PARAMETERS = ["b[0]", "b[1]", "b[2]", "sigma"]


class Lopsided(dist.Distribution):
    """A normal intercept, and two-piece normal slopes that are 16 times as wide on the right."""

    support = dist.constraints.real

    def __init__(self):
        super().__init__((3,))

    def sample(self, key, sample_shape=()):
        size, side = jax.random.normal(key, (2, *sample_shape, 3))
        ratio = np.array([1, 4, 4])
        is_left = jax.scipy.special.ndtr(side) < 1 / (1 + ratio**2)
        return MEANS + SCALES * abs(size) * jnp.where(is_left, -1 / ratio, ratio)


def joint(variant):
    def model():
        b = sample("b", dist.ImproperUniform(dist.constraints.real, (3,), ()))
        sigma = sample("sigma", dist.ImproperUniform(dist.constraints.positive, (), ()))
        mu = deterministic("mu", (GROUPS @ b).repeat(30))
        sample("y", dist.Normal(mu, sigma))

    questions = [Quantiles(f"y[{row}]", Q5) for row in (0, 30, 60)] + [Quantiles(credo.r2, Q5)]
    questions += [Correlation(*pair) for pair in combinations(PARAMETERS, 2)]
    slopes = {
        "independent": dist.Normal(MEANS, SCALES),
        "correlated": dist.MultivariateNormal(MEANS, CORRELATIONS * np.outer(SCALES, SCALES)),
        "skewed": Lopsided(),
    }
    truth = {"b": slopes[variant], "sigma": dist.Gamma(5, 2)}
    return Study(credo.Model.from_function(model), questions, truth)


AGES, GROWTH_PROBS = np.array([0, 2.5, 10, 17.5]), [0.1, 0.25, 0.5, 0.75, 0.9]
HEIGHTS = {
    "first": [
        [40, 46, 50, 54, 58],
        [60, 65, 68, 72, 75],
        [115, 118, 122, 126, 128],
        [155, 162, 170, 180, 190],
    ],
    "second": [
        [38, 45, 50, 55, 60],
        [70, 80, 90, 93, 97],
        [115, 120, 130, 140, 145],
        [155, 165, 175, 185, 188],
    ],
}


def growth_model(age):
    def positive(name, near):
        location, spread = hyper(f"{name}_loc", init=np.log(near)), hyper(f"{name}_sd", lower=0)
        return sample(name, dist.LogNormal(location, spread))

    rough = {"adult": 175, "at_spurt": 160, "spurt": 14, "slow": 0.1, "fast": 1.2}
    adult, at_spurt, spurt, slow, fast = (positive(*pair) for pair in rough.items())
    shape = sample("shape", dist.Gamma(hyper("a", lower=0), hyper("b", lower=0)))
    fade = jnp.exp(-jnp.logaddexp(slow * (age - spurt), fast * (age - spurt)))
    mean = jax.nn.softplus(adult - 2 * (adult - at_spurt) * fade)
    sample("height", dist.Weibull(mean * jnp.exp(-jax.lax.lgamma(1 + 1 / shape)), shape))


def growth(answers):
    judgements = [
        Quantiles(f"height[{at}]", GROWTH_PROBS, values)
        for at, values in enumerate(HEIGHTS[answers])
    ]
    return credo.Model.from_function(growth_model, AGES), judgements
