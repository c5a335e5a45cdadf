"""The data and right answers of the sampling benchmarks, and how draws are scored against them."""

import json
import os
import time
from pathlib import Path

import arviz_stats.base
import numpy as np

FOLDER = Path(os.environ.get("POSTERIORDB", Path(__file__).parents[2] / "shared/data/posteriordb"))
REFERENCED = ["kidiq", "diamonds", "ar5", "garch", "mixture", "gp_poisson", "lynx_hare"]
TIMED = ["schools", "rats", *REFERENCED, "radon"]
SEEDS = range(1, 8)
ODE_STEPS = 4  # Runge-Kutta steps a year

BY_QUADRATURE = {
    "schools": {"mu": {"mean": 5.799, "sd": 5.447}, "log_tau": {"mean": 2.4506, "sd": 0.5128}},
    "rats": {"mu": {"mean": 0.1427, "sd": 0.01346}, "nu": {"mean": 0.2565, "sd": 0.0436}},
}


def as_arrays(data):
    return {key: np.array(v) if isinstance(v, list) else v for key, v in data.items()}


def load(name):
    """Return the data of a posterior in posteriordb, and its reference summaries if it has any."""
    case = json.loads((FOLDER / f"{name}.json").read_text())
    return as_arrays(case["data"]), case.get("reference", {})


def score(draw, reference):
    """Time a function that returns a posterior, and judge what it returns."""
    began = time.perf_counter()
    posterior = draw()
    seconds = time.perf_counter() - began
    posterior = dict(posterior.data_vars)
    ess = float(smallest_ess(posterior))
    return {"rate": ess / seconds, "seconds": seconds, "error": worst_error(posterior, reference)}


def smallest_ess(posterior):
    """The smallest bulk or tail effective sample size of any element, by ArviZ."""
    ess = arviz_stats.base.array_stats.ess
    return min(
        np.min(ess(np.asarray(draws), chain_axis=0, draw_axis=1, **how))
        for draws in posterior.values()
        for how in ({"method": "bulk"}, {"method": "tail", "prob": (0.05, 0.95)})
    )


def worst_error(posterior, reference):
    """The largest error as a share of what is allowed, so that 1 or less passes.

    Allowed are 0.15 reference sd for a mean, 15% for an sd, and 4.5 standard errors for the 5% and
    95% quantiles. The reference's own standard error is that of 10,000 independent draws. The
    density at a quantile comes from the nearest 4% of draws. `arviz.mcse` uses under 1%, and is so
    noisy that exact, independent draws fail by it now and then.
    """
    worst = 0.0
    for label, known in reference.items():
        name, _, index = label.rstrip("]").partition("[")
        draws = np.asarray(posterior[name])
        draws = draws[..., int(index) - 1] if index else draws
        worst = max(
            worst,
            abs(draws.mean() - known["mean"]) / known["sd"] / 0.15,
            abs(draws.std() / known["sd"] - 1) / 0.15,
        )
        for key, p in (("q05", 0.05), ("q95", 0.95)) if "q05" in known else ():
            how = {"chain_axis": 0, "draw_axis": 1, "method": "quantile", "prob": p}
            ess = arviz_stats.base.array_stats.ess(draws, **how)
            slope = np.ptp(np.quantile(draws, [p - 0.02, p + 0.02])) / 0.04
            error = slope * np.sqrt(p * (1 - p) * (1 / ess + 1 / 10_000))
            worst = max(worst, abs(np.quantile(draws, p) - known[key]) / error / 4.5)
    return float(worst)
