"""A result as plain JSON values. What is not finite is null."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from credo.results.elicitation import Elicitation
from credo.results.optimum import Optimum
from credo.results.origin import doubts_of, origin
from credo.results.panel import Panel
from credo.results.trace import Trace, statistics
from credo.simulation.prior import Prior

_MOST_ELEMENTS = 10_000


def digest(result: Any) -> dict[str, Any]:
    kind = "Prior" if isinstance(result, Prior) else type(result).__name__
    return _plain({"type": kind, **origin(result), "doubts": doubts_of(result), **_facts(result)})


def _facts(result: Any) -> dict[Any, Any]:
    match result:
        case Elicitation():
            open_ends = _fields(result.identifiability, "undetermined", "weak", "unjudged")
            own = _fields(result, "hyperparameters", "error", "feedback", "revisit")
            return own | open_ends | {"priors": result.prior.describe()}
        case Panel():
            own = _fields(result, "weights", "disagreement")
            experts = {name: _facts(fit) for name, fit in result.experts.items()}
            return own | {"experts": experts, "consensus": _facts(result.consensus)}
        case Optimum():
            names = "best", "standard_errors", "value", "log_likelihood", "log_prior", "reached"
            return _fields(result, *names, "at_bounds", "notes") | {"starts": len(result.starts)}
        case Trace():
            table, left_out = statistics(posterior := result.children["posterior"], _MOST_ELEMENTS)
            sizes = {"chains": posterior.sizes["chain"], "draws": posterior.sizes["draw"]}
            return {**result.attrs, **sizes, "summary": table, "left_out": left_out}
        case xr.DataTree():
            return {**result.attrs, "groups": list(result.children)}
        case Prior():
            return {"priors": result.describe(), "marginals": result.marginals}
    shown = str, float, pd.DataFrame
    return {name: value for name, value in vars(result).items() if isinstance(value, shown)}


def _fields(result: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(result, name) for name in names}


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        is_named = not pd.api.types.is_integer_dtype(value.index) and len(value)
        return _plain(value.to_dict("index") if is_named else value.to_dict("records"))
    if isinstance(value, Mapping):
        return {
            ", ".join(k) if isinstance(k, tuple) else str(k): _plain(v) for k, v in value.items()
        }
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not np.isfinite(value) else value
