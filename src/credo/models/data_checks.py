"""Read and check a model's data, from the program that `survey.outline` traces."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from numpyro.distributions.constraints import is_dependent

from credo.errors import InputError
from credo.models.source import Source
from credo.runtime.devices import computing
from credo.runtime.programs import Program
from credo.text import listing

type Test = Callable[[np.ndarray], np.ndarray]

DUMMIES = 1.0, 1.0, 1.0  # the arguments of that program


def observed_value(name: str, program: Program) -> np.ndarray | None:
    part = program.select(lambda outputs: (outputs["values"][name], outputs["masks"][name]))
    value, masks = part(*DUMMIES)
    if _is_unknown(part.select(lambda outputs: outputs[0])):
        return None  # computed from parameters, so it has no value of its own
    value, hidden = np.array(value), np.array(False)
    for mask in masks:
        hidden = hidden | ~np.asarray(mask, bool)
    value, hidden = (np.array(array) for array in np.broadcast_arrays(value, hidden))
    if (gaps := np.isnan(value) & ~hidden).any():
        raise InputError(
            f"Site {name!r} is observed with {gaps.sum()} NaN, the first at index "
            f"{np.argwhere(gaps)[0].tolist()}. To leave missing outcomes out of the likelihood, "
            f"mask them: numpy.ma.masked_invalid({name})."
        )
    return np.ma.masked_array(value, hidden) if hidden.any() else value


def _is_unknown(part: Program) -> bool:
    return part.reads(part.inputs[0]) or part.reads(part.inputs[2])


def refuse_impossible(name: str, value: np.ndarray | None, program: Program) -> None:
    if value is None:
        return
    if np.ma.filled(is_outside := np.isinf(value), False).any():
        found = "infinite values"
    elif _is_unknown(
        part := program.select(lambda outputs: outputs["supports"][name])
    ) or is_dependent(support := part(*DUMMIES).unpacked()):
        return
    else:
        with computing():
            is_outside = np.logical_not(support(np.array(value)))
        is_outside &= ~np.ma.getmaskarray(value).any(tuple(range(-support.event_dim, 0)))
        found = f"values that its distribution cannot produce (its support is {support})"
    if np.ma.filled(is_outside, False).any():
        first = np.argwhere(np.ma.filled(is_outside, False))[0].tolist()
        raise InputError(f"Site {name!r} is observed with {found}, the first at index {first}.")


def refuse_missing_inputs(program: Program) -> None:
    missing = program.inputs[1]
    for name in program.outputs["inputs"] if program.reads(missing) else ():
        if program.select(lambda outputs, name=name: outputs["inputs"][name]).reads(missing):  # type: ignore[misc]
            raise InputError(
                f"Site {name!r} depends on an outcome that has masked values, so those cannot "
                "simply drop out. Sample the missing values, for instance with NumPyro's obs_mask=."
            )


def refuse_nan_inputs(source: Source, program: Program) -> None:
    # A model may impute its own NaN, so only those that reach a distribution count.
    for name in _reached(program, "inputs", np.isnan):
        raise InputError(
            f"NaN in the data{holders(source, np.isnan)} reaches site {name!r}. Drop or fill "
            "those rows. Only outcomes can be masked, with numpy.ma.masked_invalid."
        )


def refuse_infinite_means(source: Source, program: Program) -> None:
    # Infinity has its uses elsewhere, as a bound or as the logit of what cannot happen.
    for name in _reached(program, "means", lambda values: ~np.isfinite(values)):
        raise InputError(
            f"Infinite values in the data{holders(source, np.isinf)} reach the mean of site "
            f"{name!r}. Drop or replace those rows."
        )


def _reached(program: Program, group: str, is_bad: Test) -> list[str]:
    """The sites whose outputs in `group` are bad only because of bad values in the data."""
    if not any(has_any(constant, is_bad) for constant in program.constants):
        return []
    part = program.select(lambda outputs: outputs[group])
    cleaned = [np.where(is_bad(c), 1.0, c) if has_any(c, is_bad) else c for c in part.constants]
    found, without = part(*DUMMIES), replace(part, constants=tuple(cleaned))(*DUMMIES)
    is_spoilt = functools.partial(has_any, is_bad=is_bad)
    return [
        n for n in found if any(map(is_spoilt, found[n])) and not any(map(is_spoilt, without[n]))
    ]


def has_any(value: Any, is_bad: Test) -> bool:
    is_real = isinstance(value, np.ndarray | jax.Array) and value.dtype.kind == "f"
    return is_real and bool(is_bad(np.asarray(value)).any())


def holders(source: Source, is_bad: Test) -> str:
    names = [repr(name) for name, value in source.data.items() if has_any(value, is_bad)]
    return f" ({listing(names)})" if names else ""
