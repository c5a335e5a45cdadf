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
from credo.runtime.slopes import Sloped

# With this set, `import credo` loads JAX and the rest only when a public name is first used.
LAZY_IMPORT = "CREDO_LAZY_IMPORT"
_THREADS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"
_ENVIRONMENT = dict.fromkeys((LAZY_IMPORT, *_THREADS), "1")
_IDLE_SECONDS, _MOST_REMEMBERED = 60, 4
_received: dict[str, Callable[..., Any]] = {}


class Crew[R]:
    """Workers that call `function`: the user's executor, or else a process for each core.

    Args:
        is_intact: Is run on each worker, to say whether the copy there acts as the original does.
            It may not, as when a module's data were changed after it was imported.

    Attributes:
        obstacle: Why this machine's other cores cannot be used, if they cannot.
    """

    def __init__(
        self,
        function: Callable[..., R],
        is_intact: Callable[[], bool],
        executor: Executor | None = None,
    ) -> None:
        self._function, self._is_intact, self._executor = function, is_intact, executor
        self._token, self._is_hired = uuid.uuid4().hex, False
        self.is_ready, self.obstacle = False, ""

    @functools.cached_property
    def size(self) -> int:
        return getattr(self._executor, "_max_workers", 256) if self._executor else loky.cpu_count()

    def hire(self) -> None:
        """Get ready. The user's executor is waited for; processes start in the background."""
        if self._is_hired:
            return
        self._is_hired = True
        if self._executor:
            self._prepare()
            if self.obstacle:
                raise InputError(f"The executor cannot be used: {self.obstacle}")
        elif self.size > 1:
            background = ThreadPoolExecutor(1)
            background.submit(self._prepare)
            background.shutdown(wait=False)

    def __call__(self, *arguments: Any) -> R:
        """Call the function on a worker, and wait for it."""
        if isinstance(self._executor, ThreadPoolExecutor):
            return self._run(self._function, *arguments)
        try:
            return self._run(_call, self._token, None, arguments)
        except _NotReceivedError:
            return self._run(_call, self._token, self._parcel, arguments)

    def _run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self._executor:
            return self._executor.submit(function, *arguments).result()
        return _processes.run(function, *arguments)

    @functools.cached_property
    def _parcel(self) -> bytes:
        return cloudpickle.dumps((self._function, self._is_intact))

    def _prepare(self) -> None:
        try:
            if not isinstance(self._executor, ThreadPoolExecutor):
                self._run(_receive, self._token, self._parcel)
            self.is_ready = True
        except Exception as error:
            self.obstacle = f"the code cannot be run in another process ({error})."


def gives(function: Sloped, rows: np.ndarray, values: np.ndarray) -> Callable[[], bool]:
    """An `is_intact` for work with a function that gave these values."""
    return lambda: not len(rows) or np.allclose(function(rows).values, values, 1e-9, 0)


class _NotReceivedError(Exception):
    pass


class _Processes:
    """This machine's workers. They serve every call, and leave when idle."""

    def __init__(self) -> None:
        self._pool: Executor | None = None
        self._lock = threading.Lock()

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._lock:
            pool = self._pool = self._pool or loky.ProcessPoolExecutor(
                loky.cpu_count(),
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


def _receive(token: str, parcel: bytes) -> None:
    function, is_intact = pickle.loads(parcel)
    if not is_intact():
        raise InputError("it gives other values there; it may be random, or read changed globals")
    _received[token] = function
    for old in list(_received)[:-_MOST_REMEMBERED]:
        _received.pop(old, None)


def _call(token: str, parcel: bytes | None, arguments: tuple[Any, ...]) -> Any:
    if token not in _received:
        if parcel is None:
            raise _NotReceivedError
        _receive(token, parcel)
    return _received[token](*arguments)
