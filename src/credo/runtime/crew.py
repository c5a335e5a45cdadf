"""Call a function of the user's in other processes, which are sent it once.

Workers are started afresh, never forked: a fork of a process that has run JAX can hang.
"""

import functools
import pickle
import signal
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

import cloudpickle
import loky
import numpy as np

from credo.errors import InputError
from credo.runtime import parcels
from credo.runtime.cores import cores

# With this set, `import credo` loads JAX and the rest only when a public name is first used.
LAZY_IMPORT = "CREDO_LAZY_IMPORT"
_THREADS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"
_ENVIRONMENT = dict.fromkeys((LAZY_IMPORT, *_THREADS), "1")
_IDLE_SECONDS, _UNKNOWN_SIZE = 60, 64


class Crew[R]:
    """Workers that call `function`: the user's executor, or else a process for each core.

    The other arguments are those of `parcels.Contents`.

    Attributes:
        obstacle: Why this machine's other cores cannot be used, if they cannot.
    """

    def __init__(
        self,
        function: Callable[..., R],
        is_intact: Callable[[], bool] | None,
        executor: Executor | None = None,
        *,
        is_exclusive: bool = False,
    ) -> None:
        self._contents: parcels.Contents = parcels.Contents(function, is_intact, is_exclusive)
        self._executor: Any = executor
        self._token = f"credo-{uuid.uuid4().hex}"
        self.is_on_cluster = hasattr(executor, "deliver")
        self.is_ready, self.obstacle = False, ""

    @property
    def size(self) -> int:
        return getattr(self._executor, "_max_workers", _UNKNOWN_SIZE) if self._executor else cores()

    def hire(self) -> None:
        """Get ready. This machine's processes start in the background, unless it is a worker."""
        if self.is_on_cluster:
            self._executor.deliver(self._token, self._parcel)
        if self._executor:
            self.is_ready = True
        elif self.size > 1 and not parcels.is_serving():
            background = ThreadPoolExecutor(1)
            background.submit(self._prepare)
            background.shutdown(wait=False)

    def __call__(self, *arguments: Any) -> R:
        """Call the function on a worker, and wait for it."""
        if isinstance(self._executor, ThreadPoolExecutor):
            return self._run(self._contents.function, *arguments)
        rest = _pickled(arguments), bool(self._executor)
        try:
            return pickle.loads(self._run(parcels.call, self._token, None, *rest))
        except parcels.NotReceivedError:
            return pickle.loads(self._run(parcels.call, self._token, self._parcel, *rest))

    def _run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self._executor:
            return self._executor.submit(function, *arguments).result()
        return _processes.run(function, *arguments)

    @functools.cached_property
    def _parcel(self) -> bytes:
        return _pickled(tuple(self._contents))

    def _prepare(self) -> None:
        try:
            self._run(parcels.receive, self._token, self._parcel)
            self.is_ready = True
        except Exception as error:
            self.obstacle = str(error if isinstance(error, InputError) else parcels.unusable(error))


def _pickled(value: Any) -> bytes:
    try:
        return cloudpickle.dumps(value)
    except Exception as error:
        raise parcels.unusable(error) from error


def repeats(probe: Callable[[], Any], found: Any) -> Callable[[], bool]:
    """An `is_intact` for a worker, whose `probe` must give the numbers that were found here."""
    return lambda: np.allclose(probe(), found, 1e-9, 0, equal_nan=True)


class _Processes:
    """This machine's workers. They serve every call, and leave when idle."""

    def __init__(self) -> None:
        self._pool: Executor | None = None
        self._lock = threading.Lock()

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._lock:
            pool = self._pool = self._pool or loky.ProcessPoolExecutor(
                cores(),
                timeout=_IDLE_SECONDS,
                initializer=_leave_interrupts_to_the_parent,
                env=_ENVIRONMENT,
            )
        try:
            return pool.submit(function, *arguments).result()
        except loky.BrokenProcessPool:
            with self._lock:
                self._pool = None if self._pool is pool else self._pool
            raise


_processes = _Processes()


def _leave_interrupts_to_the_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
