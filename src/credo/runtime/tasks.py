"""Run independent tasks on this machine's cores or on the user's executor."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import cast

from credo.errors import InputError


def run_tasks[T](
    tasks: Sequence[Callable[[], T]], executor: Executor | None = None
) -> list[T | Exception]:
    """Return each task's result or the exception it raised, so that one failure loses no other."""
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {executor!r}.")
    if executor is None and len(tasks) == 1:
        return [_attempt(tasks[0])]
    pool = executor or ThreadPoolExecutor(min(len(tasks), os.cpu_count() or 1))
    futures = [pool.submit(task) for task in tasks]
    try:
        return [_attempt(future.result) for future in futures]
    finally:
        for future in futures:
            future.cancel()
        if executor is None:
            pool.shutdown(wait=False)


def map_on_cores[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Share one task's array work between the cores."""
    outcomes = run_tasks([functools.partial(function, item) for item in items])
    for error in (outcome for outcome in outcomes if isinstance(outcome, Exception)):
        raise error
    return cast(list[R], outcomes)


def _attempt[T](task: Callable[[], T]) -> T | Exception:
    try:
        return task()
    except Exception as error:
        return error
