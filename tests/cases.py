"""Models and reference answers that several test files share."""

import numpy as np
import numpyro
import numpyro.distributions as dist
from toy_regression import EXPERT, QUESTIONS, Regression, X

import credo

Q3, Q5 = [0.25, 0.5, 0.75], [0.05, 0.25, 0.5, 0.75, 0.95]
TRUE = {"mu0": 5, "sigma0": 1, "mu1": 2, "sigma1": 1, "sigma2": 7}
EXACT = {
    "y[0]": [-4.698, 3.798, 6.617, 9.437, 17.935],
    "y[1]": [-3.265, 5.121, 8.235, 11.348, 19.736],
    "y[2]": [-1.774, 6.519, 10.083, 13.648, 21.942],
    "r2": [0.003863, 0.17881, 0.97913],
}
TOY = Regression(X)


def exact(scale=1.0, shift=0.0):
    moved = {name: np.array(values) * scale + shift for name, values in EXACT.items()}
    return credo.answer(QUESTIONS, moved | {"r2": EXACT["r2"]})


def expert():
    return credo.answer(QUESTIONS, EXPERT)


def toy_gaps(values, answers):
    """Implied less stated probabilities, from a million plain NumPy draws."""
    random, size = np.random.default_rng(0), (1_000_000, 1)
    b0 = random.normal(values["mu0"], values["sigma0"], size)
    b1 = random.normal(values["mu1"], values["sigma1"], size)
    mu = b0 + b1 * X
    y = random.normal(mu, np.abs(random.normal(0, values["sigma2"], size)))
    draws = [*y.T, mu.var(1) / (mu.var(1) + (y - mu).var(1))]
    return np.concatenate(
        [
            (column[:, None] <= answers[question.label]).mean(0) - question.probs
            for column, question in zip(draws, QUESTIONS, strict=True)
        ]
    )


def positive(name, **settings):
    return credo.hyper(name, lower=0, **settings)


def single(family):
    """A model of one site, x, with the distribution that `family` makes."""
    return credo.Model.from_function(lambda: numpyro.sample("x", family()))


NORMAL = single(lambda: dist.Normal(credo.hyper("m"), positive("s")))
