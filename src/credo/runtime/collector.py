"""Pause Python's cycle collector while JAX traces and compiles.

That makes so many short-lived objects that it sets off full collections, and each walks all that
JAX and pandas imported, which can take longer than the compiling does.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused_collector() -> Iterator[None]:
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
