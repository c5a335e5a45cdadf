"""Time everything that a user does, on ten models: `breadth.py [model ...] [step ...] [peer]`."""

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
PEERS = "sample", "optimize", "predict prior"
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
    is_asked = not wanted or "elicit" in wanted
    said = credo.oracle(bare, asked, truth, draws=2**14, seed=0) if is_asked else None
    learned = step("elicit", lambda: credo.elicit(bare, said, seed=0))
    fit = step("optimize", lambda: credo.optimize(model, seed=0))
    is_bounded = fit and fit.starts.status.iloc[0] != "unbounded"
    first = next(iter(model.unobserved)) + "[0]" * len(next(iter(model.unobserved.values())))
    profiles = step("profile", lambda: credo.profile(model, fit, names=first), is_bounded or None)
    trace = step("sample", lambda: credo.sample(model, seed=0))
    size = breadth_models.predictions(data)
    prior = step("predict prior", lambda: credo.predict(model, size=size, seed=0))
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
        draws = {name: trace.posterior[name].values for name in model.unobserved}
        found["sample"]["ESS"] = breadth_models.least_ess(draws)
    if fit is not None:
        found["optimize"] |= breadth_models.reached(fit.starts.value.to_numpy())
    doubts = [*(learned.doubts if learned else ()), *(fit.doubts if fit else ())]
    print(name, *doubts, *(trace.attrs["doubts"] if trace else ()), sep="\n  ", file=sys.stderr)
    return found


def command(line, folder):
    words = [Path(sys.executable).with_name("credo"), *line.split()]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 3), done.stderr


def by_peer(name, step, ours):
    limit = max(LEAST_PATIENCE, 3 * ours["first"])
    script = Path(__file__).with_name("numpyro_breadth.py")
    try:
        found = in_new_process(sys.executable, script, name, step, timeout=limit)
    except subprocess.TimeoutExpired:
        return {"stopped at": limit}
    gain = next((ours[key] / found[key] for key in ("ESS", "reached") if key in found), 1)
    return found | {"ratio": gain * found["first"] / ours["first"]}


def main(words):
    names, wanted = [w for w in words if w in NAMES] or NAMES, [w for w in words if w not in NAMES]
    rows = {}
    for name in names:
        found = in_new_process(sys.executable, __file__, "--credo", name, *wanted)
        for title, figures in found.items():
            rows[name, title] = figures
            if title in PEERS and (not wanted or "peer" in wanted):
                step = title.split()[0]
                # Earlier steps leave code compiled, though not a sampler's.
                if step != "sample" and set(wanted) != {step, "peer"}:
                    figures = in_new_process(sys.executable, __file__, "--credo", name, step)[title]
                    rows[name, f"{title}, alone"] = figures
                rows[name, f"{title}, peer"] = peer = by_peer(name, step, figures)
                print(name, title, "peer", peer, file=sys.stderr)
    if not words:
        importing = [sys.executable, "-c", "import credo"]
        rows["", "import credo"] = timed(lambda: subprocess.run(importing, check=True))[1]
    print(pd.DataFrame.from_dict(rows, orient="index").round(2).to_string(na_rep=""))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--credo"]:
        warnings.simplefilter("ignore")
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps(by_credo(sys.argv[2], Path(scratch), sys.argv[3:])))
    else:
        main(sys.argv[1:])
