"""What a function gives for many points at once: its values and its gradients."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Slopes(NamedTuple):
    """A row for each point. Where the function raised, the row is NaN and `errors` says why."""

    values: np.ndarray
    gradients: np.ndarray
    errors: dict[int, str]

    @property
    def is_finite(self) -> np.ndarray:
        return np.isfinite(self.values + self.gradients.sum(1))


type Sloped = Callable[[np.ndarray], Slopes]


def values_at(function: Sloped, rows: np.ndarray) -> np.ndarray:
    return function(rows).values
