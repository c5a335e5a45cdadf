"""A distribution as a person would write it: "Normal(loc=5, scale=1)"."""

import inspect
import re
from typing import Any

import numpy as np

from credo.models.wrappers import unwrapped
from credo.text import numbers


def written(distribution: Any) -> str:
    distribution = unwrapped(distribution)
    family = type(distribution)
    accepted = inspect.signature(family).parameters
    # Of alternatives, such as a covariance or its Cholesky factor, only the stored one is shown.
    names = [
        name
        for name in distribution.arg_constraints
        if vars(distribution).get(name) is not None
        or (name in accepted and accepted[name].default is inspect.Parameter.empty)
    ]
    spread = float(np.min(distribution.scale)) if "scale" in names else 0.0
    parts = [f"{name}={numbers(getattr(distribution, name), spread)}" for name in names]
    if hasattr(distribution, "base_dist") and ("base_dist" in accepted or not names):
        parts.insert(0, written(distribution.base_dist))
    if "transforms" in accepted:
        parts += [type(transform).__name__ for transform in distribution.transforms]
    return (
        f"{re.sub('^(Left|Right|TwoSided)(?=Truncated)', '', family.__name__)}({', '.join(parts)})"
    )
