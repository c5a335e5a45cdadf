"""Checks of the numbers that users pass in."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from credo.errors import InputError


def whole_number(value: object, what: str, least: int = 1, most: float = np.inf) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        span = f"of at least {least}" if most == np.inf else f"from {least} to {most:,}"
        raise InputError(f"{what} must be a whole number {span}, not {value!r}.")
    return int(value)


def real_array(values: Any, what: str, *, finite: bool = True) -> np.ndarray:
    """Return a float64 copy. NaN is always refused, and infinity unless `finite` is false."""
    try:
        array = np.array(np.ma.filled(np.ma.asarray(values, dtype=float), np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be given in numbers, not as {values!r}.") from error
    if np.isnan(array).any():
        raise InputError(f"{what} must not be NaN or missing; found {values!r}.")
    if finite and np.isinf(array).any():
        raise InputError(f"{what} must be finite; found {values!r}.")
    return array


def real_number(value: Any, what: str, *, finite: bool = True) -> float:
    array = real_array(value, what, finite=finite)
    if array.size != 1:
        raise InputError(f"{what} must be one number, not {value!r}.")
    return array.item()


def interval_level(value: Any) -> float:
    if not 0 < (found := real_number(value, "level")) < 1:
        raise InputError(f"level must lie between 0 and 1, as 0.95 does, and not be {value!r}.")
    return found


def one_or_many(names: str | Iterable[str]) -> list[str]:
    if not isinstance(names, Iterable):
        raise InputError(f"Expected a name or a list of names, not {names!r}.")
    return [names] if isinstance(names, str) else list(names)


def positive_number(value: Any, what: str) -> float:
    if (found := real_number(value, what)) <= 0:
        raise InputError(f"{what} must be above zero, not {value!r}.")
    return found
