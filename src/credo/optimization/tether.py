"""Hold an element that is no single coordinate, such as one of a simplex, near a given value.

A spring does it. Wherever the element then comes to rest, the point is exactly on its profile.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from credo.density.surface import Surface
from credo.runtime.slopes import Slopes

EXTRA = 3  # pinned coordinates after the surface's own: the element, its target and the slack


@dataclass(frozen=True, eq=False)
class Tethered:
    """`sources` has, for each natural element, whether each coordinate moves it."""

    surface: Surface
    sources: sparse.csr_array

    def __call__(self, rows: np.ndarray) -> Slopes:
        points, (elements, targets, slacks) = rows[:, :-EXTRA], rows[:, -EXTRA:].T
        values, gradients, errors = self.surface.function(np.ascontiguousarray(points))
        elements, every = elements.astype(int), np.arange(len(rows))
        owners, coordinates = self.sources[elements].nonzero()
        steps = np.zeros((len(owners), points.shape[1]))
        steps[np.arange(len(owners)), coordinates] = 1e-5 * self.surface.widths[coordinates]
        found = self.surface.vectors(
            np.vstack([points, points[owners] + steps, points[owners] - steps])
        )
        own = found[np.arange(len(found)), elements[np.hstack([every, owners, owners])]]
        strain = (own[: len(rows)] - targets) / slacks
        above, below = own[len(rows) :].reshape(2, -1)
        gradients = np.hstack([gradients, np.zeros((len(rows), EXTRA))])
        gradients[owners, coordinates] += (
            (strain / slacks)[owners] * (above - below) / (2 * steps.sum(1))
        )
        return Slopes(values + strain**2 / 2, gradients, errors)
