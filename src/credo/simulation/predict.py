"""Prior and posterior predictions."""

from collections.abc import Collection, Mapping
from concurrent.futures import Executor
from math import prod
from typing import Any

import numpy as np
import xarray as xr

from credo.errors import InputError
from credo.models.axes import DRAWS, Axes
from credo.models.hypers import HyperMixture
from credo.models.model import Model, source_of
from credo.models.summary import observed_sites
from credo.models.survey import learned_priors, survey
from credo.runtime.checks import one_or_many, whole_number
from credo.runtime.progress import Progress
from credo.runtime.provenance import as_arguments, versions
from credo.runtime.seeds import resolve_seed, stream
from credo.runtime.tasks import engaged
from credo.simulation.given import Given, read_draws
from credo.simulation.outputs import simulated
from credo.simulation.simulator import Simulator
from credo.text import listing

_SIZE = 4000


def predict(
    model: Model,
    draws: Any = None,
    *,
    size: int | None = None,
    redraw: str | Collection[str] = (),
    keep: str | Collection[str] = (),
    seed: int | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
) -> xr.DataTree:
    """Simulate a model's outcomes, from its priors or from given values of its parameters.

    Observed sites are simulated too, masked values included, in the shape of their observations.
    For other covariates, pass `model.with_data(x=..., y=None)`.

    Args:
        draws: The result of `sample`, for one prediction from each draw; or one point, as the
            result of `optimize` or a mapping from sites to values.
            Deterministic sites are always computed afresh.
        size: The number of predictions from the priors or from one point; 4,000 by default.
        redraw: Parameters to draw from their priors, given the rest, as for new groups.
        keep: Observed sites to hold at their data, such as imputed covariates, or a series in a
            scan that is to be forecast.
        seed, progress, executor: As in `sample`.

    Returns:
        ArviZ's groups: `prior` and `prior_predictive`, or `posterior` and `posterior_predictive`,
        and `observed_data` if there is any.
    """
    source, seed = source_of(model), resolve_seed(seed)
    count = _SIZE if size is None else whole_number(size, "size")
    found, redraw, keep = survey(source), one_or_many(redraw), one_or_many(keep)
    priors, random = learned_priors(source, found), stream(seed, "predict")
    if draws is None and keep:
        raise InputError("keep applies to predictions from draws, and none are given.")
    with engaged(executor) as executor, Progress(progress) as bars:
        how = {"executor": executor, "report": lambda n: bars.update("predict", "draws", n, count)}
        if draws is None:
            names, axes = list(found.shapes), Axes(found)
            groups = prior_groups(Simulator(source, found), names, priors, count, random, **how)
        else:
            given = read_draws(found, _point_of(draws), count, redraw, keep)
            if size is not None and given.shape != (1, size):
                raise InputError(
                    "A trace gives one prediction for each draw, so size does not apply."
                )
            one = {name: values[0] for name, values in given.values.items()}
            axes, count, simulator = (
                given.axes,
                prod(given.shape),
                Simulator(source, found, given=one),
            )
            groups = _posterior_groups(simulator, given, priors, random, **how)
    tree = xr.DataTree.from_dict(groups | axes.observed_data())
    tree.attrs.update(model=source.name, observed=observed_sites(found), seed=seed)
    settings = as_arguments(size=size, redraw=redraw, keep=keep)
    tree.attrs.update(settings=settings, versions=versions())
    return tree


def _point_of(draws: Any) -> Any:
    return draws if isinstance(draws, xr.DataTree | Mapping) else getattr(draws, "best", draws)


def prior_groups(
    simulator: Simulator,
    names: list[str],
    priors: HyperMixture,
    size: int,
    random: np.random.Generator,
    **how: Any,
) -> dict[str, xr.Dataset]:
    draws = simulated(simulator, names, priors, (1, size), random, **how)[0]
    outcomes, axes = simulator.graph.outcomes, Axes(simulator.found)
    groups = {
        "prior": {name: draws[name] for name in names if name not in outcomes},
        "prior_predictive": {name: draws[name] for name in names if name in outcomes},
    }
    return {group: axes.label(arrays) for group, arrays in groups.items() if arrays}


def _posterior_groups(
    simulator: Simulator,
    given: Given,
    priors: HyperMixture,
    random: np.random.Generator,
    **how: Any,
) -> dict[str, xr.Dataset]:
    found = simulator.found
    outcomes = simulator.graph.outcomes | given.outcomes
    if missing := [n for n in found.sites if n not in {*given.values, *outcomes, *given.redrawn}]:
        raise InputError(
            f"The draws have no values for {listing(map(repr, missing))}. Give them, or to draw "
            f"them from their priors, pass redraw={missing}."
        )
    names = list(found.shapes)
    checked = [name for name in given.values if given.is_typed_in and name not in outcomes]
    rows: dict[str, Any] = {"given": given.values, "origin": given.origin, "scored": checked}
    draws, densities = simulated(simulator, names, priors, given.shape, random, **rows, **how)
    for name in checked:
        if np.any(densities[name] == -np.inf):
            raise InputError(f"The value of {name!r} is one that its prior rules out.")
    # ArviZ's predictive checks fail on a site that has no data beside it.
    also = () if found.observed else found.deterministic
    groups = {
        "posterior": {name: draws[name] for name in names if name not in outcomes},
        "posterior_predictive": {
            name: draws[name] for name in names if name in outcomes or name in also
        },
    }
    return {
        group: given.axes.label(arrays).assign_coords(dict(zip(DRAWS, given.labels, strict=True)))
        for group, arrays in groups.items()
        if arrays
    }
