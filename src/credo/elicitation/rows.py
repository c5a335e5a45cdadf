"""Whether a row of the data means the same on its own as among the others.

Where it does, questions about a few rows of a large data set need not simulate the rest. Where it
does not, a question asked at one row would be answered wrongly.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import jax
import numpy as np
import pandas as pd

from credo.errors import InputError
from credo.judgements.base import Judgement
from credo.judgements.targets import Target, parse
from credo.models.model import Model, derived_names, inputs_of, source_of
from credo.models.survey import Survey
from credo.runtime.keys import key_words
from credo.simulation.noise import NOISE_WIDTH
from credo.simulation.simulator import Simulator
from credo.text import listing

_FEW_ROWS = 32


def on_fewer_rows(model: Model, found: Survey, judgements: list[Judgement]) -> list[Judgement]:
    """Return equivalent judgements, which use `at` where that saves work."""
    shapes = found.shapes
    elements = {
        index: parts
        for index, judgement in enumerate(judgements)
        if judgement.at is None and all(parts := [_element(t, shapes) for t in judgement.targets])
    }
    asked: list[Any] = [part for parts in elements.values() for part in parts]
    lengths = {shapes[site][0] for site, _ in asked}
    if len(lengths) != 1:
        return judgements
    length = lengths.pop()
    rows = sorted({0, 1, *(index[0] % length for _, index in asked)})
    at = _cut(model, length, rows)

    def moved(judgement: Judgement, parts: list[Any]) -> Judgement:
        names = [f"{site}{[rows.index(index[0] % length), *index[1:]]}" for site, index in parts]
        fields: dict[str, Any] = dict(zip(("target", "other"), names, strict=False))
        return replace(judgement, at=at, name=judgement.label, **fields)

    sites = {site for site, _ in asked}
    try:
        if at and len(rows) < length / 2 and _agree(model, found, length, [rows], sites, 1e-11):
            return [moved(j, elements[i]) if i in elements else j for i, j in enumerate(judgements)]
    except InputError:
        pass  # data that `at` does not take
    return judgements


def refuse_rows_that_depend(
    model: Model, found: Survey, at: Mapping[str, Any], sites: Collection[str]
) -> None:
    """Catch centring, scaling or recoding inside the model, before it is asked at one row."""
    before, after = inputs_of(model), inputs_of(model.with_data(**at))
    shrunk = [name for name in at if _length(before.get(name)) > 1 == _length(after.get(name))]
    if not shrunk:
        return
    length = _length(before[shrunk[0]])
    sites = [name for name in sites if found.shapes.get(name, ())[:1] == (length,)]
    if sites and _agree(model, found, length, [[0], [length - 1]], sites, 1e-3) is False:
        raise InputError(
            f"one row of {listing(map(repr, shrunk))} means something else to the model on its own "
            "than among the others. Centre, scale and recode data outside the model; or, if rows "
            "depend on each other, ask about an element such as 'y[2]'."
        )


def longer_data(model: Model, at: Mapping[str, Any], length: int) -> list[str]:
    """The data that `at` leaves with `length` rows."""
    return [name for name in _cut(model, length, [0]) if name not in at]


def _length(value: Any) -> int:
    return (*getattr(value, "shape", ()), 0)[0]


def _cut(model: Model, length: int, rows: list[int]) -> dict[str, Any]:
    derived = derived_names(model)
    return {
        name: value.iloc[rows]
        if isinstance(value, pd.Series | pd.DataFrame)
        else value[np.array(rows)]
        for name, value in inputs_of(model).items()
        if _length(value) == length and name not in derived
    }


def _element(target: Target, shapes: dict[str, tuple[int, ...]]) -> Any:
    site, index = parse(target, shapes) if isinstance(target, str) else ("", ())
    length = shapes[site][0] if index and shapes.get(site) else 0
    return (site, index) if length > _FEW_ROWS and -length <= index[0] < length else None


def _agree(
    model: Model,
    found: Survey,
    length: int,
    cuts: list[list[int]],
    sites: Collection[str],
    rtol: float,
) -> bool | None:
    """Whether the rows of each cut keep their distributions, given the same parameters.

    None if that cannot be told, as when the rows have random effects of their own.
    """
    sampled = found.sites.keys() & sites

    def pick(outputs: Any) -> Any:
        values, distributions = outputs["values"], outputs["distributions"]
        return [distributions[n].leaves if n in sampled else values[n] for n in sorted(sites)]

    try:
        whole = Simulator(source_of(model), found)
        parts = [
            Simulator(source_of(model.with_data(**_cut(model, length, r))), found) for r in cuts
        ]
    except InputError:
        return None
    before, after = (simulator.program.outputs["values"] for simulator in (whole, parts[0]))
    parents = whole.graph.ancestors(pick(whole.program.outputs)).sites
    if (
        any(found.sites[name].couples_rows for name in sampled)
        or any(
            name not in after or after[name].aval.shape != before[name].aval.shape
            for name in parents
        )
        or any(name not in after or after[name].aval.shape[:1] != (len(cuts[0]),) for name in sites)
    ):
        return None

    run, *runs = (simulator.program.select(pick).compiled() for simulator in (whole, *parts))
    random, verdict = np.random.default_rng(0), None
    # The smaller values keep large covariates from overflowing or saturating.
    for size in (1.0, 1e-3, 1e-7):
        hypers = {
            name: hyper.inside(size, random.uniform(0.1, 0.9, hyper.box[0].shape))
            for name, hyper in found.hypers.items()
        }
        noise = random.uniform(0.1, 0.9, NOISE_WIDTH), key_words(random)
        fulls = jax.device_get(jax.tree.leaves(run(hypers, *noise)))
        if not all(np.isfinite(full).all() for full in fulls):
            continue
        for rows, part in zip(cuts, runs, strict=True):
            for full, own in zip(fulls, jax.tree.leaves(part(hypers, *noise)), strict=True):
                full = full[rows] if full.shape != own.shape and _length(full) == length else full
                if full.shape != own.shape:
                    return None
                if not np.allclose(full, own, rtol=rtol, atol=0):
                    return False
        verdict = True
    return verdict
