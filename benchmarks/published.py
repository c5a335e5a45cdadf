"""The published studies at default settings. Each time is the first call in a new process.

Usage: python benchmarks/published.py PYTHON_THAT_HAS_ELICITO
Exits with 1 if a target is missed.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import studies
from processes import in_new_process
from scipy import special, stats

import credo

SEEDS, EPOCHS = range(5), 500


def answers(study, seed):
    return credo.oracle(study.model, study.questions, study.truth, seed=100 + seed)


def timed(*arguments, **settings):
    began = time.perf_counter()
    return credo.elicit(*arguments, **settings), time.perf_counter() - began


def parametric(name):
    """Errors are in tolerances: a tenth of the prior's sd for a location, or else of the value."""
    study, runs = studies.PARAMETRIC[name](), []
    for seed in SEEDS:
        learned, seconds = timed(study.model, answers(study, seed), seed=seed)
        names, table = list(learned.hyperparameters), learned.identifiability.table
        truth = np.hstack([study.truth[name] for name in names])
        units = np.hstack([study.truth["s" if name == "m" else name] for name in names])
        is_excused = (table.status == "weak") & (table.lower <= truth) & (truth <= table.upper)
        errors = abs(table.value - truth) / (0.1 * units)
        runs.append([seconds, errors.max(), list(errors.index[errors > 1]), is_excused.to_dict()])
    return runs


def binomial_leeway():
    """By quadrature: by how many tolerances each hyperparameter can be off, for equal answers."""
    truth, (nodes, weights) = studies.binomial().truth, special.roots_hermitenorm(12)

    def quartiles(m0, m1, s0, s1):
        spread = np.hypot(s0, s1 * studies.DOSES)
        chances = special.expit(m0 + m1 * studies.DOSES + spread * nodes[:, None])
        shares = (
            stats.binom.cdf(np.arange(32)[:, None, None], 31, chances).transpose(0, 2, 1) @ weights
        )
        return (shares[..., None] < np.multiply(studies.Q3, weights.sum())).sum(0)

    centre, units = np.hstack([truth["m"], truth["s"]]), 0.1 * np.tile(truth["s"], 2)
    offsets = np.random.default_rng(0).uniform(-10, 10, (3000, 4))
    same = [o for o in offsets if (quartiles(*centre + units * o) == quartiles(*centre)).all()]
    return dict(zip(["m[0]", "m[1]", "s[0]", "s[1]"], abs(np.array(same)).max(0), strict=True))


def flow(variant):
    study, runs = studies.joint(variant), []
    for seed in SEEDS:
        said = answers(study, seed)
        learned, seconds = timed(study.model, said, flow=["b", "sigma"], seed=seed)
        draws = learned.prior.sample(200_000, seed=0)
        runs.append([seconds, *judged(variant, np.c_[draws["b"], draws["sigma"]].T)])
    request = {"quantiles": [j.values.tolist() for j in said[:4]], "epochs": EPOCHS}
    return runs, request | {"correlations": [j.value for j in said[4:]]}


def judged(variant, draws):
    """The worst error in a correlation, and the lesser skewness of the two slopes."""
    truth = np.eye(4)
    truth[:3, :3] = studies.CORRELATIONS if variant == "correlated" else np.eye(3)
    return abs(np.corrcoef(draws) - truth).max(), stats.skew(draws[1:3], axis=1).min()


def growth(which):
    """The error is by plain NumPy draws."""
    runs, random, size = [], np.random.default_rng(0), (400_000, 1)
    for seed in SEEDS:
        with warnings.catch_warnings(action="ignore", category=credo.ConvergenceWarning):
            learned, seconds = timed(*studies.growth(which), seed=seed)
        h, names = learned.hyperparameters, ("adult", "at_spurt", "spurt", "slow", "fast")
        adult, at, spurt, slow, fast = (
            random.lognormal(h[f"{n}_loc"], h[f"{n}_sd"], size) for n in names
        )
        shape, age = random.gamma(h["a"], 1 / h["b"], size), studies.AGES - spurt
        mean = np.logaddexp(
            0, adult - 2 * (adult - at) * np.exp(-np.logaddexp(slow * age, fast * age))
        )
        heights = mean / special.gamma(1 + 1 / shape) * random.weibull(shape, mean.shape)
        gaps = (heights[..., None] <= studies.HEIGHTS[which]).mean(0) - studies.GROWTH_PROBS
        runs.append([seconds, np.sqrt(np.mean(gaps**2)), len(learned.unmet), len(learned.revisit)])
    return runs


def main(elicito_python):
    def run(task, name):
        return in_new_process(sys.executable, __file__, "--task", request=[task, name])

    is_met, leeway = True, binomial_leeway()
    print("binomial: the same answers allow errors, in tolerances, of", leeway)
    for name in studies.PARAMETRIC:
        seconds, errors, missed, excused = zip(*run("parametric", name), strict=True)
        print(
            f"{name}: {seconds[0]:.1f} s, at most {max(seconds):.1f} s; error {max(errors):.2f}",
            missed[0],
        )
        pairs = [(n, own[n]) for names, own in zip(missed, excused, strict=True) for n in names]
        is_met &= max(seconds) < 30 and all(
            name == "binomial" and ok and leeway[n] > 1 for n, ok in pairs
        )
    for which, target in (("first", 0.03), ("second", 0.11)):
        runs = np.array(run("growth", which))
        print(f"growth, {which}: [seconds, error, unmet, revisit] {runs.min(0)} to {runs.max(0)}")
        is_met &= runs[:, 1].max() <= target
    for variant in ("independent", "correlated", "skewed"):
        runs, request = run("flow", variant)
        seconds, errors, skews = np.transpose(runs)
        peer = in_new_process(
            elicito_python, Path(__file__).with_name("elicito_flow.py"), request=request
        )
        ratio, theirs = peer["seconds"] / seconds[0], judged(variant, np.array(peer["draws"]))
        print(
            f"{variant}: {seconds[0]:.1f} s, correlations {errors.max():.3f}, "
            f"skew {skews.min():.2f}; elicito {peer['seconds']:.0f} s, {theirs[0]:.3f}, "
            f"{theirs[1]:.2f}; {ratio:.0f}x",
            flush=True,
        )
        is_met &= seconds.max() < 60 and ratio >= 10 and errors.max() <= 0.05
        is_met &= variant != "skewed" or skews.min() > 0
    return is_met


if __name__ == "__main__":
    if sys.argv[1] == "--task":
        task, name = json.load(sys.stdin)
        print(json.dumps({"parametric": parametric, "flow": flow, "growth": growth}[task](name)))
    else:
        sys.exit(not main(sys.argv[1]))
