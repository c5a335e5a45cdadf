"""Run independent tasks on this machine's cores or on the user's executor."""

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, cast

from credo.errors import InputError
from credo.runtime.cores import cores
from credo.runtime.crew import Crew, repeats

_MOST_AT_ONCE = 256


class Shared[T, R]:
    """A function for many items at once. An executor's workers are each sent it only once.

    `probe` computes a few numbers by the same code. A worker must find the ones found here.
    """

    def __init__(
        self,
        function: Callable[[T], R],
        executor: Executor | None,
        probe: Callable[[], Any] | None = None,
    ) -> None:
        self._function, self._is_local = function, executor is None
        lanes = cores()
        if executor is not None:
            self._function = crew = Crew(function, probe and repeats(probe, probe()), executor)
            crew.hire()
            # Dask is shown all the work, so that a cluster can grow to meet it.
            lanes = _MOST_AT_ONCE if crew.is_on_cluster else crew.size
        self._threads = ThreadPoolExecutor(lanes)  # made as needed, and gone with this object

    def outcomes(self, items: Sequence[T]) -> list[R | Exception]:
        """Each item's result or the exception that it raised, so one failure loses no other."""
        if self._is_local and len(items) == 1:
            return [_attempt(functools.partial(self._function, items[0]))]
        futures = [self._threads.submit(self._function, item) for item in items]
        try:
            return [_attempt(future.result) for future in futures]
        finally:
            for future in futures:
                future.cancel()

    def results(self, items: Sequence[T]) -> list[R]:
        outcomes = self.outcomes(items)
        for error in (outcome for outcome in outcomes if isinstance(outcome, Exception)):
            raise error
        return cast(list[R], outcomes)


def results_of[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """On this machine's cores."""
    return Shared(function, None).results(items)


@contextmanager
def engaged(executor: Any) -> Iterator[Executor | None]:
    """The user's executor, for one call of a verb."""
    if dask := sys.modules.get("distributed"):
        executor = executor.get_executor() if isinstance(executor, dask.Client) else executor
        if isinstance(executor, dask.cfexecutor.ClientExecutor):
            from credo.runtime.cluster import Cluster

            with Cluster(executor) as cluster:
                yield cluster
            return
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {executor!r}.")
    yield executor


def _attempt[T](task: Callable[[], T]) -> T | Exception:
    try:
        return task()
    except Exception as error:
        return error
