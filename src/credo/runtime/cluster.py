"""A Dask cluster, for the length of one call. Imported only once one is in use."""

import contextlib
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

from distributed import WorkerPlugin
from distributed.cfexecutor import ClientExecutor

from credo.runtime import parcels

_SECONDS_BETWEEN_COUNTS = 2.0


class Cluster(Executor):
    """Dask itself runs a lost worker's tasks again, and hands plugins to workers that join."""

    def __init__(self, executor: ClientExecutor) -> None:
        self._executor, self._client = executor, executor._client
        self._tokens: list[str] = []
        self._futures: weakref.WeakSet[Future[Any]] = weakref.WeakSet()
        self._counted = -_SECONDS_BETWEEN_COUNTS, 1

    @property
    def _max_workers(self) -> int:
        """Under the standard executors' name for it. Queued jobs may add workers at any time."""
        if time.monotonic() - self._counted[0] >= _SECONDS_BETWEEN_COUNTS:
            self._counted = time.monotonic(), max(sum(self._client.nthreads().values()), 1)
        return self._counted[1]

    def deliver(self, token: str, parcel: bytes) -> None:
        """Send it once to each worker, present or future."""
        self._tokens.append(token)
        self._client.register_plugin(_Delivery(token, parcel), name=token)

    def submit[T](self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        self._futures.add(future := self._executor.submit(function, *args, pure=False, **kwargs))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Leave the cluster as it was found, and running."""
        for future in list(self._futures):
            future.cancel()
        for token in self._tokens:
            with contextlib.suppress(OSError, RuntimeError):  # it may have gone already
                self._client.unregister_worker_plugin(token)


class _Delivery(WorkerPlugin):
    def __init__(self, token: str, parcel: bytes) -> None:
        self._token, self._parcel = token, parcel

    def setup(self, worker: Any) -> None:
        parcels.keep(self._token, self._parcel)

    def teardown(self, worker: Any) -> None:
        parcels.forget(self._token)
