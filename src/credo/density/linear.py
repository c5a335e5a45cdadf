"""Shrink a normal likelihood whose mean is linear in a few numbers to its sufficient statistics.

With mean A f + b, the residual sum of squares is the squared length of R (f, -1), where R is the
triangular factor of (A, y - b). A gradient then costs the same for any number of rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.extend import core

from credo.models.source import Message
from credo.models.wrappers import unwrapped
from credo.runtime.blas import one_blas_thread
from credo.runtime.programs import Program
from credo.runtime.rows import RowMap

_FEWEST_ROWS = 100
_SPARE_NUMBERS = 2**22
_ROWS_A_FACTORING = 2**14
_LINEAR = {"add", "sub", "neg", "broadcast_in_dim", "reshape", "squeeze", "slice", "transpose"}
_LINEAR |= {"reduce_sum", "concatenate"}
_LINEAR_IN_EACH = {"mul", "dot_general"}
_LINEAR_IN_FIRST = {"div", "gather"}


def normal_parts(trace: Mapping[str, Message]) -> dict[str, tuple[jax.Array, jax.Array]]:
    """The residuals and the scale of each long normal outcome that has one scale."""
    parts = {}
    for name, site in trace.items():
        if site["type"] != "sample" or not site["is_observed"] or site["scale"] is not None:
            continue
        family = unwrapped(site["fn"], keep_masks=True)
        shape = jnp.broadcast_shapes(jnp.shape(site["value"]), site["fn"].shape())
        is_long = np.prod(shape) >= _FEWEST_ROWS
        if type(family) is dist.Normal and jnp.size(family.scale) == 1 and is_long:
            residuals = jnp.broadcast_to(jnp.asarray(site["value"], float) - family.loc, shape)
            parts[name] = residuals.ravel(), jnp.asarray(family.scale, float).reshape(())
    return parts


@dataclass(frozen=True, eq=False)
class Sufficient:
    """The variables f that the residuals are linear in, and the factor R."""

    features: list[core.Var]
    factor: np.ndarray
    rows: int

    @classmethod
    def find(cls, program: Program, residuals: core.Var) -> "Sufficient | None":
        """None unless the residuals are linear in so few numbers that this saves work."""
        rows, features = residuals.aval.size, _features(program, residuals)  # type: ignore[attr-defined]
        count = sum(feature.aval.size for feature in features)  # type: ignore[attr-defined]
        if not 0 < count <= rows / 4:
            return None
        linear = program.between(features, residuals)
        data = sum(np.size(constant) for constant in linear.constants)
        if count**2 > data or rows * count > max(2 * data, _SPARE_NUMBERS):
            return None
        edges = np.cumsum([feature.aval.size for feature in features])[:-1]  # type: ignore[attr-defined]

        def column(vector: jax.Array) -> jax.Array:
            pieces = zip(jnp.split(vector[:-1], edges), features, strict=True)
            along = [piece.reshape(feature.aval.shape) for piece, feature in pieces]  # type: ignore[attr-defined]
            offset, slope = jax.jvp(linear, jax.tree.map(jnp.zeros_like, along), along)
            return slope + vector[-1] * offset

        columns = RowMap(Program.trace(column, np.zeros(count + 1)), (0,), 8)(np.eye(count + 1))
        if not np.isfinite(columns).all():
            return None
        factor = np.zeros((0, count + 1))
        with one_blas_thread():
            for start in range(0, rows, _ROWS_A_FACTORING):
                block = columns[:, start : start + _ROWS_A_FACTORING].T
                factor = np.linalg.qr(np.vstack([factor, block]), mode="r")
        return cls(features, factor, rows)

    def log_likelihood(self, features: list[Any], scale: jax.Array) -> jax.Array:
        vector = jnp.concatenate([*map(jnp.ravel, features), jnp.ones(1)])
        residuals = (self.factor * vector).sum(1) / scale
        return -(residuals**2).sum() / 2 - self.rows * (jnp.log(scale) + np.log(2 * np.pi) / 2)


def _features(program: Program, residuals: core.Var) -> list[core.Var]:
    """Go back from the residuals through linear steps, for as long as arrays are large."""
    varying = set(jax.tree.leaves(program.inputs))
    makers: dict[Any, Any] = {}
    for step in program.code.jaxpr.eqns:
        reads = [isinstance(atom, core.Var) and atom in varying for atom in step.invars]
        if any(reads):
            varying.update(step.outvars)
            makers[step.outvars[0]] = step, reads
    found: dict[core.Var, None] = {}
    seen, pending = set(), [residuals] if residuals in varying else []
    while pending:
        if (variable := pending.pop()) in seen:
            continue
        seen.add(variable)
        is_large = variable.aval.size > residuals.aval.size / 4  # type: ignore[attr-defined]
        if variable in makers and is_large and _is_linear(*makers[variable]):
            step, reads = makers[variable]
            pending += [atom for atom, varies in zip(step.invars, reads, strict=True) if varies]
        else:
            found[variable] = None
    return list(found)


def _is_linear(step: core.JaxprEqn, reads: list[bool]) -> bool:
    name = step.primitive.name
    if name == "convert_element_type":
        return step.invars[0].aval.dtype == step.params["new_dtype"]  # type: ignore[attr-defined]
    if name in _LINEAR_IN_EACH:
        return sum(reads) == 1
    return name in _LINEAR or (name in _LINEAR_IN_FIRST and not any(reads[1:]))
