"""Plots of a search for a mode, and of profiles."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, NullFormatter

from credo.errors import InputError
from credo.plots.layout import (
    EXPERT,
    FAINT,
    MODEL,
    MOST_PANELS,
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
from credo.results.optimum import Optimum
from credo.results.profiles import Profiles
from credo.runtime.checks import whole_number
from credo.text import number

_GAP = "value above the best"

type Ranks = int | Iterable[int] | None


def waterfall(fit: Optimum, starts: Ranks = None) -> Figure:
    """Each start's final value, best first. A level stretch is an optimum found again and again.

    `starts` is how many of the best to show, or a list of rows of `fit.starts`.
    """
    table = _starts(fit, starts)
    figure = figure_of("Waterfall", 6, 3.6)
    axes, gaps = tidy(figure.subplots()), table.value - fit.value
    axes.plot(table.index + 1, gaps, color=FAINT, linewidth=0.8)
    for label, colour, rows in _kinds(table):
        size = 5 if len(table) < 100 else 2
        axes.plot(rows + 1, gaps[rows], "o", color=colour, ms=size, label=label)
    failed = int((fit.starts.status == "failed").sum())
    axes.set_xlabel("start, best first" + (f" ({failed:,} failed)" if failed else ""), fontsize=9)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    _gap_axis(axes, gaps.to_numpy(), 1.0)
    legend(figure)
    return figure


def parallel(fit: Optimum, starts: Ranks = None, names: Names = None) -> Figure:
    """Where starts ended: a line for each, across the parameters. `starts` is as in `waterfall`.

    Each parameter's axis spans the starting and final values, logarithmically if they are wide.
    """
    table = _starts(fit, starts)
    moving = [
        name for name in fit.final if fit.initial[name].nunique() > 1 or len(fit.initial) == 1
    ]
    labels = chosen(fit.final.columns if names else moving or fit.final.columns, names)[
        :MOST_PANELS
    ]
    figure = figure_of("Parameters at the end of each start", 6.5, 1.4 + 0.34 * len(labels))
    axes, shares = figure.subplots(), {}
    for at, label in enumerate(labels):
        ends = fit.final[label][table.index]
        every = np.concatenate([fit.initial[label], ends])
        low, high = every.min(), every.max()
        scale = np.log if low > 0 and high > 100 * low else np.asarray
        shares[label] = (scale(ends) - scale(low)) / ((scale(high) - scale(low)) or 1)
        axes.axhline(at, color=FAINT, linewidth=0.5)
        top = number(high) + (" (log)" if scale is np.log else "")
        for x, text, side in ((-0.02, number(low), "right"), (1.02, top, "left")):
            axes.text(x, at, text, ha=side, va="center", fontsize=7, backgroundcolor="white")
    lines = pd.DataFrame(shares, table.index)
    for label, colour, rows in _kinds(table)[::-1]:
        points = [np.column_stack([own, range(len(labels))]) for own in lines.loc[rows].to_numpy()]
        axes.add_collection(LineCollection(points, colors=colour, linewidths=1, label=label))
        axes.plot(*np.vstack(points).T, "o", color=colour, ms=3)
    axes.set_yticks(range(len(labels)), [plain(label, 20) for label in labels], fontsize=9)
    axes.set(xticks=[], xlim=(-0.16, 1.22), ylim=(len(labels) - 0.5, -0.5), frame_on=False)
    axes.tick_params(length=0)
    legend(figure)
    return figure


def histories(fit: Optimum, starts: Ranks = None) -> Figure:
    """Each start's value as its evaluations went on. `starts` is as in `waterfall`."""
    table = _starts(fit, starts)
    figure = figure_of("Convergence", 6, 3.6)
    axes, gaps = tidy(figure.subplots()), fit.histories.loc[table.index] - fit.value
    for label, colour, rows in _kinds(table)[::-1]:
        lines = [np.column_stack([gaps.columns, own]) for own in gaps.loc[rows].to_numpy()]
        width = 1 if len(table) < 100 else 0.3
        axes.add_collection(LineCollection(lines, colors=colour, linewidths=width, label=label))
    axes.set_xlim(0, 1.02 * table.evaluations.max())
    axes.set_xlabel("evaluations", fontsize=9)
    _gap_axis(axes, gaps.to_numpy(), 1e-4)
    legend(figure)
    return figure


def profiles(result: Profiles, names: Names = None) -> Figure:
    """Each profile, with the threshold and the interval that it gives."""
    if not isinstance(result, Profiles):
        raise InputError(f"This plot takes the result of profile, not {type(result).__name__}.")
    figure, each = panels("Profiles", chosen(result.curves, names), y=_GAP)
    for label, axes in each.items():
        curve, row = result.curves[label], result.intervals.loc[label]
        is_bounded = label not in result.unbounded
        kind = ("bounded by the data", MODEL) if is_bounded else ("not bounded by the data", UNMET)
        axes.plot(curve.value, curve.rise, ".-", color=kind[1], ms=3, label=kind[0])
        level = f"{100 * result.level:g}% threshold"
        axes.axhline(result.threshold, color=EXPERT, linewidth=0.8, ls="--", label=level)
        low, high = curve.value.min(), curve.value.max()
        axes.axvspan(np.fmax(row.lower, low), np.fmin(row.upper, high), color=FAINT, alpha=0.15)
        axes.set_ylim(min(curve.rise.min(), 0) - 0.1, 1.4 * result.threshold)
        if low > 0 and high > 100 * low:
            axes.set_xscale("log")
            axes.xaxis.set_minor_formatter(NullFormatter())
    legend(figure)
    return figure


def _starts(fit: Optimum, starts: Ranks) -> pd.DataFrame:
    """The chosen starts that have a value."""
    if not isinstance(fit, Optimum):
        raise InputError(f"This plot takes the result of optimize, not {type(fit).__name__}.")
    table = fit.starts
    if isinstance(starts, Iterable):
        table = table.loc[[whole_number(row, "A start's row", 0, len(table) - 1) for row in starts]]
    elif starts is not None:
        table = table[: whole_number(starts, "starts")]
    if (table := table[table.status != "failed"]).empty:
        raise InputError("None of the chosen starts has a value to plot.")
    return table


def _kinds(table: pd.DataFrame) -> list[tuple[str, str, pd.Index]]:
    is_done = table.status == "converged"
    kinds = [
        ("reached the best", MODEL, table.index[table.reached]),
        ("another optimum", FAINT, table.index[~table.reached & is_done]),
        ("did not converge", UNMET, table.index[~table.reached & ~is_done]),
    ]
    return [kind for kind in kinds if len(kind[2])]


def _gap_axis(axes: Axes, gaps: np.ndarray, linear_below: float) -> None:
    gaps = gaps[np.isfinite(gaps)]
    axes.set_ylabel(_GAP, fontsize=9)
    if (top := gaps.max(initial=linear_below)) > 20 * linear_below:
        axes.set_yscale("symlog", linthresh=linear_below)
        axes.set_ylim(min(1.2 * gaps.min(), -0.2 * linear_below), 2 * top)
    else:
        axes.set_ylim(min(gaps.min(initial=0), 0) - 0.05 * top, 1.05 * top)
