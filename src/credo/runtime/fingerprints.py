"""Keys by which equal computations are recognised."""

from collections.abc import Hashable
from typing import Any

import jax
import numpy as np
from jax.extend import core


def describe(value: Any) -> Hashable:
    """A key that is equal for equal arrays, programs and settings."""
    if isinstance(value, core.Jaxpr | core.ClosedJaxpr):
        jaxpr = getattr(value, "jaxpr", value)
        return _describe_jaxpr(jaxpr), describe(getattr(value, "consts", ()))
    if isinstance(value, tuple | list):
        return tuple(map(describe, value))
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        return describe(jax.random.key_data(value))
    if isinstance(value, np.ndarray | jax.Array | float):
        array = np.asarray(value)
        return array.dtype, array.shape, array.tobytes()
    try:
        hash(value)
    except TypeError:
        return object()
    return value


def _describe_jaxpr(jaxpr: core.Jaxpr) -> Hashable:
    position = {variable: at for at, variable in enumerate([*jaxpr.constvars, *jaxpr.invars])}

    def operands(atoms: Any) -> Hashable:
        return tuple(
            (atom.aval, describe(atom.val)) if isinstance(atom, core.Literal) else position[atom]
            for atom in atoms
        )

    steps: list[Hashable] = [tuple(variable.aval for variable in position)]
    for step in jaxpr.eqns:
        settings = step.params
        if step.primitive.name in ("custom_jvp_call", "custom_vjp_call"):
            # Derivative rules are new closures in every trace; the function stands for them.
            settings = {"call_jaxpr": settings["call_jaxpr"]}
        steps.append((step.primitive, operands(step.invars), describe(sorted(settings.items()))))
        for variable in step.outvars:
            position[variable] = len(position)
    return tuple(steps), operands(jaxpr.outvars)
