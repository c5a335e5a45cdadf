"""Published PEtab problems: their known values, and starts per second beside pyPESTO with Fides.

Usage: python benchmarks/petab_problems.py PYTHON_THAT_HAS_PYPESTO [PROBLEM:STARTS:PEERS_STARTS ...]
Exits with 1 if a target is missed.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from petab_suite import DATA
from processes import in_new_process

import credo

# The log-likelihood at the nominal values, and the best known objective.
KNOWN = {
    "Bruno": (46.688177, -46.688198),
    "Boehm": (-138.221997, 138.221968),
    "Sneyd": (319.791778, -319.792346),
    "Brannmark": (-141.889114, 141.824854),
    "Schwen": (-943.999299, 952.421725),
}
RUNS, NEAR = ["Bruno:400:120", "Boehm:1000:400", "Sneyd:160:140", "Schwen:60:0"], 0.1


def path_of(name):
    folder = next(DATA.glob(f"benchmarks/{name}_*"))
    return folder / f"{folder.name}.yaml"


def is_right(name):
    """The gradient is checked away from the optimum, where it is not lost in rounding."""
    problem = credo.from_petab(path_of(name))
    value, box = problem.log_likelihood(problem.nominal), problem.layout.box
    moved = np.array(list(problem.nominal.values())) * np.random.default_rng(0).uniform(
        0.7, 1.3, len(box.lower)
    )
    table = problem.check_gradient(np.clip(moved, box.lower, box.upper))
    print(f"{name}: {value:.6f} at nominal; gradient agrees: {table.agrees.all()}", flush=True)
    return abs(value / KNOWN[name][0] - 1) < 1e-5 and table.agrees.all()


def time_credo(name, count):
    problem, began = credo.from_petab(path_of(name)), time.perf_counter()
    fit = credo.optimize(problem, starts=count, seed=0)
    seconds, starts = time.perf_counter() - began, fit.initial.iloc[np.argsort(fit.starts.start)]
    scaled = {
        p.name: starts[p.name] if p.scale == "lin" else np.log10(starts[p.name])
        for p in problem.parameters
    }
    return {
        "seconds": seconds,
        "values": fit.starts.value.tolist(),
        "starts": {n: list(s) for n, s in scaled.items()},
    }


def described(name, run):
    reached = np.less(run["values"], KNOWN[name][1] + NEAR).sum()
    text = f"{reached} of {len(run['values']):,} in {run['seconds']:.3g} s"
    text += f", best {np.nanmin(run['values']):.4f}"
    return reached / run["seconds"], text


def compare(pypesto_python, name, count, peers_count):
    """The peer has the first of the same starts: at loose tolerances, and fewer at AMICI's own."""
    own = in_new_process(sys.executable, __file__, "--credo", request=[name, count])
    (rate, text), best = described(name, own), 0
    print(f"{name}, Credo: {text}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for tolerances, share in (([1e-5, 1e-8], 1), (None, 4)) if peers_count else ():
            request = {
                "path": str(path_of(name)),
                "folder": f"{folder}/model",
                "tolerances": tolerances,
            }
            request["starts"] = {
                n: values[: peers_count // share] for n, values in own["starts"].items()
            }
            script = Path(__file__).with_name("pypesto_petab.py")
            theirs, text = described(name, in_new_process(pypesto_python, script, request=request))
            best = max(best, theirs)
            print(
                f"{name}, pyPESTO at {tolerances}: {text}; {rate / (theirs or np.nan):.1f}x",
                flush=True,
            )
    return rate > 0 and rate >= 2 * best


def main(pypesto_python, *runs):
    results = [] if runs else list(map(is_right, KNOWN))
    for name, *counts in (run.split(":") for run in runs or RUNS):
        results.append(compare(pypesto_python, name, *map(int, counts)))
    return all(results)


if __name__ == "__main__":
    if sys.argv[1] == "--credo":
        print(json.dumps(time_credo(*json.load(sys.stdin))))
    else:
        sys.exit(not main(*sys.argv[1:]))
