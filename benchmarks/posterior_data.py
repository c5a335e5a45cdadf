"""The data and right answers of the sampling benchmarks, and how draws are scored against them."""

import json
import os
from pathlib import Path

import arviz_stats.base
import numpy as np

FOLDER = Path(os.environ.get("POSTERIORDB", Path(__file__).parents[2] / "shared/data/posteriordb"))
REFERENCED = ["kidiq", "diamonds", "ar5", "garch", "mixture", "gp_poisson", "lynx_hare"]
TIMED = ["schools", "rats", *REFERENCED, "radon"]
ODE_STEPS = 4  # Runge-Kutta steps a year

_RATS = """
    0/20 0/20 0/20 0/20 0/20 0/20 0/20 0/19 0/19 0/19 0/19 0/18 0/18 0/17 1/20 1/20 1/20 1/20 1/19
    1/19 1/18 1/18 3/27 2/25 2/24 2/23 2/20 2/20 2/20 2/20 2/20 2/20 1/10 5/49 2/19 5/46 2/17 7/49
    7/47 3/20 3/20 2/13 9/48 10/50 4/20 4/20 4/20 4/20 4/20 4/20 4/20 10/48 4/19 4/19 4/19 5/22
    11/46 12/49 5/20 5/20 6/23 5/19 6/22 6/20 6/20 6/20 16/52 15/46 15/47 9/24
"""
_TUMOURS, _TOTALS = np.array([pair.split("/") for pair in _RATS.split()], int).T
_BY_QUADRATURE = {
    "schools": {
        "data": {"y": [28.0, 8, -3, 7, -1, 1, 18, 12], "sigma": [15.0, 10, 16, 11, 9, 11, 10, 18]},
        "reference": {
            "mu": {"mean": 5.799, "sd": 5.447},
            "log_tau": {"mean": 2.4506, "sd": 0.5128},
        },
    },
    "rats": {
        "data": {"tumours": _TUMOURS.tolist(), "rats": _TOTALS.tolist()},
        "reference": {"mu": {"mean": 0.1427, "sd": 0.01346}, "nu": {"mean": 0.2565, "sd": 0.0436}},
    },
}


def load(name):
    """Return a posterior's data, and its reference summaries if it has any."""
    case = _BY_QUADRATURE.get(name) or json.loads((FOLDER / f"{name}.json").read_text())
    data = {key: np.array(v) if isinstance(v, list) else v for key, v in case["data"].items()}
    return data, case.get("reference", {})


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
    95% quantiles. The reference's own standard error is that of 10,000 independent draws.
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
            error = arviz_stats.base.array_stats.mcse(draws, **how)
            error *= np.sqrt(1 + arviz_stats.base.array_stats.ess(draws, **how) / 10_000)
            worst = max(worst, abs(np.quantile(draws, p) - known[key]) / error / 4.5)
    return float(worst)
