"""A worker's side of a `Crew`: functions that were sent once, and are called by their tokens."""

import contextlib
import pickle
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import cloudpickle

from credo.errors import InputError
from credo.runtime.blas import one_blas_thread

_MOST_OPEN = 4


class Contents(NamedTuple):
    """A function, and how a worker is to treat it.

    Attributes:
        is_intact: Says whether the copy on a worker acts as the original does. It may not, as
            when a module's data were changed after it was imported.
        is_exclusive: Whether the function must not run on two threads at once.
    """

    function: Callable[..., Any]
    is_intact: Callable[[], bool] | None
    is_exclusive: bool


class NotReceivedError(Exception):
    pass


_sealed: dict[str, bytes] = {}
_open: dict[str, Contents] = {}
_opening, _alone = threading.Lock(), threading.Lock()


def keep(token: str, parcel: bytes) -> None:
    _sealed[token] = parcel


def forget(token: str) -> None:
    _sealed.pop(token, None)
    _open.pop(token, None)


def is_serving() -> bool:
    """Whether this process is itself a worker."""
    return bool(_open)


def receive(token: str, parcel: bytes | None) -> None:
    _opened(token, parcel)


def call(token: str, parcel: bytes | None, arguments: bytes, has_threads: bool) -> bytes:
    """`has_threads` says that the worker's BLAS may have several, which would change the bits."""
    contents, nothing = _opened(token, parcel), contextlib.nullcontext()
    with _alone if contents.is_exclusive else nothing:
        with one_blas_thread() if has_threads else nothing:
            return cloudpickle.dumps(contents.function(*pickle.loads(arguments)))


def _opened(token: str, parcel: bytes | None) -> Contents:
    """Tracing and compiling happen here, while the worker's other threads wait."""
    with _opening:
        if contents := _open.get(token):
            return contents
        if (parcel := parcel or _sealed.get(token)) is None:
            raise NotReceivedError
        try:
            contents = Contents(*pickle.loads(parcel))
            is_intact = not contents.is_intact or contents.is_intact()
        except Exception as error:
            raise unusable(error) from error
        if not is_intact:
            raise unusable("it gives other values there; it may be random, or read changed globals")
        _open[token] = contents
        for old in list(_open)[:-_MOST_OPEN]:
            _open.pop(old, None)
        return contents


def unusable(cause: object) -> InputError:
    return InputError(f"The code cannot be run in another process ({cause}).")
