"""What a result records of how it was made."""

import functools
import platform
from importlib.metadata import version
from typing import Any

import jax
import numpy as np
import numpyro
import scipy


@functools.cache
def versions() -> str:
    libraries = (f"{each.__name__} {each.__version__}" for each in (jax, numpyro, np, scipy))
    return ", ".join([f"credo {_OWN}", *libraries, f"Python {platform.python_version()}"])


def as_arguments(**settings: Any) -> str:
    """Write settings as they would stand in a call."""
    return ", ".join(f"{name}={value!r}" for name, value in settings.items())


_OWN = version("credo")
