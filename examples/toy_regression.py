"""Learn a regression's priors from an oracle, with a shared scale, and from an expert.

The model, questions and illustrative answers are those of elicito's introductory tutorial.
"""

from dataclasses import dataclass

import numpy as np
import numpyro
import numpyro.distributions as dist
import optax

import credo


@dataclass
class Regression(credo.Model):
    x: np.ndarray
    y: np.ndarray | None = None
    scales: tuple[str, str] = ("sigma0", "sigma1")  # one name twice shares the scale

    def call(self):
        sigma0, sigma1 = (credo.hyper(name, lower=0) for name in self.scales)
        b0 = numpyro.sample("b0", dist.Normal(credo.hyper("mu0"), sigma0))
        b1 = numpyro.sample("b1", dist.Normal(credo.hyper("mu1"), sigma1))
        sigma = numpyro.sample("sigma", dist.HalfNormal(credo.hyper("sigma2", lower=0)))
        mu = numpyro.deterministic("mu", b0 + b1 * self.x)
        return numpyro.sample("y", dist.Normal(mu, sigma))


X = np.array([0.80873984, 1.6174797, 2.5417538])
QUESTIONS = [
    *(credo.Quantiles(f"y[{i}]", [0.05, 0.25, 0.5, 0.75, 0.95]) for i in range(3)),
    credo.Quantiles(credo.r2, [0.05, 0.5, 0.95]),
]
TRUTH = {"b0": dist.Normal(5, 1), "b1": dist.Normal(2, 1), "sigma": dist.HalfNormal(7)}
EXPERT = {
    "y[0]": [-12.5, -0.6, 3.3, 7.1, 19.1],
    "y[1]": [-11.2, 1.5, 5.0, 8.8, 20.4],
    "y[2]": [-9.3, 3.1, 6.8, 10.5, 23.3],
    "r2": [0.001, 0.09, 0.96],
}


def fit_all(questions, expert, truth, x, **settings):
    model, shared = Regression(x), Regression(x, scales=("scale", "scale"))
    from_oracle = credo.oracle(model, questions, truth, draws=10_000, seed=0)
    return {
        "oracle": credo.elicit(model, from_oracle, seed=1, **settings),
        "shared scale": credo.elicit(shared, from_oracle, seed=1, **settings),
        "expert": credo.elicit(model, credo.answer(questions, expert), seed=1, **settings),
    }


def by_default():
    return fit_all(QUESTIONS, EXPERT, TRUTH, X)


def by_the_tutorials_recipe():
    """The best of 32 Sobol starts, 500 Adam steps, and four replicates averaged."""
    *outcomes, r2 = QUESTIONS
    questions = [*outcomes, credo.Quantiles(credo.r2, r2.probs, weight=0.5)]
    method = credo.GradientDescent(
        optimizer=optax.adam(0.1),
        clip=1.0,
        steps=500,
        batch=128,
        samples=200,
        loss={"r2": credo.L2()},  # quantiles otherwise get the energy-kernel MMD
        starts=credo.Starts.sobol(32, centre=0, radius=2),
    )
    return fit_all(questions, EXPERT, TRUTH, X, method=method, replicates=4)


def show(*ways):
    for way in ways:
        for name, learned in way().items():
            print(f"{way.__name__}, {name}: gap {learned.error:.4f}\n{learned.prior}\n")


if __name__ == "__main__":
    show(by_default, by_the_tutorials_recipe)
