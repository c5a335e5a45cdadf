"""Take long data a block of rows at a time, so that each row comes from memory only once.

Left to XLA, a gradient makes several passes over all rows, and then waits on memory.
"""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.extend import core

from credo.runtime.steps import Values, variables

_FEWEST_ROWS, _FEWEST_NUMBERS = 2**14, 2**20
_NUMBERS_A_BLOCK, _SHORTEST, _LONGEST = 2**16, 64, 2048
# Special functions are left out: they wait on arithmetic, which XLA shares between the cores.
_ROW_BY_ROW = {
    *("add", "add_any", "sub", "mul", "div", "neg", "abs", "sign", "max", "min", "clamp", "floor"),
    *("square", "integer_pow", "pow", "sqrt", "rsqrt", "exp", "expm1", "log", "log1p", "logistic"),
    *("tanh", "eq", "ne", "lt", "le", "gt", "ge", "and", "or", "xor", "not", "is_finite"),
    *("select_n", "stop_gradient", "convert_element_type", "broadcast_in_dim", "squeeze"),
    *("one_minus_square", "transpose", "dot_general", "reduce_sum"),
}
_SIZES = {"broadcast_in_dim": "shape", "reshape": "new_sizes", "slice": "limit_indices"}


@dataclass(frozen=True, eq=False)
class Blocks:
    """Steps in three parts. Those `within` treat each of the `rows` alone, or add them up."""

    rows: int
    before: list[core.JaxprEqn]
    within: list[core.JaxprEqn]
    after: list[core.JaxprEqn]

    @classmethod
    def find(cls, steps: list[core.JaxprEqn], outputs: Sequence[Any]) -> "Blocks | None":
        """None unless the data are long, and one pass over them is enough."""
        lengths = Counter(
            n for s in steps for v in s.outvars for n in _shape(v) if n >= _FEWEST_ROWS
        )
        if not lengths or any(step.effects for step in steps):
            return None
        rows = lengths.most_common(1)[0][0]
        found = cls(rows, [], [], [])
        rowwise, late = set[Any](), set[Any]()
        for step in steps:
            inputs = variables(step.invars)
            if not _is_row_by_row(step, rows):
                if not rowwise.isdisjoint(inputs):
                    return None
                is_late = not late.isdisjoint(inputs)
                (found.after if is_late else found.before).append(step)
                late.update(step.outvars if is_late else ())
                continue
            if not late.isdisjoint(inputs):
                return None
            found.within.append(step)
            (rowwise if rows in _shape(step.outvars[0]) else late).update(step.outvars)
        is_long = sum(source.aval.size for source in found.sources) >= _FEWEST_NUMBERS
        return found if is_long and rowwise.isdisjoint(variables(outputs)) else None

    @functools.cached_property
    def sources(self) -> list[Any]:
        """The arrays with rows that come from outside."""
        made = {step.outvars[0] for step in self.within}
        inputs = dict.fromkeys(v for step in self.within for v in variables(step.invars))
        return [v for v in inputs if self.rows in _shape(v) and v not in made]

    @functools.cached_property
    def sums(self) -> list[Any]:
        """The steps that add rows up, which alone have results for the steps `after`."""
        return [step for step in self.within if self.rows not in _shape(step.outvars[0])]

    def run(self, values: Values, run_step: Callable[[core.JaxprEqn, Values], None]) -> None:
        for step in self.before:
            run_step(step, values)

        def add_block(start: Any, length: int, totals: list[Any]) -> list[Any]:
            own = values | {
                v: lax.dynamic_slice_in_dim(
                    values[v],
                    start,
                    length,
                    _shape(v).index(self.rows),
                    allow_negative_indices=False,
                )
                for v in self.sources
            }
            so_far = {step.outvars[0]: total for step, total in zip(self.sums, totals, strict=True)}
            for step in self.within:
                result = step.outvars[0]
                if setting := _SIZES.get(step.primitive.name):
                    sizes = tuple(length if n == self.rows else n for n in step.params[setting])
                    step = step.replace(params=step.params | {setting: sizes})
                elif step.primitive.name == "scatter-add":
                    own[result] = so_far.pop(result)
                    step = step.replace(invars=[result, *step.invars[1:]])
                run_step(step, own)
                if result in so_far:
                    own[result] += so_far[result]
            return [own[step.outvars[0]] for step in self.sums]

        totals = [
            values[step.invars[0]]
            if step.primitive.name == "scatter-add"
            else jnp.zeros(_shape(step.outvars[0]), step.outvars[0].aval.dtype)
            for step in self.sums
        ]
        length = self._length
        count, left = divmod(self.rows, length)
        totals = lax.fori_loop(
            0, count, lambda at, own: add_block(at * length, length, own), totals
        )
        totals = add_block(count * length, left, totals) if left else totals
        values.update(zip((step.outvars[0] for step in self.sums), totals, strict=True))
        for step in self.after:
            run_step(step, values)

    @property
    def _length(self) -> int:
        width = sum(source.aval.size for source in self.sources) // self.rows
        fitting = max(_NUMBERS_A_BLOCK // width, _SHORTEST)
        return min(2 ** (fitting.bit_length() - 1), _LONGEST)


def _is_row_by_row(step: core.JaxprEqn, rows: int) -> bool:
    """An axis is of rows if it has their length. A step that could mean another is left whole."""
    name = step.primitive.name
    counts = [_shape(atom).count(rows) for atom in (*step.invars, *step.outvars)]
    if max(counts) != 1:
        return False
    if name == "gather":
        return counts == [0, 1, 1]
    if name == "scatter-add":
        return counts == [0, 1, 1, 0] and isinstance(step.invars[0], core.Var)
    if name in ("reshape", "slice") and counts == [1, 1]:
        shapes = _shape(step.invars[0]), _shape(step.outvars[0])
        old, new = (shape[: shape.index(rows)] for shape in shapes)
        if name == "slice":
            return len(old) == len(new)
        return prod(old) == prod(new) and step.params["dimensions"] is None
    return name in _ROW_BY_ROW


def _shape(atom: Any) -> tuple[int, ...]:
    return getattr(atom.aval, "shape", ())
