"""The `check_priors` verb."""

import warnings
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from credo.checking.conflict import conflict
from credo.errors import InputError
from credo.models.axes import DRAWS, stored_name
from credo.models.model import Model, plain, source_of
from credo.models.survey import survey
from credo.results.panel import Panel
from credo.results.prior_check import PriorCheck
from credo.runtime.seeds import resolve_seed
from credo.sampling.sample import sample
from credo.simulation.prior import Prior
from credo.text import elements

_PRIOR_DRAWS, _NUMBERS_AT_ONCE = 20_000, 2**23


def check_priors(
    model: Model,
    learned: Any = None,
    *,
    seed: int | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
) -> PriorCheck:
    """Sample under each expert's prior, and see whether the data conflict with it or lean on it.

    Args:
        model: With its data.
        learned: The result of `elicit` or of `elicit_panel`, or a `Prior`. By default, the priors
            that the model has.

    Warns:
        ConvergenceWarning: As `sample` does.
    """
    found, seed = survey(source_of(model)), resolve_seed(seed)
    if not (found.observed or found.factors):
        raise InputError("The model observes no site. Give it the data to hold the priors against.")
    each = learned.experts if isinstance(learned, Panel) else {"prior": learned}
    traces, tables, joint = {}, {}, {}
    for name, own in each.items():
        informed = plain(model if own is None else model.with_priors(own))
        prior = Prior(informed)
        names = [n for n in prior.top_level if not found.sites[n].is_discrete]
        if not names:
            raise InputError("The model has no continuous parameter with a proper prior to check.")
        trace = sample(
            informed, log_likelihood=True, seed=seed, progress=progress, executor=executor
        )
        traces[name], (tables[name], joint[name]) = trace, _check(prior, names, trace, seed)
    table = pd.concat(tables, names=["expert", "parameter"])
    return PriorCheck(table, joint, traces)


def _check(
    prior: Prior, names: list[str], trace: xr.DataTree, seed: int
) -> tuple[pd.DataFrame, float]:
    arrays = {
        name: np.asarray(trace["posterior"][stored_name(name)]) for name in prior.ancestry(names)
    }
    draws = prior.sample(_PRIOR_DRAWS, seed=seed)
    before = elements({name: draws[name] for name in names})
    after = elements({name: np.concatenate(arrays[name]) for name in names})
    rows = [np.array(list(each.values())) for each in (before, after)]
    each, joint = conflict(*rows)
    columns = {
        "prior_median": np.median(rows[0], axis=1),
        "mean": rows[1].mean(1),
        "sd": rows[1].std(1),
        "conflict_p": each,
        **_sensitivities(rows[1], prior.marginal_log_prob(arrays, names), trace),
    }
    return pd.DataFrame(columns, list(before)), joint


def _sensitivities(draws: np.ndarray, log_prior: Any, trace: xr.DataTree) -> Mapping[str, Any]:
    from arviz_stats import psense

    log_prior = np.asarray(log_prior)
    tree = xr.DataTree.from_dict(
        {
            "posterior": xr.Dataset(
                {"x": (("element", *DRAWS), draws.reshape(-1, *log_prior.shape))}
            ),
            "log_prior": xr.Dataset({"total": (DRAWS, log_prior)}),
            "log_likelihood": xr.Dataset({"total": (DRAWS, _log_likelihood(trace))}),
        }
    )
    with warnings.catch_warnings(action="ignore"):  # a flat prior has no tail to smooth
        return {
            f"{group}_sensitivity": psense(tree, group=group)["x"].values
            if np.ptp(np.asarray(tree[f"log_{group}"]["total"])) > 1e-9
            else 0.0
            for group in ("prior", "likelihood")
        }


def _log_likelihood(trace: xr.DataTree) -> np.ndarray:
    """The pointwise terms are computed when read, so read a few draws at a time."""
    total = np.zeros([trace["posterior"].sizes[axis] for axis in DRAWS])
    for terms in trace["log_likelihood"].data_vars.values():
        count = max(_NUMBERS_AT_ONCE * total.shape[1] // terms.size, 1)
        for start in range(0, total.shape[1], count):
            part = terms[:, start : start + count].values
            total[:, start : start + count] += part.reshape(*part.shape[:2], -1).sum(-1)
    return total
