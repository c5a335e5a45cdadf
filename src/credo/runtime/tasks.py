"""Run independent tasks on this machine's cores or on the user's executor."""

import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import cast

from threadpoolctl import ThreadpoolController

from credo.errors import InputError

_BLAS_LOCK = threading.RLock()


def run_tasks[T](
    tasks: Sequence[Callable[[], T]], executor: Executor | None = None
) -> list[T | Exception]:
    """Return each task's result or the exception it raised, so that one failure loses no other."""
    if executor is None and len(tasks) == 1:
        return [_attempt(tasks[0])]
    with workers(executor, len(tasks)) as pool:
        futures = [pool.submit(task) for task in tasks]
        try:
            return [_attempt(future.result) for future in futures]
        finally:
            for future in futures:
                future.cancel()


def results_of[T, R](
    function: Callable[[T], R], items: Sequence[T], executor: Executor | None = None
) -> list[R]:
    """Share work that is wanted whole between the cores, or the executor's workers."""
    outcomes = run_tasks([functools.partial(function, item) for item in items], executor)
    for error in (outcome for outcome in outcomes if isinstance(outcome, Exception)):
        raise error
    return cast(list[R], outcomes)


@contextmanager
def workers(executor: Executor | None, tasks: int) -> Iterator[Executor]:
    """The user's executor, or else threads, which are not waited for at the end."""
    pool = checked_executor(executor) or ThreadPoolExecutor(min(tasks, os.cpu_count() or 1))
    try:
        yield pool
    finally:
        if executor is None:
            pool.shutdown(wait=False)


def checked_executor(executor: Executor | None) -> Executor | None:
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {executor!r}.")
    return executor


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Make NumPy's linear algebra give the same bits on any number of cores."""
    with _BLAS_LOCK, _thread_pools().limit(limits=1, user_api="blas"):
        yield


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _attempt[T](task: Callable[[], T]) -> T | Exception:
    try:
        return task()
    except Exception as error:
        return error
