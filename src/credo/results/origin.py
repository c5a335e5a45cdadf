"""What any result says of how it was made, and of why it might not be trusted."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from credo.results.elicitation import Elicitation
from credo.results.panel import Panel
from credo.results.prior_check import PriorCheck


def origin(result: Any) -> dict[str, Any]:
    """Its `seed`, `settings` and library `versions`, as far as it has them."""
    facts = _facts(result)
    return {name: facts[name] for name in ("seed", "settings", "versions") if name in facts}


def doubts_of(result: Any) -> list[str]:
    is_several = isinstance(result, Panel | PriorCheck)
    return list(result.doubts if is_several else _facts(result).get("doubts", []))


def _facts(result: Any) -> Mapping[Any, Any]:
    match result:
        case Panel():
            return _facts(result.consensus)
        case Elicitation():
            return result.results.attrs
        case PriorCheck():
            return next(iter(result.traces.values())).attrs
        case xr.DataTree():
            return result.attrs
    return vars(result)
