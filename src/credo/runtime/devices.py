"""Where compiled code runs. Work stays on the CPU unless it is long and wide enough for a GPU."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

type Device = Any  # None is the host

# Numbers read or made: some seconds of a CPU's time, which compiling for a GPU can also take.
_WORTH_MOVING = 2**35
_WORTH_SORTING_THERE = 2**25


def accelerator() -> Device:
    """JAX's default device, unless that is a CPU."""
    chosen = jax.config.jax_default_device
    device = jax.local_devices(backend=chosen)[0] if isinstance(chosen, str | None) else chosen
    return None if device.platform == "cpu" else device


def device_for(numbers: int) -> Device:
    return accelerator() if numbers >= _WORTH_MOVING else None


@functools.cache
def host() -> Any:
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:  # JAX_PLATFORMS leaves it out
        return jax.local_devices()[0]


@contextmanager
def computing(device: Device = None) -> Iterator[None]:
    """In float64, on this thread only."""
    with jax.enable_x64(True), jax.default_device(device or host()):
        yield


def placed[T](arrays: T, device: Device = None) -> T:
    with computing(device):
        return jax.device_put(arrays, device or host())


def sorted_rows(array: np.ndarray) -> np.ndarray:
    """As `np.sort`, with the same result on any device."""
    if array.size < _WORTH_SORTING_THERE or not (device := accelerator()):
        return np.sort(array)
    with computing(device):
        return np.array(jax.numpy.sort(placed(array, device)))
