"""Refuse a model whose simulated outcomes would depend on its observed ones.

Each piece of data is nudged in turn, to see whether the observations and the simulation both
move. Tracing again, unlike following tracers, also sees what the model does in plain NumPy.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from credo.errors import InputError
from credo.models.model import Model, derived_names, inputs_of, source_of
from credo.models.source import Source
from credo.models.survey import Survey, outline
from credo.runtime.devices import computing
from credo.runtime.precision import isolated
from credo.runtime.programs import Program
from credo.simulation.simulator import Simulator

_LINES_TRIED = 16


class _Piece(NamedTuple):
    description: str
    array: Any
    replaced_by: Callable[[Any], Source]


def refuse_feeding_observations(model: Model, found: Survey) -> None:
    if not found.observed:
        return
    observations, simulation = _observations(source_of(model)), _simulation(source_of(model), found)

    def effect(piece: _Piece, where: Any) -> tuple[set[str], bool]:
        """The observed sites that a nudge alters, and whether it alters the simulation too."""
        try:
            with np.errstate(all="ignore"):
                source = piece.replaced_by(_nudged(piece.array, where))
                now = _observations(source)
                sites = {name for name, old in observations.items() if not old.same_as(now[name])}
                other = _simulation(source, found) if sites else simulation
        except (InputError, KeyError):
            return set(), False  # an index or a size, which cannot be nudged
        return sites, not other.same_as(simulation)

    def does_both(piece: _Piece, axis: int) -> bool:
        # A matrix may hold outcomes and covariates side by side.
        count = min(np.shape(piece.array)[axis], _LINES_TRIED)
        return any(effect(piece, (slice(None),) * axis + (line,))[1] for line in range(count))

    for pieces in _pieces(model):
        feeding: dict[str, str] = {}
        innocent = set()
        for piece in pieces:
            sites, feeds = effect(piece, ...)
            if feeds and (
                np.ndim(piece.array) < 2 or (does_both(piece, 0) and does_both(piece, 1))
            ):
                feeding |= dict.fromkeys(sites, piece.description)
            else:
                innocent |= sites  # so y / exposure may be observed with exposure as a covariate
        for site in sorted(feeding.keys() - innocent):
            raise InputError(
                f"The observations of site {site!r} also feed the model's computation, through "
                f"{feeding[site]}, so the learned prior would depend on the data. Use the value "
                "that numpyro.sample returns in their place; for a series, carry it through scan."
            )


def _observations(source: Source) -> dict[str, Program]:
    program = outline(source)[1]
    return {name: program.select(_value_of(name)) for name in program.outputs["values"]}


def _simulation(source: Source, found: Survey) -> Program:
    program = Simulator(source, found).program
    return program.select(lambda outputs: [outputs["values"][name] for name in found.sites])


def _value_of(name: str) -> Callable[[Any], Any]:
    return lambda outputs: outputs["values"][name]


def _pieces(model: Model) -> tuple[list[_Piece], list[_Piece]]:
    """The arrays that a model is given or closes over, and those that its `__init__` derives."""
    source, derived = source_of(model), derived_names(model)
    given: list[_Piece] = []
    made: list[_Piece] = []
    for name, value in inputs_of(model).items():
        for array, rebuild in _arrays_in(value):
            replaced_by = functools.partial(_with_input, model, name, rebuild)
            (made if name in derived else given).append(_Piece(repr(name), array, replaced_by))

    reached: dict[int, Any] = {}
    outline(_swapping(source, lambda array: reached.setdefault(id(array), array)))
    known = {id(piece.array) for piece in (*given, *made)}
    for old in reached.values():
        if id(old) not in known and _is_numbers(old):
            given.append(
                _Piece("an array that it uses", old, functools.partial(_with_array, source, old))
            )
    return given, made


def _arrays_in(value: Any) -> Iterator[tuple[Any, Callable[[Any], Any]]]:
    if isinstance(value, pd.DataFrame | dict):
        for key in value:
            for array, rebuild in _arrays_in(value[key]):
                yield array, functools.partial(_with_item, value, key, rebuild)
    elif _is_numbers(value):
        yield value, lambda new: new


def _is_numbers(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and all(isinstance(item, int | float) for item in value)
    is_array = isinstance(value, np.ndarray | jax.Array | pd.Series | np.number | float)
    return is_array and getattr(getattr(value, "dtype", np.dtype(float)), "kind", "O") in "biuf"


def _with_item(table: Any, key: Any, rebuild: Callable[[Any], Any], new: Any) -> Any:
    table = table.copy()
    table[key] = rebuild(new)
    return table


def _with_input(model: Model, name: str, rebuild: Callable[[Any], Any], new: Any) -> Source:
    return source_of(model.with_data(**{name: rebuild(new)}))


def _with_array(source: Source, old: Any, new: Any) -> Source:
    return _swapping(source, lambda array: new if array is old else array)


def _swapping(source: Source, swap: Callable[[Any], Any]) -> Source:
    return replace(source, isolate=functools.partial(isolated, swap=swap))


def _nudged(original: Any, where: Any) -> Any:
    """Change every chosen element, and with them the mean and the spread."""
    array = np.array(original, subok=True)
    pattern = np.random.default_rng(0).uniform(0.01, 0.02, np.shape(array[where]))
    if array.dtype.kind == "f":
        array[where] = array[where] * (1 - pattern) + pattern / 7
    elif array.dtype.kind == "b":
        array[where] = ~array[where]
    else:
        array[where] += (1 + (pattern > 0.015)).astype(array.dtype)
    if isinstance(original, jax.Array):
        with computing():
            return jax.device_put(array)
    return array.tolist() if isinstance(original, list) else array[()]
