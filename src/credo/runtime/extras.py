"""Say how to install an extra that is missing."""

import importlib.util

from credo.errors import InputError

_PACKAGES = {
    "app": ("fastapi", "plotly", "uvicorn"),
    "dask": ("distributed",),
    "petab": ("petab", "amici", "platformdirs"),
}


def require_extra(extra: str) -> None:
    if not all(map(importlib.util.find_spec, _PACKAGES[extra])):
        raise InputError(f'This needs the {extra} extra. In a clone, run: pip install ".[{extra}]"')
