"""What a search for modes sees of a model or a problem."""

import abc
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from credo.errors import InputError
from credo.runtime.naming import Naming
from credo.runtime.slopes import Sloped

_FEW, _BRIEF = 24, 2e-4  # coordinates; seconds


class Sketch(NamedTuple):
    """A rough surface, which sets the `pinned` coordinates itself.

    `finish` maps a point on it to the whole point and its exact value, or else to NaN.
    """

    function: Sloped
    hessians: Callable[[np.ndarray], np.ndarray] | None
    pinned: np.ndarray
    finish: Callable[[np.ndarray], tuple[np.ndarray, float]]


class Surface(abc.ABC):
    """The density as declared, negated, over `points` in working coordinates.

    Attributes:
        function: Less the log-likelihood, and unless `is_likelihood`, less the log prior.
        hessians: The function's, at given points, if the user has them.
        sketch: A quicker stand-in for both, if there is one.
        lower, upper: The points' bounds. Where one is infinite, the natural value may still have a
            bound, which it reaches at `placing.EDGE`.
        centre, widths: The middle and the rough size of the region that starts come from.
        is_curved: Whether each coordinate may be a logarithm or a logit of its natural value.
        naming: Of the natural `vectors`, which have an element for each number reported.
        owners: The name or element that each coordinate belongs to.
        is_compiled: Whether `function` spends its time in compiled code, which threads can share.
    """

    name: str
    observed: str
    is_likelihood: bool
    function: Sloped
    hessians: Callable[[np.ndarray], np.ndarray] | None = None
    sketch: Sketch | None = None
    lower: np.ndarray
    upper: np.ndarray
    centre: np.ndarray
    widths: np.ndarray
    is_curved: np.ndarray
    naming: Naming
    owners: list[str]
    is_compiled: bool

    @property
    def is_small(self) -> bool:
        """Whether both its matrices and the work of any NumPy code are tiny."""
        if len(self.centre) > _FEW or self.is_compiled:
            return len(self.centre) <= _FEW
        began = time.perf_counter()
        self.function(self.centre[None])
        return time.perf_counter() - began < _BRIEF

    @abc.abstractmethod
    def spread(self, shares: np.ndarray) -> np.ndarray:
        """Map rows of numbers between 0 and 1 to starting points."""

    @abc.abstractmethod
    def vectors(self, points: np.ndarray) -> np.ndarray: ...

    @abc.abstractmethod
    def points(self, vectors: np.ndarray) -> np.ndarray:
        """NaN where a value is out of bounds."""

    @abc.abstractmethod
    def log_parts(self, point: np.ndarray) -> tuple[float, float]:
        """The log-likelihood and the log prior."""

    @abc.abstractmethod
    def fault(self, point: np.ndarray) -> str:
        """Why `function` is not finite at a point, as a clause."""

    @abc.abstractmethod
    def failure(self, summary: str) -> InputError:
        """The error for a search in which every start failed."""

    def noise(self, point: np.ndarray) -> float:
        """The error in the value near a point, if that is far more than rounding in float64."""
        return 0.0

    def derived(self, point: np.ndarray) -> dict[str, Any]:
        """The values of deterministic sites."""
        return {}

    def funnels(self, point: np.ndarray, value: float) -> list[int]:
        """Coordinates along which the density's own structure lets it rise far above a point's."""
        return []

    def check_gradients(self, point: np.ndarray) -> None:
        """Refuse a supplied gradient that is wrong at a point."""
        return
