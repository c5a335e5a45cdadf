"""Accuracy over seeds on the toy regression, and time as models and data grow.

Exits with 1 if a target is missed.
"""

import sys
import time

import numpy as np
import numpyro
import numpyro.distributions as dist
import toy
from scipy import stats

import credo

SEEDS = range(10)
PROBS = [0.25, 0.5, 0.75]


def accuracy():
    missed = False
    for scale, shift in [(1, 0), (1e4, 0), (1e-4, 0), (1, 1e6)]:
        fits = (credo.elicit(toy.TOY, toy.exact(scale, shift), seed=seed) for seed in SEEDS)
        worst = max(toy.worst_error(fit.hyperparameters, scale, shift) for fit in fits)
        print(f"exact answers x {scale:g} + {shift:g}: worst error {worst:.1%} (target 5%)")
        missed |= worst > 0.05
    fits = [credo.elicit(toy.TOY, toy.expert(), seed=seed).hyperparameters for seed in SEEDS]
    error = max(map(toy.expert_error, fits))
    least = min(fit[f"sigma{i}"] for fit in fits for i in range(3))
    print(f"expert: RMS error {error:.4f} (target 0.013), least scale {least:.2f} (target 0.25)")
    return missed or error > 0.013 or least < 0.25


def regression(x, y=None):
    means, scales = (credo.hyper(n, shape=x.shape[1], lower=b) for n, b in (("m", None), ("s", 0)))
    numpyro.sample("y", dist.Normal(x @ numpyro.sample("b", dist.Normal(means, scales))), obs=y)


def growth(coefficients, rows, asked_at):
    """Quartiles of twice as many outcomes as there are coefficients, in closed form."""
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, coefficients))
    means, scales = 10 * random.normal(size=coefficients), random.uniform(1, 2, coefficients)
    judgements = [
        credo.Quantiles(
            "y" if asked_at else f"y[{index}]",
            PROBS,
            stats.norm(row @ means, np.sqrt(1 + row**2 @ scales**2)).ppf(PROBS),
            at={"x": row} if asked_at else None,
        )
        for index, row in enumerate(x[: 2 * coefficients])
    ]
    model = credo.Model.from_function(regression, x, random.normal(size=rows))
    seconds = []
    for seed in range(2):
        began = time.perf_counter()
        learned = credo.elicit(model, judgements, seed=seed)
        seconds.append(time.perf_counter() - began)
    error = np.abs(learned.hyperparameters["s"] / scales - 1).max()
    print(
        f"{2 * coefficients} hyperparameters, {rows:,} rows, {'at' if asked_at else 'by index'}: "
        f"first {seconds[0]:.2f} s, repeat {seconds[1]:.2f} s, worst scale error {error:.1%}"
    )


if __name__ == "__main__":
    missed = accuracy()
    for size in [
        (3, 100, False),
        (3, 100_000, False),
        (3, 100_000, True),
        (30, 100, False),
        (30, 100, True),
    ]:
        growth(*size)
    sys.exit(missed)
