"""The quantities that judgements are about."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import jax.numpy as jnp

from credo.errors import InputError
from credo.models.arguments import as_data
from credo.models.blame import blame
from credo.runtime.precision import isolated
from credo.text import choices

type Target = str | Callable[..., Any]

_ELEMENT = re.compile(r"(?P<site>.+?)\s*\[\s*(?P<index>-?\d{1,18}(\s*,\s*-?\d{1,18})*)\s*\]")


def r2(y: Any, mu: Any) -> Any:
    """The share of variance that the mean explains, over the points of one draw.

    A target for models with sites `y` and `mu`. With other names, write
    `lambda height, mean: credo.r2(height, mean)`.
    """
    if jnp.size(mu) < 2:
        raise InputError("R2 needs a mean with at least two points: ask it over a whole design.")
    explained = jnp.var(mu)
    return explained / (explained + jnp.var(y - mu))


def log_r2(y: Any, mu: Any) -> Any:
    """The natural logarithm of `r2`."""
    return jnp.log(r2(y, mu))


# The functions that a sheet or a saved file can name.
NAMED = {"r2": r2, "log_r2": log_r2}


def label(target: Target) -> str:
    if isinstance(target, str):
        return target.strip()
    if not callable(target):
        raise InputError(
            f"A target is a site's name, an element such as 'y[0]' or a function, not {target!r}."
        )
    name = getattr(target, "__name__", "<lambda>")
    return f"f({', '.join(inspect.signature(target).parameters)})" if name == "<lambda>" else name


def evaluate(target: Target, sites: Mapping[str, Any], data: Mapping[str, Any]) -> Any:
    """Compute a target from the values of one draw."""
    value = (
        _element(label(target), sites) if isinstance(target, str) else _call(target, sites, data)
    )
    return jnp.asarray(value, float)


def parse(target: str, sites: Collection[str]) -> tuple[str, tuple[int, ...]]:
    """Split "y[0, 2]" into a site's name and an index. The text is never evaluated."""
    match = None if target.strip() in sites else _ELEMENT.fullmatch(target.strip())
    return (
        (match["site"], tuple(map(int, match["index"].split(","))))
        if match
        else (target.strip(), ())
    )


def reads(target: Target, sites: Collection[str]) -> list[str]:
    """The names that a target refers to."""
    if isinstance(target, str):
        return [parse(target, sites)[0]]
    return list(inspect.signature(target).parameters)


def _element(target: str, sites: Mapping[str, Any]) -> Any:
    name, index = parse(target, sites)
    if name not in sites:
        advice = " An element is written as 'y[0]' or 'y[0, 2]'." if "[" in name else ""
        raise InputError(f"The target {target!r} names no site.{advice} {choices(name, sites)}")
    shape = sites[name].shape
    if len(index) > len(shape) or any(not -n <= i < n for i, n in zip(index, shape, strict=False)):
        raise InputError(
            f"The target {target!r} is out of range: {name} has shape {shape}, counted from 0."
        )
    return sites[name][index]


def _call(target: Callable[..., Any], sites: Mapping[str, Any], data: Mapping[str, Any]) -> Any:
    args, kwargs = [], {}
    for name, parameter in inspect.signature(target).parameters.items():
        if name in sites:
            value = sites[name]
        elif parameter.default is not parameter.empty:
            continue
        elif name in data:
            value = isolated(as_data(data[name]))
        else:
            raise InputError(
                f"The target {label(target)} takes {name!r}, which names no site. "
                + choices(name, {**sites, **data})
            )
        if parameter.kind is parameter.POSITIONAL_ONLY:
            args.append(value)
        else:
            kwargs[name] = value
    try:
        return jnp.asarray(isolated(target)(*args, **kwargs))
    except InputError:
        raise
    except Exception as error:
        raise blame(f"The target {label(target)}", error) from error
