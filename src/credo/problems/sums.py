"""Add up functions of parts of a problem's vector, and put the sum on the working scales."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from credo.problems.box import Box
from credo.problems.scales import Scales
from credo.runtime.differences import Stencil
from credo.runtime.slopes import Slopes


@dataclass(frozen=True, eq=False)
class Placed:
    """A function of some `columns` on its own `scales`, as one of the whole natural vector."""

    function: Any
    columns: np.ndarray
    scales: Scales

    @functools.cached_property
    def _span(self) -> slice | np.ndarray:
        is_run = (np.diff(self.columns) == 1).all()
        return slice(self.columns[0], self.columns[-1] + 1) if is_run else self.columns

    def __call__(self, rows: np.ndarray) -> Slopes:
        own = np.ascontiguousarray(rows[:, self._span])
        values, slopes, errors = self.function(self.scales.scaled(own))
        gradients = np.zeros_like(rows)
        gradients[:, self._span] = (
            slopes if self.scales.is_linear else slopes / self.scales.slope(own)
        )
        return Slopes(values, gradients, errors)

    def traced(self, vector: Any) -> Any:
        is_whole = np.array_equal(self.columns, np.arange(len(vector)))
        own = vector if is_whole else vector[self.columns]
        return self.function.traced(self.scales.scaled(own, vector.__array_namespace__()))


@dataclass(frozen=True, eq=False)
class Sum:
    terms: Sequence[Any]

    def __call__(self, rows: np.ndarray) -> Slopes:
        if not self.terms:
            return Slopes(np.zeros(len(rows)), np.zeros_like(rows), {})
        values, gradients, errors = self.terms[0](rows)
        for term in self.terms[1:]:
            more = term(rows)
            values, gradients = values + more.values, gradients + more.gradients
            errors = more.errors | errors
        return Slopes(values, gradients, errors)


@dataclass(frozen=True, eq=False)
class Working:
    """A sum as a function of the free elements on their working scales.

    Attributes:
        curved: Those of its terms that have `hessians`.
    """

    total: Sum
    box: Box
    curved: Sequence[Any] = ()

    def __call__(self, points: np.ndarray) -> Slopes:
        box = self.box
        vectors = box.vectors(points)
        values, gradients, errors = self.total(vectors)
        if len(box.free) < len(box.lower):
            vectors, gradients = vectors.take(box.free, 1), gradients.take(box.free, 1)
        if not box.inner.scales.is_linear:
            gradients = gradients * box.inner.scales.slope(vectors)
        return Slopes(values, gradients, errors)

    def hessians(self, points: np.ndarray) -> np.ndarray:
        """From the supplied ones, and from differences of the other terms' gradients.

        A log scale's own curvature is left out. It vanishes at a mode, and misleads elsewhere.
        """
        box, vectors = self.box, self.box.vectors(points)
        free, slopes = box.free, box.inner.scales.slope(vectors[:, box.free])
        natural = np.sum([term.hessians(vectors) for term in self.curved], 0)[
            :, free[:, None], free
        ]
        if (rest := Sum([term for term in self.total.terms if term not in self.curved])).terms:
            sizes = np.where(box.scales.factors > 0, vectors, abs(vectors) + 1e-3)
            for hessian, vector, size in zip(natural, vectors, sizes, strict=True):
                stencil = Stencil.around(vector, 1e-5 * size, box.lower, box.upper)
                found = rest(np.vstack([vector, stencil.rows(free)])).gradients[:, free]
                hessian += stencil.derivatives(found[0], found[1:], free)
        return natural * slopes[:, :, None] * slopes[:, None]
