"""How a fit went."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter

from credo.errors import InputError
from credo.plots.layout import (
    EXPERT,
    FAINT,
    MODEL,
    UNMET,
    Figure,
    Names,
    chosen,
    figure_of,
    legend,
    panels,
    plain,
    tidy,
)
from credo.results.elicitation import Elicitation

_NAMED_PARTS = 8


def group(result: Elicitation, name: str) -> xr.Dataset:
    if not isinstance(result, Elicitation):
        raise InputError(f"This plot takes the result of elicit, not {type(result).__name__}.")
    return result.results[name].to_dataset()


def starts(result: Elicitation, names: Names = None) -> Figure:
    """Each start's hyperparameters against its loss: after its descent, for the default method."""
    tried = group(result, "starts")
    labels = chosen(tried.hyperparameter.values, names)
    figure, each = panels("Starts", labels, "value at the start", "loss")
    losses, is_chosen = tried.loss.values, tried.chosen.values
    for label, axes in each.items():
        values = tried.value.sel(hyperparameter=label).values
        axes.plot(values[~is_chosen], losses[~is_chosen], "o", color=FAINT, ms=4, label="tried")
        axes.plot(values[is_chosen], losses[is_chosen], "o", color=UNMET, ms=6, label="chosen")
        axes.axvline(_learned(result, label), color=MODEL, linewidth=1, label="learned")
        axes.update_datalim([(_learned(result, label), 0)])  # equal fits should look equal
        _log_scale_if_wide(axes, losses)
    legend(figure)
    return figure


def loss(result: Elicitation) -> Figure:
    """The total loss of each replicate, and each judgement's part in that of the best."""
    history = group(result, "history")
    figure = figure_of("Loss", 8.5, 3.6)
    total, parts = map(tidy, figure.subplots(1, 2))
    _replicate_lines(total, result, history.loss.values)
    own = history.loss_part.values[_best(result)]
    ranking = np.argsort(-own[np.isfinite(own).all(-1)][-1])
    for index in ranking[_NAMED_PARTS:]:
        parts.plot(own[:, index], color=FAINT, linewidth=0.5, alpha=0.5, label="others")
    for index in sorted(ranking[:_NAMED_PARTS]):
        parts.plot(
            own[:, index], linewidth=1, label=" " + plain(history.judgement.values[index], 20)
        )
    for axes, title, values in (
        (total, "total", history.loss.values),
        (parts, "by judgement", own),
    ):
        axes.set_title(title, fontsize=10)
        axes.set_xlabel("step", fontsize=9)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        _log_scale_if_wide(axes, values)
    legend(figure)
    return figure


def paths(result: Elicitation, names: Names = None) -> Figure:
    """Each hyperparameter, step by step, in each replicate."""
    history = group(result, "history")
    figure, each = panels(
        "Hyperparameter paths", chosen(history.hyperparameter.values, names), "step"
    )
    for label, axes in each.items():
        values = history.value.sel(hyperparameter=label).values
        _replicate_lines(axes, result, values)
        axes.axhline(_learned(result, label), color=UNMET, linewidth=0.8, ls="--", label="learned")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        if np.nanmin(values) > 0:
            _log_scale_if_wide(axes, values)
    legend(figure)
    return figure


def _best(result: Elicitation) -> int:
    return int(group(result, "replicates").weight.values.argmax())


def _learned(result: Elicitation, label: str) -> float:
    return result.identifiability.table.value[label]


def _replicate_lines(axes: Axes, result: Elicitation, values: np.ndarray) -> None:
    others = np.delete(values, _best(result), axis=0)
    for line in others:
        axes.plot(line, color=FAINT, linewidth=0.8, label="other replicates")
    axes.plot(values[_best(result)], color=EXPERT, label="best replicate" if len(others) else "fit")


def _log_scale_if_wide(axes: Axes, values: np.ndarray) -> None:
    positive = values[np.isfinite(values) & (values > 0)]
    if positive.size and positive.max() > 50 * positive.min():
        axes.set_yscale("log", nonpositive="mask")
        axes.yaxis.set_minor_formatter(NullFormatter())
