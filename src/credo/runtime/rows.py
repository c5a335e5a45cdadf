"""Evaluate a program for many rows of arguments, in bounded memory."""

import functools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from credo.runtime.cores import cores
from credo.runtime.devices import placed
from credo.runtime.programs import Code, Program, executable
from credo.runtime.rewriting import for_loop, value_and_gradient
from credo.runtime.slopes import Slopes

_NUMBERS_A_CALL, _MOST_NUMBERS_A_CALL, _ROWS_WORTH_A_CALL, _MOST_ROWS = 2**14, 2**17, 10, 512
_EVALUATIONS_A_SEARCH, _NUMBERS_A_BATCH, _ROWS_A_BATCH = 2**12, 2**29, 32
_WORTH_A_THREAD = 5e-4  # seconds


class RowMap:
    """Maps over the first axis of the arguments whose entry in `axes` is 0.

    Rows go in chunks of one size, so that any number of them needs one compilation.
    """

    def __init__(self, program: Program, axes: tuple[int | None, ...], most: int = 1024) -> None:
        self.outputs, self._axes, self._chunk = program.outputs, axes, min(program.chunk, most)
        self._program = program.generalised()

    def __call__(self, *arguments: Any) -> Any:
        count = len(jax.tree.leaves(arguments[self._axes.index(0)])[0])
        device = self._program.device_for(count)
        run = executable(_mapped, self._program.code, self._axes, quick=True, device=device)
        results = jax.tree.map(
            lambda v: np.empty((count, *v.aval.shape), v.aval.dtype), self.outputs
        )
        for start in range(0, count, self._chunk):
            rows = np.minimum(np.arange(start, start + self._chunk), count - 1)
            chunk = (
                argument if axis is None else jax.tree.map(lambda a, rows=rows: a[rows], argument)
                for argument, axis in zip(arguments, self._axes, strict=True)
            )
            made = run(self._program.on(device), *chunk)
            for whole, part in zip(jax.tree.leaves(results), jax.tree.leaves(made), strict=True):
                whole[start : start + self._chunk] = np.asarray(part)[: count - start]
        return results


def _mapped(code: Code, axes: tuple[int | None, ...]) -> Callable[..., Any]:
    return jax.vmap(code, (None, *axes))


class RowSlopes:
    """The value and gradient of a generalised program, for each row of its first argument.

    A compiled loop takes the rows in turn, so any number of them costs only what it must, and no
    row's bits depend on its place. Many or slow rows are shared between the cores. On a GPU, they
    go in batches of one size.
    """

    def __init__(self, program: Program, *rest: Any) -> None:
        self._device = device = program.device_for(_EVALUATIONS_A_SEARCH)
        build = _batched if device else _looped
        self._run = executable(build, program.code, quick=True, device=device)
        self._constants, self._rest = program.on(device), placed(rest, device)
        self._most = (
            min(max(_NUMBERS_A_BATCH // program.size, 1), _ROWS_A_BATCH) if device else _MOST_ROWS
        )
        self._seconds_a_row = 0.0

    def __call__(self, rows: np.ndarray) -> Slopes:
        table = np.empty((len(rows), 1 + rows.shape[1]))
        worthwhile = 1 if self._device else int(self._seconds_a_row * len(rows) / _WORTH_A_THREAD)
        lanes = max(min(cores(), len(rows), worthwhile), 1)
        mine, *others = (slice(lane, None, lanes) for lane in range(lanes))
        helpers = [_threads().submit(self._fill, rows[own], table[own]) for own in others]
        began = time.perf_counter()
        self._fill(rows[mine], table[mine])
        self._seconds_a_row = (time.perf_counter() - began) / max(len(rows[mine]), 1)
        for helper in helpers:
            helper.result()
        return Slopes(table[:, 0], table[:, 1:], {})

    def _fill(self, rows: np.ndarray, table: np.ndarray) -> None:
        size = rows.shape[1]
        fewest = min(max(_MOST_NUMBERS_A_CALL // size, 1), _ROWS_WORTH_A_CALL)
        chunk = min(max(_NUMBERS_A_CALL // size, fewest), self._most)
        for start in range(0, len(rows), chunk):
            part, padded = rows[start : start + chunk], np.zeros((chunk, size))
            padded[: len(part)] = part
            made = self._run(self._constants, padded, len(part), *self._rest)
            table[start : start + chunk] = np.asarray(made)[: len(part)]


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores())


def _batched(code: Code) -> Callable[..., Any]:
    def run(constants: Any, rows: jax.Array, _: jax.Array, *rest: Any) -> jax.Array:
        return jnp.column_stack(
            jax.vmap(value_and_gradient(lambda x: code(constants, x, *rest)))(rows)
        )

    return run


def _looped(code: Code) -> Callable[..., Any]:
    def run(constants: Any, rows: jax.Array, count: jax.Array, *rest: Any) -> jax.Array:
        def row(at: Any) -> jax.Array:
            return jax.lax.dynamic_index_in_dim(rows, at, 0, False, allow_negative_indices=False)

        evaluate = for_loop(value_and_gradient(lambda x: code(constants, x, *rest)), row(0))

        def fill(at: jax.Array, table: jax.Array) -> jax.Array:
            value, gradient = evaluate(row(at))
            both = jax.lax.concatenate([jnp.reshape(value, 1), gradient], 0)
            return jax.lax.dynamic_update_index_in_dim(
                table, both, at, 0, allow_negative_indices=False
            )

        return jax.lax.fori_loop(0, count, fill, jnp.zeros((len(rows), rows.shape[1] + 1)))

    return run
