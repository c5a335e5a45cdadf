"""Refuse indices that are out of range, which JAX would silently move to the nearest element."""

import jax
import numpy as np
from jax.extend import core, source_info_util

from credo.errors import InputError
from credo.runtime.programs import Program


def refuse_bad_indices(program: Program) -> None:
    """Check every index that comes from data alone."""
    unknowns = dict.fromkeys(jax.tree.leaves(program.inputs), True)
    for step in program.code.jaxpr.eqns:
        name, settings = step.primitive.name, step.params
        if name == "gather" and settings["mode"] == jax.lax.GatherScatterMode.PROMISE_IN_BOUNDS:
            axes = settings["dimension_numbers"].start_index_map
        elif name == "dynamic_slice":
            axes = range(len(step.invars) - 1)
        else:
            continue
        array, *indices = step.invars
        variables = [index for index in indices if isinstance(index, core.Var)]
        if any(v in unknowns or program.sources(v, unknowns) for v in variables):
            continue
        values = program.select(lambda _, chosen=indices: chosen).of_data()  # type: ignore[misc]
        starts = np.moveaxis(np.asarray(values[0]), -1, 0) if name == "gather" else values
        for axis, start in zip(axes, map(np.asarray, starts), strict=True):
            length = array.aval.shape[axis]  # type: ignore[attr-defined]
            if (bad := start[(start < 0) | (start >= length)]).size:
                # JAX has already added the length to an index that counts from the end.
                index = bad[0] - length if bad[0] < 0 else bad[0]
                raise InputError(
                    f"The index {index} is out of range for an axis of length {length}, at "
                    f"{source_info_util.summarize(step.source_info)}. Indices count from 0."
                )
