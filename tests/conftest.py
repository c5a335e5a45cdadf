import os
import signal
from pathlib import Path

import jax
import pytest
from hypothesis import settings

jax.config.update("jax_num_cpu_devices", 2)  # the second stands in for a GPU
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore Ctrl-C
os.environ.setdefault("CREDO_CACHE", str(Path(__file__).parents[1] / ".pytest_cache/credo"))
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture
def compilations():
    """A list that gains an entry each time XLA compiles."""
    seen = []

    def listen(event, duration, **_):
        if event == "/jax/core/compile/backend_compile_duration":
            seen.append(duration)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)
