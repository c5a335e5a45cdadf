"""A PEtab problem's simulations against its measurements."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from credo.errors import InputError
from credo.plots.layout import EXPERT, MODEL, Figure, Names, chosen, legend, panels, plain

_POINTS, _MOST_TICKS = 80, 12


def measurements(problem: Any, result: Any = None, names: Names = None) -> Figure:
    """Each observable in each condition, at a fit or at named values; or with bands, over a trace.

    Conditions that are measured at one time share a panel. `names` picks observables or conditions.
    """
    if not hasattr(problem, "measurements"):
        raise InputError(
            f"This plot takes a problem from from_petab, not {type(problem).__name__}."
        )
    simulate = problem.predict if isinstance(result, xr.DataTree) else problem.simulate
    curves, data = simulate(result, points=_POINTS), problem.measurements
    if names is not None:
        wanted = chosen(dict.fromkeys([*data.observable, *data.condition]), names)
        curves, data = (
            t[t.observable.isin(wanted) | t.condition.isin(wanted)] for t in (curves, data)
        )
    curves, data = _titled(curves), _titled(data)
    figure, each = panels("Fit against measurements", list(dict.fromkeys(data.title)))
    for title, axes in each.items():
        curve, points = curves[curves.title == title], data[data.title == title]
        (_course if curve.is_course.any() else _across_conditions)(axes, curve, points)
    legend(figure)
    return figure


def _titled(table: pd.DataFrame) -> pd.DataFrame:
    finite = table.time.where(np.isfinite(table.time))
    counts = finite.groupby([table.observable, table.condition]).transform("nunique")
    is_course = (counts > 1) & finite.notna()
    title = table.observable.where(~is_course, table.observable + ", " + table.condition)
    return table.assign(is_course=is_course, title=title)


def _course(axes: Axes, curve: pd.DataFrame, points: pd.DataFrame) -> None:
    for prefix, alpha, label in _bands(curve):
        ends = curve[f"{prefix}lower"], curve[f"{prefix}upper"]
        axes.fill_between(curve.time, *ends, color=MODEL, alpha=alpha, linewidth=0, label=label)
    axes.plot(curve.time, curve.simulation, color=MODEL, label="simulated")
    axes.plot(points.time, points.measurement, "o", color=EXPERT, ms=3.5, label="measured")
    axes.set_xlabel("time", fontsize=8)


def _across_conditions(axes: Axes, curve: pd.DataFrame, points: pd.DataFrame) -> None:
    places = {name: at for at, name in enumerate(dict.fromkeys(points.condition))}
    across = curve.condition.map(places)
    for prefix, alpha, label in _bands(curve):
        ends = curve[f"{prefix}lower"], curve[f"{prefix}upper"]
        axes.vlines(across, *ends, color=MODEL, alpha=alpha, linewidth=6, label=label)
    axes.plot(across, curve.simulation, "_", color=MODEL, ms=12, mew=1.8, label="simulated")
    axes.plot(
        points.condition.map(places),
        points.measurement,
        "o",
        color=EXPERT,
        ms=3.5,
        label="measured",
    )
    shown = list(places)[:: len(places) // _MOST_TICKS + 1]
    labels = [plain(name, 20) for name in shown]
    axes.set_xticks([places[name] for name in shown], labels, rotation=60, ha="right", fontsize=6)


def _bands(curve: pd.DataFrame) -> list[tuple[str, float, str]]:
    bands = [
        ("predictive_", 0.15, "95% of new\nmeasurements"),
        ("", 0.35, "95% for the\nsimulation"),
    ]
    return bands if "lower" in curve else []
