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


def like(old: Any, new: Any) -> Any:
    """Read new data as the array or table that it replaces: a single value is one row."""
    is_plain = isinstance(new, int | float | str | list | tuple | np.generic | np.ndarray)
    if isinstance(old, pd.DataFrame) and (is_plain or isinstance(new, dict | pd.DataFrame)):
        return _like_table(old, new)
    if isinstance(old, pd.Series) and is_plain and not np.ma.isMaskedArray(new):
        is_coded = isinstance(old.dtype, pd.CategoricalDtype)
        if is_coded and (unknown := set(np.ravel(new).tolist()) - set(old.cat.categories)):
            raise InputError(f"{unknown.pop()!r} is not a level of {list(old.cat.categories)}.")
        return pd.Series(
            like(old.to_numpy(), new), dtype=old.dtype if is_coded else None, name=old.name
        )
    if not is_plain or not isinstance(old, np.ndarray | jax.Array | pd.Series):
        return new
    array = np.asanyarray(new)
    if array.dtype.kind in "iu" and old.dtype.kind == "f":
        array = array.astype(float)
    return array[(None,) * (old.ndim - array.ndim)] if array.ndim < old.ndim else array


def _like_table(old: pd.DataFrame, new: Any) -> pd.DataFrame:
    if isinstance(new, pd.DataFrame):
        return new[old.columns] if set(new.columns) == set(old.columns) else new
    if not isinstance(new, dict):
        rows = np.atleast_2d(np.asarray(new, object))
        if rows.shape[1] != old.shape[1]:
            raise InputError(f"A row needs a value for each of {list(old.columns)}; found {new!r}.")
        new = dict(zip(old.columns, rows.T.tolist(), strict=True))
    columns = {n: like(old[n], v) if n in old else np.atleast_1d(v) for n, v in new.items()}
    return _like_table(old, pd.DataFrame(columns))
