"""Coordinates between centred and non-centred, for sites whose prior depends on other sites.

Given its parents, an element has a prior of some location and scale. If the data add a normal
likelihood, its conditional posterior is normal too, and standardising by that removes the funnel
whether the data are weak or strong. With no data this is the usual non-centring.
"""

from typing import Any, NamedTuple

import numpy as np


class Centring(NamedTuple):
    """For each element: whether its prior counts (1 or 0), and the likelihood's normal stand-in.

    Attributes:
        precision: One over the stand-in's variance.
        pull: Its mean times its precision.
    """

    follows_prior: Any
    precision: Any
    pull: Any

    @classmethod
    def plain(cls, size: int) -> "Centring":
        """The model as it is written."""
        return cls(np.zeros(size), np.ones(size), np.zeros(size))

    def standardisation(self, location: Any, scale: Any) -> tuple[Any, Any]:
        """The mean and variance that coordinates are measured against, given the prior's."""
        weight = self.follows_prior / (scale * scale)
        variance = 1 / (weight + self.precision)
        return variance * (weight * location + self.pull), variance
