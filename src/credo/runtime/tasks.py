"""Run independent tasks on this machine's cores or on the user's executor."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor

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


def _attempt[T](task: Callable[[], T]) -> T | Exception:
    try:
        return task()
    except Exception as error:
        return error
