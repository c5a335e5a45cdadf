"""The arguments of a call, kept by name so that the call can be made again with new data."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd

from credo.errors import InputError


def name_arguments(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    signature = inspect.signature(function)
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        name = getattr(function, "__name__", function)
        raise InputError(f"The arguments do not fit the function {name}: {error}.") from error
    named: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        is_keywords = signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
        named |= value if is_keywords else {name: value}
    return named


def defaults(function: Callable[..., Any]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters
    return {name: p.default for name, p in parameters.items() if p.default is not p.empty}


def call_by_name[T](
    signature_of: Callable[..., Any], named: Mapping[str, Any], function: Callable[..., T]
) -> T:
    args, kwargs = [], dict(named)
    for name, parameter in inspect.signature(signature_of).parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            args.extend(kwargs.pop(name, ()))
        elif parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            args.append(kwargs.pop(name, parameter.default))
    return function(*args, **kwargs)


def as_data(value: Any) -> Any:
    """Turn a pandas column or a list of reals, which JAX cannot compute with, into an array."""
    if isinstance(value, pd.Series) and pd.api.types.is_numeric_dtype(value):
        return value.to_numpy()
    is_numbers = isinstance(value, list) and all(isinstance(v, int | float) for v in value)
    return np.array(value) if is_numbers and any(isinstance(v, float) for v in value) else value


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | jax.Array | pd.Series)
