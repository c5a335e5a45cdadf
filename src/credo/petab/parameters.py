"""A parameter table as `Parameter`s. Only the standard library reads it, so no extra is needed."""

import inspect
from collections.abc import Iterable
from typing import Any

import numpy as np
import numpyro.distributions as dist

from credo.errors import InputError
from credo.petab.priors import VERSION_1, VERSION_2
from credo.problems.parameter import Parameter
from credo.problems.scales import FACTORS
from credo.runtime.tables import Row
from credo.text import listing

_WIDE = 100  # a ratio of bounds that calls for a log scale
_ESTIMATED = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}


def parameters_of(rows: list[Row], version: int) -> tuple[list[Parameter], dict[str, float]]:
    """Also returns the nominal values, which a table may put outside the bounds."""
    parameters: dict[str, Parameter] = {}
    nominal: dict[str, float] = {}
    has_priors = any(is_estimated(row) and row["priorDistribution"] for row in rows)
    for row in rows:
        row.table.require("parameterId", "estimate")
        if (name := row["parameterId"]) in parameters:
            raise row.error(f"parameter {name!r} has a row already.")
        value = row.real("nominalValue")
        if is_estimated(row):
            settings = _version_1(row) if version == 1 else _version_2(row, has_priors)
            lower, upper = settings["lower"] or 0, settings["upper"]
            settings["nominal"] = value if value is not None and lower <= value <= upper else None
        elif value is None:
            raise row.error(f"{name!r} is not estimated, so it needs a nominalValue.")
        else:
            settings = {"fixed": value}
        try:
            parameters[name] = Parameter(name, **settings)
        except InputError as error:
            raise row.error(str(error)) from None
        nominal |= {} if value is None else {name: value}
    return list(parameters.values()), nominal


def is_estimated(row: Row) -> bool:
    if row["estimate"].lower() not in _ESTIMATED:
        raise row.error(f"estimate must be true or false, or 1 or 0; not {row['estimate']!r}.")
    return _ESTIMATED[row["estimate"].lower()]


def chosen(row: Row, column: str, options: Iterable[str], default: str = "") -> str:
    """A cell's word in its usual spelling."""
    usual = {option.lower(): option for option in options}
    if row[column] and row[column].lower() not in usual:
        raise row.error(f"{column} must be one of {listing(usual.values())}, not {row[column]!r}.")
    return usual.get(row[column].lower(), default)


def _version_1(row: Row) -> dict[str, Any]:
    """Priors are not rescaled by the bounds, and a uniform one adds no constant."""
    scale, bounds = chosen(row, "parameterScale", FACTORS, "lin"), _bounds(row)
    factor, prior, starts = FACTORS[scale], None, None
    kind, is_scaled, numbers = _typed(row, "objective")
    if kind != "uniform":
        prior = _made(row, kind, numbers)
    elif numbers:
        _made(row, kind, numbers)
        low, high = np.exp(factor * np.array(numbers)) if is_scaled and factor else numbers
        bounds = max(bounds[0], low), min(bounds[1], high)
    if row["initializationPriorType"] or row["initializationPriorParameters"]:
        kind, is_log, numbers = _typed(row, "initialization")
        is_log, ends = is_log and factor > 0, kind == "uniform"
        if is_log and numbers:
            numbers = list(
                np.exp(factor * np.array(numbers)) if ends else factor * np.array(numbers)
            )
        starts = _made(row, "log-" * is_log + kind, numbers or list(bounds) * ends)
    lower = None if factor and bounds[0] == 0 else bounds[0]
    settings = {"scale": scale, "prior_scale": scale if is_scaled else "lin", "starts": starts}
    return {"lower": lower, "upper": bounds[1], "prior": prior, **settings}


def _version_2(row: Row, has_priors: bool) -> dict[str, Any]:
    """Once any prior is given, the rest are uniform, and all are densities within the bounds."""
    kind, (lower, upper) = chosen(row, "priorDistribution", VERSION_2), _bounds(row)
    is_wide, prior, starts = lower > 0 and upper >= _WIDE * lower, None, None
    if kind:
        numbers = _numbers(row, "priorParameters") or [lower, upper] * kind.endswith("uniform")
        prior = _made(row, kind, numbers)
    elif has_priors and np.isfinite(upper - lower) and lower < upper:
        prior = dist.Uniform(lower, upper)
        starts = dist.LogUniform(lower, upper) if is_wide else None
    settings = {"scale": "log10" if is_wide else "lin", "renormalise": prior is not None}
    return {"lower": lower, "upper": upper, "prior": prior, "starts": starts, **settings}


def _bounds(row: Row) -> tuple[float, float]:
    lower, upper = row.real("lowerBound"), row.real("upperBound")
    if lower is None or upper is None:
        raise row.error(f"{row['parameterId']!r} is estimated, so it needs both of its bounds.")
    return lower, upper


def _typed(row: Row, use: str) -> tuple[str, bool, list[float]]:
    kind = chosen(row, f"{use}PriorType", VERSION_1, "parameterScaleUniform")
    return *VERSION_1[kind], _numbers(row, f"{use}PriorParameters")


def _numbers(row: Row, column: str) -> list[float]:
    found = (row.real(column, part) for part in row[column].split(";"))
    return [number for number in found if number is not None]


def _made(row: Row, kind: str, numbers: list[float]) -> dist.Distribution:
    names = list(inspect.signature(VERSION_2[kind]).parameters)
    if len(numbers) != len(names):
        raise row.error(f"a {kind} prior takes '{';'.join(names)}', and is given {numbers}.")
    positive = [n for n in names if n not in ("mean", "location", "low", "high")]
    positive += names * (kind == "log-uniform")
    given = dict(zip(names, numbers, strict=True))
    if not np.isfinite(numbers).all() or any(given[name] <= 0 for name in positive):
        raise row.error(f"a {kind} prior needs finite numbers, and {listing(positive)} above zero.")
    if "low" in given and given["low"] >= given["high"]:
        raise row.error(f"the ends of a {kind} prior must rise, and are {numbers}.")
    return VERSION_2[kind](*map(float, numbers))
