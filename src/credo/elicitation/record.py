"""The DataTree of an elicitation."""

from typing import Any

import numpy as np
import xarray as xr

from credo.elicitation.feedback import Feedback
from credo.elicitation.fit import Fit
from credo.elicitation.study import Study
from credo.judgements.statements import Limit, Mass, Quantile, Statement
from credo.models.hypers import HyperMixture
from credo.runtime.seeds import stream
from credo.simulation.predict import prior_groups

_DRAWS, _MOST_NUMBERS = 4096, 2**22


def record(
    study: Study,
    outcomes: list[Fit | Exception],
    errors: np.ndarray,
    weights: np.ndarray,
    priors: HyperMixture,
    feedback: Feedback,
    seed: int,
) -> xr.DataTree:
    fits = [outcome if isinstance(outcome, Fit) else None for outcome in outcomes]

    def stacked(field: str) -> np.ndarray:
        return _padded([None if fit is None else getattr(fit, field) for fit in fits])

    natural = study.coordinates.elements
    each, named = "replicate", {"hyperparameter": study.elements}
    losses, start_losses = stacked("losses"), stacked("start_losses")
    chosen = np.arange(start_losses.shape[1]) == stacked("chosen")[:, None]
    notes = [o.doubt or "" if isinstance(o, Fit) else f"failed: {o}" for o in outcomes]
    groups = {
        "replicates": xr.Dataset(
            {
                "value": ((each, "hyperparameter"), natural(stacked("free"))),
                "error": (each, errors),
                "weight": (each, weights),
                "doubt": (each, notes),
            },
            named,
        ),
        "starts": xr.Dataset(
            {
                "value": ((each, "start", "hyperparameter"), natural(stacked("starts"))),
                "loss": ((each, "start"), start_losses),
                "chosen": ((each, "start"), chosen),
            },
            named,
        ),
        "history": xr.Dataset(
            {
                "value": ((each, "step", "hyperparameter"), natural(stacked("path"))),
                "loss": ((each, "step"), losses.sum(-1)),
                "loss_part": ((each, "step", "judgement"), losses),
            },
            named | {"judgement": study.labels},
        ),
        "targets": _targets(study, feedback),
    }
    simulator = study.scenarios.base
    values = simulator.program.outputs["values"]
    size = int(np.clip(_MOST_NUMBERS // sum(v.aval.size for v in values.values()), 4, _DRAWS))
    groups |= prior_groups(simulator, simulator.drawable, priors, size, stream(seed, "record"))
    return xr.DataTree.from_dict(groups)


def _targets(study: Study, feedback: Feedback) -> xr.Dataset:
    """Fresh draws of each target, and each statement as a point on a distribution function."""
    labels, pooled = study.column_labels, feedback.draws.reshape(len(feedback.draws), -1)
    points = np.array([_point(claim.statement) for claim in study.claims])
    kept = np.random.default_rng(0).permutation(pooled.shape[1])[: 2 * _DRAWS]
    return xr.Dataset(
        {
            "draws": (("target", "draw"), pooled[:, kept]),
            "said_target": ("statement", [labels[claim.columns[0]] for claim in study.claims]),
            "said_value": ("statement", points[:, 0]),
            "said_probability": ("statement", points[:, 1]),
        },
        {"target": labels},
    )


def _point(statement: Statement) -> tuple[float, float]:
    if isinstance(statement, Quantile):
        return statement.said, statement.prob
    if isinstance(statement, Limit):
        return statement.said, float(statement.side > 0)
    if isinstance(statement, Mass) and statement.low == -np.inf:
        return statement.high, statement.said
    if isinstance(statement, Mass) and statement.high == np.inf:
        return statement.low, 1 - statement.said
    return np.nan, np.nan


def _padded(arrays: list[Any]) -> np.ndarray:
    """Stack arrays of different lengths, with NaN in the gaps and for None."""
    shapes = [np.shape(array) for array in arrays if array is not None]
    stack = np.full((len(arrays), *map(max, zip(*shapes, strict=True))), np.nan)
    for index, array in enumerate(arrays):
        if array is not None:
            corner: list[Any] = [index, *(slice(size) for size in np.shape(array))]
            stack[tuple(corner)] = array
    return stack
