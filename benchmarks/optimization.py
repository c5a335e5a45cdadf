"""Starts that reach the optimum in a second, beside pyPESTO. Each run is a new process's first.

Usage: python benchmarks/optimization.py PYTHON_THAT_HAS_PYPESTO [PROBLEM:STARTS ...]
Exits with 1 if a target is missed.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from objectives import case
from processes import in_new_process

RUNS = [
    f"{name}:1000" for name in ("rosenbrock5", "rosenbrock12", "rosenbrock50", "decay", "mixture")
]
SEEDS, TOLERANCE = range(3), 1e-3


def time_credo(name, route, count, seed):
    import numpyro.distributions as dist

    import credo

    own, seconds = case(name), []
    points = own.starts(count, seed)
    for _ in range(2):
        began = time.perf_counter()
        parameters = [
            credo.Parameter(
                f"x{at}",
                lower=own.lower[at],
                upper=own.upper[at],
                scale="log10" if own.is_log[at] else "lin",
                prior=dist.Normal(*own.priors[at]) if at in own.priors else None,
            )
            for at in range(len(own.lower))
        ]
        objective = credo.Objective(own.by_hand, grad=True) if route == "NumPy" else own.for_jax
        starts = np.where(own.is_log, 10**points, points)
        fit = credo.optimize(credo.Problem(objective, parameters), starts=starts)
        seconds.append(time.perf_counter() - began)
    return {"seconds": seconds[0], "repeat": seconds[1], "values": fit.starts.value.tolist()}


def compare(name, count, pypesto_python):
    peer = pypesto_python, Path(__file__).with_name("pypesto_objectives.py")

    def by_pypesto(solver, processes, count, seed):
        request = {"name": name, "count": count, "seed": seed}
        return in_new_process(*peer, request=request | {"solver": solver, "processes": processes})

    def by_credo(route, seed):
        request = {"name": name, "route": route, "count": count, "seed": seed}
        return in_new_process(sys.executable, __file__, "--credo", request=request)

    runs = {"JAX": [], "NumPy": [], "peer": []}
    choices = [(solver, 2) for solver in ("L-BFGS-B", "Fides")] + [("L-BFGS-B", 1)] * (count < 100)
    trials = {choice: by_pypesto(*choice, min(count, 20), 99) for choice in choices}
    optimum = min(min(trial["values"]) for trial in trials.values())
    choice = max(trials, key=lambda choice: rate(trials[choice], optimum))
    for seed in SEEDS if count >= 100 else range(7):
        runs["peer"].append(by_pypesto(*choice, count, seed))
        for route in ("JAX", "NumPy"):
            runs[route].append(by_credo(route, seed))
    optimum = np.nanmin([run["values"] for each in runs.values() for run in each])
    rates = {tool: statistics.median(rate(r, optimum) for r in each) for tool, each in runs.items()}
    cells, ratios = [], [rates[route] / rates["peer"] for route in ("JAX", "NumPy")]
    for each in runs.values():
        share = np.mean([np.less(run["values"], optimum + TOLERANCE) for run in each])
        cell = f"{share:.0%} in {median(each, 'seconds'):.3g} s"
        cells.append(cell + (f" ({median(each, 'repeat'):.2g})" if "repeat" in each[0] else ""))
    print(
        f"| {name} | {count:,} | {cells[2]}, {choice[0]} | {cells[0]} | {ratios[0]:.1f}x "
        f"| {cells[1]} | {ratios[1]:.1f}x |",
        flush=True,
    )
    return ratios[0] >= 10 and ratios[1] >= 2 if count >= 1000 else ratios[1] >= 1


def rate(run, optimum):
    return np.less(run["values"], optimum + TOLERANCE).sum() / run["seconds"]


def median(runs, key):
    return statistics.median(run[key] for run in runs)


def main(pypesto_python, *runs):
    print("| Problem | Starts | pyPESTO | JAX (repeat) | Ratio | NumPy (repeat) | Ratio |")
    pairs = (run.split(":") for run in runs or [*RUNS, "rosenbrock5:10"])
    return min(compare(name, int(count), pypesto_python) for name, count in pairs)


if __name__ == "__main__":
    if sys.argv[1] == "--credo":
        print(json.dumps(time_credo(**json.load(sys.stdin))))
    else:
        sys.exit(not main(*sys.argv[1:]))
