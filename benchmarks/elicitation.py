"""Time Credo beside elicito on the toy regression, each in a new process, imports excluded.

Usage: python benchmarks/elicitation.py PATH_TO_THE_PYTHON_THAT_HAS_ELICITO
Exits with 1 if a target is missed.
"""

import json
import resource
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import toy

import credo

REPEATS = 20


def measure(method_name):
    """Fit the exact answers, then the expert's, then new answers again and again."""
    studies, method = [toy.exact(), toy.expert()], None
    if method_name == "gradient":
        starts = credo.Starts.sobol(32, centre=0, radius=2)
        method = credo.GradientDescent(loss={"r2": credo.L2()}, starts=starts)
        studies = [[*study[:3], replace(study[3], weight=0.5)] for study in studies]
    else:
        studies += [toy.exact(1 + index / 10, index) for index in range(1, REPEATS)]
    fits = []
    for seed, judgements in enumerate(studies):
        began = time.perf_counter()
        learned = credo.elicit(toy.TOY, judgements, method=method, seed=seed)
        seconds = time.perf_counter() - began
        fits.append({"seconds": seconds, "hyperparameters": learned.hyperparameters})
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps({"fits": fits, "peak_mb": peak}))


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    result = json.loads(done.stdout.splitlines()[-1])
    first, *repeats = (fit["seconds"] for fit in result["fits"])
    return result | {"first": first, "repeat": statistics.median(repeats), "slowest": max(repeats)}


def compare(peer_python):
    job = {"x": toy.X.tolist(), "answers": [list(toy.EXACT.values()), list(toy.EXPERT.values())]}
    peer = run(peer_python, Path(__file__).with_name("elicito_toy.py"), json.dumps(job))
    default, gradient = (
        run(sys.executable, __file__, "--measure", m) for m in ("default", "gradient")
    )

    print(f"{'':24}  first s  repeat s  peak MB  worst error, exact  RMS error, expert")
    rows = {"elicito 0.7": peer, "Credo": default, "Credo, gradient descent": gradient}
    for name, row in rows.items():
        exact, expert = (fit["hyperparameters"] for fit in row["fits"][:2])
        print(
            f"{name:24} {row['first']:8.2f} {row['repeat']:9.3f} {row['peak_mb']:8.0f}"
            f" {toy.worst_error(exact):19.1%} {toy.expert_error(expert):18.4f}"
        )
    best = min(peer["first"], peer["repeat"])
    ratios = {
        "first call": (best / default["first"], 40),
        "median repeat": (best / default["repeat"], 250),
        "gradient descent, first call": (best / gradient["first"], 10),
        "peak memory": (
            min(peer["peak_mb"], 840) / max(default["peak_mb"], gradient["peak_mb"]),
            1,
        ),
    }
    for name, (ratio, target) in ratios.items():
        print(f"{name}: {ratio:.1f}x (target {target}x){'' if ratio >= target else ' MISSED'}")
    print(f"slowest of {REPEATS} repeats: {best / default['slowest']:.1f}x")
    return any(ratio < target for ratio, target in ratios.values())


if __name__ == "__main__":
    sys.exit(measure(sys.argv[2]) if sys.argv[1] == "--measure" else compare(sys.argv[1]))
