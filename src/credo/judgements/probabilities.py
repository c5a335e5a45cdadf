"""Probabilities as people write them."""

from typing import Any

import numpy as np

from credo.errors import InputError
from credo.runtime.checks import real_array


def as_fractions(given: Any, what: str) -> np.ndarray:
    """Read fractions, percentages, or strings that end in a percent sign.

    Numbers are percentages if any is above 1. Then none may lie between 0 and 1, where it could
    be meant either way.
    """
    items = np.atleast_1d(np.asarray(given, dtype=object))
    has_signs = all(isinstance(item, str) and item.strip().endswith("%") for item in items.flat)
    if has_signs and items.size:
        given = [item.strip().removesuffix("%") for item in items.flat]
    values = np.atleast_1d(real_array(given, what))
    if values.ndim > 1 or not values.size:
        raise InputError(f"{what} must be a flat list of at least one number, not {given!r}.")
    if (values < 0).any() or (values > 100).any():
        raise InputError(f"{what} must lie from 0 to 1, or from 0 to 100 percent; found {given!r}.")
    if not has_signs and (values <= 1).all():
        return values
    if not has_signs and ((values > 0) & (values < 1)).any():
        raise InputError(
            f"{what}, {values.tolist()}, are ambiguous: some look like fractions and some like "
            "percentages. Write all as fractions, or all as strings such as '0.5%'."
        )
    return values / 100


def as_fraction(given: Any, what: str) -> float:
    if (values := as_fractions(given, what)).size != 1:
        raise InputError(f"{what} must be one number, not {given!r}.")
    return values.item()
