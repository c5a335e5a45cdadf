"""Look inside what plates, masks and `to_event` wrap around a family or its support."""

from typing import Any

import numpy as np
from numpyro.distributions import (
    Distribution,
    ExpandedDistribution,
    Independent,
    MaskedDistribution,
    constraints,
)


def unwrapped(distribution: Any, *, keep_masks: bool = False) -> Any:
    while isinstance(distribution, ExpandedDistribution | Independent) or (
        isinstance(distribution, MaskedDistribution) and not keep_masks
    ):
        distribution = distribution.base_dist
    return distribution


def masks_of(distribution: Distribution) -> list[Any]:
    masks = []
    while distribution is not unwrapped(distribution):
        if isinstance(distribution, MaskedDistribution):
            mask, event = distribution._mask, (1,) * distribution.event_dim
            masks.append(np.reshape(mask, np.shape(mask) + event))
        distribution = distribution.base_dist
    return masks


def element_support(support: Any) -> Any:
    while isinstance(support, constraints.independent):
        support = support.base_constraint
    return support
