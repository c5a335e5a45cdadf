"""Ask about a few rows of a large data set without simulating all the others.

The data is cut down to the rows asked about. That is only right if no row depends on another, so
the cut model is first checked against the whole one.
"""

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
from credo.simulation.noise import NOISE_WIDTH
from credo.simulation.simulator import Simulator

_FEW_ROWS = 32


def on_fewer_rows(model: Model, found: Survey, judgements: list[Judgement]) -> list[Judgement]:
    """Return equivalent judgements, which use `at` where that saves work."""
    shapes = {name: site.shape for name, site in found.sites.items()} | found.deterministic
    elements = {
        index: parts
        for index, judgement in enumerate(judgements)
        if judgement.at is None and all(parts := [_element(t, shapes) for t in judgement.targets])
    }
    asked: list[Any] = [part for parts in elements.values() for part in parts]
    lengths = {shapes[site][0] for site, _ in asked}
    if len(lengths) != 1:
        return judgements
    length, derived = lengths.pop(), derived_names(model)
    rows = sorted({0, 1, *(index[0] % length for _, index in asked)})
    at = {
        name: value.iloc[rows]
        if isinstance(value, pd.Series | pd.DataFrame)
        else value[np.array(rows)]
        for name, value in inputs_of(model).items()
        if getattr(value, "shape", ())[:1] == (length,) and name not in derived
    }

    def moved(judgement: Judgement, parts: list[Any]) -> Judgement:
        names = [f"{site}{[rows.index(index[0] % length), *index[1:]]}" for site, index in parts]
        fields: dict[str, Any] = dict(zip(("target", "other"), names, strict=False))
        return replace(judgement, at=at, name=judgement.label, **fields)

    try:
        if (
            at
            and len(rows) < length / 2
            and _agree(model, found, at, rows, sorted({s for s, _ in asked}))
        ):
            return [moved(j, elements[i]) if i in elements else j for i, j in enumerate(judgements)]
    except InputError:
        pass  # the model needs all of its rows, or has a fault that the whole run will name
    return judgements


def _element(target: Target, shapes: dict[str, tuple[int, ...]]) -> Any:
    site, index = parse(target, shapes) if isinstance(target, str) else ("", ())
    length = shapes[site][0] if index and shapes.get(site) else 0
    return (site, index) if length > _FEW_ROWS and -length <= index[0] < length else None


def _agree(
    model: Model, found: Survey, at: dict[str, Any], rows: list[int], sites: list[str]
) -> bool:
    """Whether, given the same parameters, the rows have the same distributions in both."""
    whole, cut = (Simulator(source_of(m), found) for m in (model, model.with_data(**at)))
    sampled = [name for name in sites if name in found.sites]
    if any(found.sites[name].couples_rows for name in sampled):
        return False
    shapes = [simulator.program.outputs["values"] for simulator in (whole, cut)]
    if any(
        shapes[1][name].aval.shape != (len(rows), *shapes[0][name].aval.shape[1:]) for name in sites
    ):
        return False

    def pick(outputs: Any) -> Any:
        return [
            outputs["distributions"][n].leaves if n in sampled else outputs["values"][n]
            for n in sites
        ]

    runs = [simulator.program.select(pick).compiled() for simulator in (whole, cut)]
    random = np.random.default_rng(0)
    for _ in range(3):
        hypers = {
            name: _inside(hyper.lower, hyper.upper, random) for name, hyper in found.hypers.items()
        }
        noise = (
            random.uniform(0.1, 0.9, NOISE_WIDTH),
            random.integers(2**32, size=2, dtype=np.uint32),
        )
        for full, part in zip(*(jax.tree.leaves(run(hypers, *noise)) for run in runs), strict=True):
            full, part = np.asarray(full), np.asarray(part)
            full = full if full.shape == part.shape else full[rows]
            if not (np.isfinite(full).all() and np.allclose(full, part, rtol=1e-11, atol=0)):
                return False
    return True


def _inside(lower: np.ndarray, upper: np.ndarray, random: np.random.Generator) -> np.ndarray:
    low = np.where(np.isfinite(lower), lower, np.minimum(upper - 1, 0))
    return low + random.uniform(0.1, 0.9, low.shape) * np.minimum(upper - low, 1)
