"""Time everything that a user does, on ten models: `breadth.py [model ...] [step ...]`."""

import io
import json
import re
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import breadth_models
import numpy as np
import pandas as pd
from processes import in_new_process

NAMES = [case.__name__ for case in breadth_models.CASES]
WORTH_REPEATING, LEAST_PATIENCE = 20, 60  # seconds
MODEL_FILE = """
import sys; sys.path.append({folder!r})
import breadth_models, credo, numpy
model = breadth_models.{name}(numpy.random.default_rng(0), credo.hyper)[0]
"""


def timed(work):
    """Its result, the first call's and a repeat's seconds, and the process's peak memory in MB."""
    Path("/proc/self/clear_refs").write_text("5")
    times = []
    while len(times) < 2 and sum(times) < WORTH_REPEATING:
        result, began = None, time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
    return result, {"first": times[0], "repeat": times[1] if times[1:] else None, "MB": peak}


def least_ess(draws):
    from credo.results.mixing import mixing

    return float(mixing(draws)[["ess_bulk", "ess_tail"]].min(axis=None))


def by_credo(name, folder, wanted):
    import credo
    from credo import plots

    function, data, truth, targets = getattr(breadth_models, name)(
        np.random.default_rng(0), credo.hyper
    )
    bare, found = credo.Model.from_function(function, **data), {}
    model = bare.with_priors(truth)

    def step(title, work, *needs):
        if (wanted and title.split()[0] not in wanted) or any(n is None for n in needs):
            return None
        result, found[title] = timed(work)
        print(name, title, found[title], file=sys.stderr)
        return result

    asked = [credo.Quantiles(target, [0.1, 0.25, 0.5, 0.75, 0.9]) for target in targets]
    said = credo.oracle(bare, asked, truth, draws=2**14, seed=0)
    learned = step("elicit", lambda: credo.elicit(bare, said, seed=0))
    fit = step("optimize", lambda: credo.optimize(model, seed=0))
    is_bounded = fit and fit.starts.status.iloc[0] != "unbounded"
    first = next(iter(model.unobserved)) + "[0]" * len(next(iter(model.unobserved.values())))
    profiles = step("profile", lambda: credo.profile(model, fit, names=first), is_bounded or None)
    trace = step("sample", lambda: credo.sample(model, seed=0))
    prior = step("predict prior", lambda: credo.predict(model, seed=0))
    predicted = step("predict posterior", lambda: credo.predict(model, trace, seed=0), trace)
    figures = {
        **dict.fromkeys(("feedback", "marginals", "joint", "starts", "loss", "paths"), (learned,)),
        **dict.fromkeys(("waterfall", "parallel", "histories"), (fit,)),
        **dict.fromkeys(("intervals", "predictive_check", "residuals"), (predicted,)),
        "predictive": (prior,),
        "profiles": (profiles,),
        "traces": (trace,),
        "prior_posterior": (model, trace),
    }
    for plot, given in figures.items():
        step(
            f"plot {plot}",
            lambda p=plot, g=given: getattr(plots, p)(*g).savefig(io.BytesIO()),
            *given,
        )
    step("save", lambda: credo.save(trace, folder / "trace.nc"), trace)
    step("load", lambda: credo.load(folder / "trace.nc"), found.get("save"))
    results = [each for each in (learned, fit, trace) if each is not None]
    step("report", lambda: credo.report(results, folder / "report.html", model=model))

    credo.save(credo.Prior(model), folder / "priors.nc")
    pd.DataFrame(data).to_csv(folder / "data.csv", index=False)
    (folder / "m.py").write_text(MODEL_FILE.format(folder=str(Path(__file__).parent), name=name))
    line = "optimize m.py:model --data data.csv --priors priors.nc --seed 0"
    step("command", lambda: command(line, folder))
    if trace is not None:
        found["sample"]["ESS"] = least_ess({n: trace.posterior[n].values for n in model.unobserved})
    doubts = [*(learned.doubts if learned else ()), *(fit.doubts if fit else ())]
    print(name, *doubts, *(trace.attrs["doubts"] if trace else ()), sep="\n  ", file=sys.stderr)
    return found


def command(line, folder):
    words = [Path(sys.executable).with_name("credo"), *line.split()]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 3), done.stderr


def by_numpyro(name):
    """Four parallel chains in float64, with a dense metric where there are few parameters."""
    import jax
    import numpyro

    numpyro.set_host_device_count(4)
    numpyro.enable_x64()
    values = {}
    function, data, truth, _ = getattr(breadth_models, name)(
        np.random.default_rng(0), lambda key, **_: float(values[key])
    )
    values.update(truth)
    sites = numpyro.handlers.trace(numpyro.handlers.seed(function, 0)).get_trace(**data)
    latent = {n: s["value"].size for n, s in sites.items() if s.get("is_observed") is False}
    began = time.perf_counter()
    kernel = numpyro.infer.NUTS(function, dense_mass=sum(latent.values()) < 100)
    run = numpyro.infer.MCMC(
        kernel, num_warmup=500, num_samples=1000, num_chains=4, progress_bar=False
    )
    run.run(jax.random.key(0), **data)
    draws = jax.device_get(run.get_samples(group_by_chain=True))
    return {"first": time.perf_counter() - began, "ESS": least_ess({n: draws[n] for n in latent})}


def main(words):
    names, wanted = [w for w in words if w in NAMES] or NAMES, [w for w in words if w not in NAMES]
    rows = {}
    for name in names:
        if wanted != ["peer"]:
            found = in_new_process(sys.executable, __file__, "--credo", name, *wanted)
            rows |= {(name, title): figures for title, figures in found.items()}
        if not wanted or "peer" in wanted:
            limit = max(LEAST_PATIENCE, 2 * rows.get((name, "sample"), {"first": 0})["first"])
            try:
                peer = in_new_process(sys.executable, __file__, "--numpyro", name, timeout=limit)
            except subprocess.TimeoutExpired:
                peer = {"stopped at": limit}
            rows[name, "sample by NumPyro"] = peer
    if not words:
        importing = [sys.executable, "-c", "import credo"]
        rows["", "import credo"] = timed(lambda: subprocess.run(importing, check=True))[1]
    print(pd.DataFrame.from_dict(rows, orient="index").round(2).to_string(na_rep=""))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--credo"]:
        warnings.simplefilter("ignore")
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps(by_credo(sys.argv[2], Path(scratch), sys.argv[3:])))
    elif sys.argv[1:2] == ["--numpyro"]:
        print(json.dumps(by_numpyro(sys.argv[2])))
    else:
        main(sys.argv[1:])
