"""Evaluate a program for many rows of arguments, in bounded memory."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from credo.runtime.programs import Code, Program, executable


class RowMap:
    """Maps over the first axis of the arguments whose entry in `axes` is 0.

    Rows go in chunks of one size, so that any number of them needs one compilation.
    """

    def __init__(self, program: Program, axes: tuple[int | None, ...], most: int = 1024) -> None:
        self.outputs, self._axes, self._chunk = program.outputs, axes, min(program.chunk, most)
        general = program.generalised()
        self._run = executable(_mapped, general.code, axes, quick=True)
        self._constants = general.on_device

    def __call__(self, *arguments: Any) -> Any:
        count = len(jax.tree.leaves(arguments[self._axes.index(0)])[0])
        results = jax.tree.map(
            lambda v: np.empty((count, *v.aval.shape), v.aval.dtype), self.outputs
        )
        for start in range(0, count, self._chunk):
            rows = np.minimum(np.arange(start, start + self._chunk), count - 1)
            chunk = (
                argument if axis is None else jax.tree.map(lambda a, rows=rows: a[rows], argument)
                for argument, axis in zip(arguments, self._axes, strict=True)
            )
            made = self._run(self._constants, *chunk)
            for whole, part in zip(jax.tree.leaves(results), jax.tree.leaves(made), strict=True):
                whole[start : start + self._chunk] = np.asarray(part)[: count - start]
        return results


def _mapped(code: Code, axes: tuple[int | None, ...]) -> Callable[..., Any]:
    return jax.vmap(code, (None, *axes))
