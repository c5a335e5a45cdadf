"""Refuse indices that are out of range, which JAX would silently move to the nearest element."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import core, source_info_util

from credo.errors import InputError
from credo.runtime.devices import computing
from credo.runtime.precision import LIBRARY_FOLDERS
from credo.runtime.programs import Program

# The values of some of a program's variables, or None unless they come from data alone.
type Lookup = Callable[[Sequence[Any]], list[Any] | None]


def refuse_bad_indices(program: Program, sites: Mapping[str, Any] | None = None) -> None:
    """Check every index that comes from data alone. `sites` has each site's variables."""

    def lookup(atoms: Sequence[Any]) -> list[Any] | None:
        part = program.select(lambda _: list(atoms))
        return None if any(map(part.reads, jax.tree.leaves(part.inputs))) else part.of_data()

    for step in program.code.jaxpr.eqns:
        for fault in _faults(step, lookup):
            results = dict.fromkeys(step.outvars, True)
            reached = (
                f"In site {name!r}: "
                for name, variables in (sites or {}).items()
                if any(program.depends(variable, results) for variable in variables)
            )
            raise InputError(f"{next(reached, '')}{fault} Indices count from 0.")


def _faults(step: core.JaxprEqn, lookup: Lookup, is_scanned: bool = False) -> Iterator[str]:
    name, settings = step.primitive.name, step.params
    if (name == "scan" and not is_scanned) or (name == "jit" and _is_users(settings["jaxpr"])):
        inside = _lookup_inside(step, lookup)
        for inner in settings["jaxpr"].eqns:
            yield from _faults(inner, inside, is_scanned or name == "scan")
        return
    if name == "gather" and settings["mode"] == jax.lax.GatherScatterMode.PROMISE_IN_BOUNDS:
        axes = settings["dimension_numbers"].start_index_map
    elif name == "dynamic_slice":
        axes = range(len(step.invars) - 1)
    else:
        return
    array, *indices = step.invars
    if (values := lookup(indices)) is None:
        return
    starts = np.moveaxis(np.asarray(values[0]), -1, 0) if name == "gather" else values
    for axis, start in zip(axes, map(np.asarray, starts), strict=True):
        length = array.aval.shape[axis]  # type: ignore[attr-defined]
        if (bad := start[(start < 0) | (start >= length)]).size:
            # JAX has already added the length to an index that counts from the end.
            index = bad[0] - length if bad[0] < 0 else bad[0]
            yield (
                f"The index {index} is out of range for an axis of length {length}, at "
                f"{source_info_util.summarize(step.source_info)}."
            )


def _is_users(closed: core.ClosedJaxpr) -> bool:
    return not any(folder in closed.jaxpr.debug_info.func_src_info for folder in LIBRARY_FOLDERS)


def _lookup_inside(step: core.JaxprEqn, outside: Lookup) -> Lookup:
    """Look up variables of a scan's body or a nested jit; in a scan, for every step at once."""
    closed = step.params["jaxpr"]
    body = Program.of_jaxpr(closed, closed.out_avals, closed.in_avals)
    outer = dict(zip(body.inputs, step.invars, strict=True))
    sliced = [inner for inner in outer if inner.aval.ndim < outer[inner].aval.ndim]  # type: ignore[attr-defined]
    carried = []
    if step.primitive.name == "scan":
        results: list[Any] = step.outvars
        count = sum(a.aval.ndim == b.ndim for a, b in zip(results, closed.out_avals, strict=True))
        carried = body.inputs[: len(outer) - len(sliced)][::-1][:count]

    def lookup(atoms: Sequence[Any]) -> list[Any] | None:
        part = body.select(lambda _: list(atoms))
        read = [inner for inner, own in zip(outer, part.inputs, strict=True) if part.reads(own)]
        if any(inner in carried for inner in read):
            return None
        if (values := outside([outer[inner] for inner in read])) is None:
            return None
        given = dict(zip(read, values, strict=True))
        axes = tuple(0 if np.ndim(given[v]) > v.aval.ndim else None for v in read)

        def run(*known: Any) -> Any:
            arguments = dict(zip(read, known, strict=True))
            return part(*(arguments.get(inner, 0) for inner in outer))  # the rest are not read

        with computing():
            return (jax.vmap(run, axes) if 0 in axes else run)(*values)

    return lookup
