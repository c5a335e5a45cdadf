"""The mode of a NumPy objective with priors on some parameters, as in pyPESTO's tutorial."""

import sys
from pathlib import Path

import numpy as np
import numpyro.distributions as dist

import credo


def rosenbrock(x):
    """The negative log-likelihood, and its gradient."""
    rise, gradient = x[1:] - x[:-1] ** 2, np.zeros(len(x))
    gradient[1:] = 200 * rise
    gradient[:-1] -= 400 * x[:-1] * rise
    return 100 * rise @ rise, gradient


NEAR_ONE = dist.Normal(1, 1 / np.sqrt(2))
PARAMETERS = [
    *(credo.Parameter(f"x{at}", lower=-5, upper=5, prior=NEAR_ONE) for at in range(4)),
    credo.Parameter("x4", lower=-5, upper=5),
]
PROBLEM = credo.Problem(credo.Objective(rosenbrock, grad=True), PARAMETERS)


def main(folder, seed=None):
    fit = credo.optimize(PROBLEM, starts=10, seed=seed)
    print(fit)
    folder.mkdir(parents=True, exist_ok=True)
    credo.plots.waterfall(fit).savefig(folder / "waterfall.png")
    credo.plots.parallel(fit, starts=5).savefig(folder / "parallel.png")
    return fit


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "figures"))
