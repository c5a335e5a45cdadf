"""The same regression with a centred covariate, percentages, and the logarithm of R2.

This is the earlier form of elicito's tutorial.
"""

import numpy as np
import numpyro.distributions as dist
import toy_regression as toy

import credo

# Centred here, not in the model, so that a question at one x still means that x.
X = np.array([-0.85737586, 0.00866036, 0.85737586])
QUESTIONS = [
    credo.Quantiles(target, [5, 25, 50, 75, 95])
    for target in ("y[0]", "y[1]", "y[2]", credo.log_r2)
]
TRUTH = {**toy.TRUTH, "sigma": dist.HalfNormal(10)}
EXPERT = {
    **{name: toy.EXPERT[name] for name in ("y[0]", "y[1]", "y[2]")},
    "log_r2": np.log([0.001, 0.02, 0.09, 0.41, 0.96]),
}


def by_default():
    return toy.fit_all(QUESTIONS, EXPERT, TRUTH, X)


def by_the_tutorials_recipe():
    """MMD on every target, 400 steps, and the mean of the last 30."""
    method = credo.GradientDescent(loss=credo.EnergyMMD(), steps=400, average=30)
    return toy.fit_all(QUESTIONS, EXPERT, TRUTH, X, method=method)


if __name__ == "__main__":
    toy.show(by_default, by_the_tutorials_recipe)
