"""Time and memory of `elicit` as hyperparameters, statements and rows grow, in new processes."""

import json
import resource
import sys
import time

import numpy as np
import numpyro
import numpyro.distributions as dist
from processes import in_new_process
from scipy import stats

import credo

# The kind of model, its coefficients, its questions for each coefficient, and its rows.
SIZES = [
    *(("groups", count, 2, 0) for count in (2, 25, 250)),
    *(("groups", count, 20, 0) for count in (2, 25)),
    *(("dense", count, 2, 0) for count in (2, 25)),
    ("dense", 2, 2, 100_000),
]


def groups(x, group):
    """Each outcome rests on its own group's coefficient."""
    numpyro.sample("y", dist.Normal(x * coefficients(group.max() + 1)[group], noise()))


def dense(x):
    """Each outcome rests on every coefficient."""
    numpyro.sample("y", dist.Normal(x @ coefficients(x.shape[1]), noise()))


def coefficients(count):
    means, scales = credo.hyper("m", shape=count), credo.hyper("s", shape=count, lower=0)
    return numpyro.sample("b", dist.Normal(means, scales))


def noise():
    return credo.hyper("noise", lower=0)


def measure(kind, count, each, rows):
    random, asked = np.random.default_rng(0), count * each
    means, scales = 10 * random.normal(size=count), random.uniform(1, 2, count)
    if kind == "groups":
        x, group = np.linspace(0.3, 3, each).repeat(count), np.tile(np.arange(count), each)
        model, design = (
            credo.Model.from_function(groups, x, group),
            x[:, None] * np.eye(count)[group],
        )
    else:
        design = random.normal(size=(max(rows, asked), count))
        model = credo.Model.from_function(dense, design)
    probs = [0.25, 0.5, 0.75]
    said = [
        credo.Quantiles(
            f"y[{at}]", probs, stats.norm(row @ means, (4 + row**2 @ scales**2) ** 0.5).ppf(probs)
        )
        for at, row in enumerate(design[:asked])
    ]
    seconds = []
    for seed in range(2):
        began = time.perf_counter()
        learned = credo.elicit(model, said, seed=seed)
        seconds.append(time.perf_counter() - began)
    error = np.abs(learned.hyperparameters["s"] / scales - 1).max()
    return [*seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, error]


if __name__ == "__main__":
    if sys.argv[1:] == ["--measure"]:
        print(json.dumps(measure(*json.load(sys.stdin))))
    else:
        for kind, count, each, rows in SIZES:
            first, repeat, peak, error = in_new_process(
                sys.executable, __file__, "--measure", request=[kind, count, each, rows]
            )
            print(
                f"| {kind} | {2 * count + 1} | {3 * count * each:,} | {rows or count * each:,} "
                f"| {first:.2g} s | {repeat:.2g} s | {peak:,.0f} MB | {error:.1%} |",
                flush=True,
            )
