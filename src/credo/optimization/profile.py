"""Profiles of a density, and the confidence intervals that they give."""

import warnings
from collections.abc import Iterable
from concurrent.futures import Executor

import numpy as np
import pandas as pd
from scipy import special

from credo.density.compiled import surface_of
from credo.density.placing import EDGE
from credo.density.surface import Surface
from credo.errors import ConvergenceWarning, InputError
from credo.models.model import Model
from credo.optimization.ends import settled
from credo.optimization.optimize import optimize
from credo.optimization.polish import polish
from credo.optimization.profiler import Profiler
from credo.optimization.search import dispatcher_for
from credo.optimization.starts import located
from credo.optimization.walk import Walk
from credo.problems.problem import Problem
from credo.results.optimum import Optimum
from credo.results.profiles import Profiles
from credo.runtime.blas import one_blas_thread
from credo.runtime.checks import interval_level
from credo.runtime.progress import Progress
from credo.runtime.tasks import engaged
from credo.text import listing

_BETTER, _ATTEMPTS = 0.01, 3
_LEAST_DATA_SHARE = 0.2


def profile(
    model: Model | Problem,
    fit: Optimum | None = None,
    *,
    names: str | Iterable[str] | None = None,
    level: float = 0.95,
    seed: int | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
) -> Profiles:
    """Move each parameter away from its best value, with all the others optimised.

    What is profiled is what `fit` minimised: the posterior density, or the likelihood alone if it
    was found with `maximum_likelihood=True`.

    Args:
        fit: The result of `optimize` for this model. If absent, it is found first, with `seed`.
        names: Parameters, or elements such as "b[0]". By default, all that are not fixed.
        level: Of the intervals, each on its own.

    Warns:
        ConvergenceWarning: For each of the result's `doubts`.
    """
    level = interval_level(level)
    if not isinstance(fit, Optimum | None):
        raise InputError(f"profile takes a model and then the result of optimize, not {fit!r}.")
    root = float(special.ndtri((1 + level) / 2))
    surface = surface_of(model, bool(fit and fit.maximum_likelihood), False)
    wanted = None if names is None else surface.naming.chosen(names)
    fit = fit or optimize(model, seed=seed, progress=progress, executor=executor)
    with (
        engaged(executor) as executor,
        Progress(progress) as bars,
        one_blas_thread(),
        np.errstate(all="ignore"),
    ):
        point = _mode(surface, fit)
        for attempt in range(_ATTEMPTS):
            profiler = Profiler(surface, point, executor)
            elements = [e for e in wanted or profiler.movable.tolist() if e in profiler.movable]
            if not elements or wanted == []:
                raise InputError(f"names has no parameter that is free to move: {names!r}.")
            total = 2 * len(elements)
            walks = profiler.walks(
                elements,
                root,
                lambda done, total=total: bars.update("profile", "walks", done, total),  # type: ignore[misc]
            )
            is_beaten = profiler.lowest.value < profiler.value - _BETTER
            if not is_beaten or profiler.is_interrupted or attempt == _ATTEMPTS - 1:
                break
            alone = dispatcher_for(surface, None, np.inf)
            point = polish(surface, alone, profiler.lowest.point, profiler.lowest.value, 1).point
        result = _record(surface, fit, profiler, point, walks, level)
    for doubt in result.doubts:
        warnings.warn(doubt, ConvergenceWarning, stacklevel=2)
    return result


def _mode(surface: Surface, fit: Optimum) -> np.ndarray:
    if fit.starts.status.iloc[0] == "unbounded":
        raise InputError("The density is unbounded, so it has no mode to profile from.")
    if list(fit.final.columns) != surface.naming.labels:
        raise InputError(
            f"This fit is of other parameters: {listing(fit.best)}, where the model has "
            f"{listing(surface.naming.shapes)}."
        )
    point = located(surface, surface.naming.rows(fit.best), "The fit")[0]
    value = surface.function(point[None]).values[0]
    if not abs(value - fit.value) <= _BETTER + 1e-8 * abs(value):
        raise InputError(
            f"This fit has the value {fit.value:.8g}, and the model gives {value:.8g} at its best "
            "point. It was made with other data or priors; run optimize again."
        )
    return settled(surface, point, value, 1e-7)[0]


def _record(
    surface: Surface,
    fit: Optimum,
    profiler: Profiler,
    point: np.ndarray,
    walks: dict[int, list[Walk]],
    level: float,
) -> Profiles:
    labels, vector = surface.naming.labels, surface.vectors(point[None])[0]
    rows, curves, top = {}, {}, surface.log_parts(point)[0]
    for element, pair in walks.items():
        ends = [
            _end(surface, walk, element, sign) for walk, sign in zip(pair, (-1, 1), strict=True)
        ]
        ends = [np.minimum(ends[0], vector[element]), np.maximum(ends[1], vector[element])]
        share, endings = _data_share(surface, pair, top), [walk.ending for walk in pair]
        rows[labels[element]] = {
            "estimate": vector[element],
            "lower": ends[0],
            "upper": ends[1],
            "bounded_below": endings[0] == "crossed" and not share < _LEAST_DATA_SHARE,
            "bounded_above": endings[1] == "crossed" and not share < _LEAST_DATA_SHARE,
            "data_share": share,
        }
        stops = sorted([*pair[0].stops, *pair[1].stops[1:]], key=lambda stop: stop.element)
        columns = [(stop.element, stop.value - profiler.value) for stop in stops]
        curves[labels[element]] = pd.DataFrame(columns, columns=["value", "rise"])
    intervals = pd.DataFrame.from_dict(rows, orient="index")
    threshold = next(iter(walks.values()))[0].root ** 2 / 2
    doubts = _doubts(fit, profiler, intervals, threshold)
    return Profiles(
        surface.name,
        surface.observed,
        fit.maximum_likelihood,
        profiler.value,
        level,
        threshold,
        intervals,
        curves,
        doubts,
    )


def _end(surface: Surface, walk: Walk, element: int, sign: int) -> float:
    """The crossing; or the bound or infinity that the walk went to; or NaN if it was lost."""
    last = walk.stops[-1]
    if walk.crossing:
        return walk.crossing.element
    if walk.ending != "bound":
        return sign * np.inf if walk.ending == "open" else np.nan
    moved = last.point.copy()
    if np.isinf(walk.limit) and (own := np.flatnonzero(last.point == last.place)).size:
        moved[own] = np.sign(walk.limit) * EDGE
    return surface.vectors(moved[None])[0, element] if len(walk.stops) > 1 else last.element


def _data_share(surface: Surface, pair: list[Walk], top: float) -> float:
    """The likelihood's part in the rise to the ends: for normals, its share of the precision."""
    if not (pair := [walk for walk in pair if walk.crossing]):
        return np.nan
    if surface.is_likelihood:
        return 1.0
    falls = [top - surface.log_parts(walk.stops[-1].point)[0] for walk in pair]
    return float(
        np.clip(sum(falls) / sum(walk.stops[-1].value - walk.floor for walk in pair), 0, 1)
    )


def _doubts(
    fit: Optimum, profiler: Profiler, intervals: pd.DataFrame, threshold: float
) -> list[str]:
    if profiler.is_interrupted:
        return ["The profiles were interrupted. An end that was not reached is NaN."]
    doubts, lowest = [], profiler.lowest.value
    if lowest < fit.value - _BETTER:
        origin = (
            "that point" if lowest > profiler.value - _BETTER else "a point that is not the best"
        )
        doubts.append(
            f"The profiles found a better value than the fit's: {lowest:.8g}, against "
            f"{fit.value:.8g}. They are measured from {origin}. Run optimize with more starts."
        )
    if len(lost := intervals.index[intervals[["lower", "upper"]].isna().any(axis=1)]):
        doubts.append(
            f"The profile of {listing(lost)} could not be followed to its end, as where the "
            "density cannot be computed. That end is NaN."
        )
    rivals = fit.final.loc[fit.starts.value < profiler.value + threshold - _BETTER, intervals.index]
    margin = 1e-3 * (intervals.upper - intervals.lower)
    is_outside = ((rivals < intervals.lower - margin) | (rivals > intervals.upper + margin)).any()
    if is_outside.any():
        doubts.append(
            "Another mode fits about as well, and lies outside the interval of "
            f"{listing(intervals.index[is_outside])}. The intervals cover one mode alone."
        )
    return doubts
