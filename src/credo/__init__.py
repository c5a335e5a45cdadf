"""Write a Bayesian model once: learn its priors, find its mode and sample its posterior."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from credo.runtime.collector import paused_collector as _paused_collector

# Worker processes set this, as most need neither JAX nor pandas, which take seconds to import.
if TYPE_CHECKING or not os.environ.get("CREDO_LAZY_IMPORT"):
    with _paused_collector():
        from credo.public import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name == "plots":  # loaded on first use, since Matplotlib is slow to import
        return importlib.import_module("credo.plots")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("credo")
    if name in ("__all__", *(public := importlib.import_module("credo.public")).__all__):
        return getattr(public, name)
    raise AttributeError(f"module 'credo' has no attribute {name!r}")
