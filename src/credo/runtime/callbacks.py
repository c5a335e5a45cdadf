"""Let compiled code call a function that JAX cannot trace, and use its gradient."""

import _thread
import functools
import math
import secrets
import threading
import time
import weakref
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from credo.runtime.crew import Crew, repeats
from credo.runtime.slopes import Sloped, Slopes, values_at

_WORTH_SENDING, _CALLS_TO_JUDGE = 0.003, 20  # seconds a call
# Compiled code finds its function by a number, so that one executable serves them all.
_LIVE: weakref.WeakValueDictionary[int, "Callback"] = weakref.WeakValueDictionary()


class Callback:
    """Keep it for as long as the compiled code runs. Where the function fails it is infinite.

    Attributes:
        failures, first_failure: How often the function raised, and what it raised first.
    """

    def __init__(self, function: Sloped) -> None:
        self._function, self._lock = function, threading.Lock()
        self._crew: Crew[Slopes] | None = None
        self._calls, self._seconds = 0, 0.0
        self.failures, self.first_failure = 0, ""
        self._ticket = np.array([secrets.randbits(62)])
        _LIVE[self._ticket.item()] = self

    @property
    def is_shared(self) -> bool:
        return self._crew is not None and self._crew.is_ready

    def traced(self, vector: jax.Array) -> jax.Array:
        still = jax.lax.stop_gradient(vector)
        shape = jax.ShapeDtypeStruct((1 + len(vector),), np.float64)
        both = buffer_callback(_answer, shape, vmap_method="sequential")(self._ticket, still)
        return both[0] + (both[1:] * (vector - still)).sum()

    def __call__(self, rows: np.ndarray) -> Slopes:
        """The user's code never runs on two threads at once. If slow, it runs on processes."""
        if self._crew and self.is_shared:
            return self._crew(rows)
        with self._lock, np.errstate(all="ignore"):
            began = time.perf_counter()
            found = self._function(rows)
            self._calls += 1
            self._seconds += time.perf_counter() - began
            is_slow = (
                self._calls >= _CALLS_TO_JUDGE and self._seconds > _WORTH_SENDING * self._calls
            )
            if is_slow and not self._crew and found.is_finite.all():
                probe = functools.partial(values_at, self._function, rows)
                self._crew = Crew(self._function, repeats(probe, found.values))
                self._crew.hire()
        return found


def _answer(_: Any, output: Any, ticket: Any, vector: Any) -> None:
    both = np.asarray(output)
    both.fill(0)
    both[0] = np.inf
    try:
        callback = _LIVE[np.asarray(ticket).item()]
        found = callback(np.asarray(vector)[None].copy())
    except KeyboardInterrupt:
        # XLA would turn it into an error of its own, so raise it again once the loop is over.
        threading.Timer(0.05, _thread.interrupt_main).start()
        return
    for error in found.errors.values():
        callback.failures, callback.first_failure = (
            callback.failures + 1,
            callback.first_failure or error,
        )
    value, gradient = found.values[0], found.gradients[0]
    if math.isfinite(value + gradient.dot(gradient)):
        both[0], both[1:] = value, gradient
