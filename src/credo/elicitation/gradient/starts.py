"""Where gradient descent begins."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.stats import qmc

from credo.elicitation.coordinates import Coordinates
from credo.errors import InputError
from credo.runtime.checks import real_array, real_number, whole_number
from credo.text import choices

_RADIUS = 2.0

type Design = Callable[[int, int, np.random.Generator], np.ndarray]
type ByName = float | Mapping[str, Any]


def sobol(count: int, size: int, random: np.random.Generator) -> np.ndarray:
    return qmc.Sobol(size, rng=random).random_base2((count - 1).bit_length())[:count]


def latin_hypercube(count: int, size: int, random: np.random.Generator) -> np.ndarray:
    return qmc.LatinHypercube(size, rng=random).random(count)


def uniform(count: int, size: int, random: np.random.Generator) -> np.ndarray:
    return random.random((count, size))


@dataclass(frozen=True, repr=False)
class Starts:
    """Candidate starts. Make them with `sobol`, `latin_hypercube`, `random` or `given`.

    Attributes:
        centre, radius: The range of each unconstrained coordinate: the value itself, its log above
            a lower bound, or its logit between two. Each is a number or a mapping by name. Without
            a centre, a hyperparameter starts at its `init` or around a rough fit to the answers,
            and the radius is in steps of its own scale.
        quantile: Which candidate to descend from, by loss: 0 is the best and 1 the worst.
    """

    design: Design = sobol
    count: int = 32
    centre: ByName | None = None
    radius: ByName = _RADIUS
    quantile: float = 0.0
    points: tuple[Mapping[str, Any], ...] = ()

    def __post_init__(self) -> None:
        whole_number(self.count, "The count of starts")
        if not 0 <= real_number(self.quantile, "quantile") <= 1:
            raise InputError(f"quantile must lie from 0, the best, to 1; found {self.quantile}.")

    @classmethod
    def sobol(cls, count: int = 32, **range_and_quantile: Any) -> Self:
        return cls(sobol, count, **range_and_quantile)

    @classmethod
    def latin_hypercube(cls, count: int = 32, **range_and_quantile: Any) -> Self:
        return cls(latin_hypercube, count, **range_and_quantile)

    @classmethod
    def random(cls, count: int = 32, **range_and_quantile: Any) -> Self:
        return cls(uniform, count, **range_and_quantile)

    @classmethod
    def given(cls, *points: Mapping[str, Any], quantile: float = 0.0) -> Self:
        """Each point maps hyperparameters to values, on their natural scale."""
        if not all(isinstance(point, Mapping) for point in points):
            raise InputError("Each given start is a mapping from hyperparameters to values.")
        return cls(count=len(points), quantile=quantile, points=points)

    def check(self, coordinates: Coordinates, names: Mapping[str, Any]) -> None:
        for given in (self.centre, self.radius, *self.points):
            for name in given.keys() - names.keys() if isinstance(given, Mapping) else ():
                raise InputError(
                    f"The starts name {name!r}, which is not learned. {choices(name, names)}"
                )
        if (_spread_out(self.radius, coordinates) < 0).any():
            raise InputError(f"The radius of the starts must not be negative: {self.radius}.")
        for point in self.points:
            values = _spread_out(point, coordinates)
            if ((values <= coordinates.lower) | (values >= coordinates.upper)).any():
                raise InputError(f"The start {dict(point)} is not strictly inside the bounds.")

    def candidates(
        self,
        coordinates: Coordinates,
        rough: np.ndarray,
        units: np.ndarray,
        random: np.random.Generator,
    ) -> np.ndarray:
        has_init = ~np.isnan(coordinates.init)
        default = np.where(has_init, coordinates.start, rough)
        if self.points:
            points = coordinates.free(np.array([_spread_out(p, coordinates) for p in self.points]))
            return np.where(np.isnan(points), default, points)
        centre = _spread_out({} if self.centre is None else self.centre, coordinates)
        radius = np.nan_to_num(_spread_out(self.radius, coordinates), nan=_RADIUS)
        radius = np.where(np.isnan(centre), radius * units * ~has_init, radius)
        offsets = 2 * self.design(self.count, len(centre), random) - 1
        return np.where(np.isnan(centre), default, centre) + radius * offsets

    def choose(self, losses: np.ndarray) -> int | None:
        usable = np.argsort(losses)[: np.isfinite(losses).sum()]
        return int(usable[round(self.quantile * (len(usable) - 1))]) if len(usable) else None

    def __repr__(self) -> str:
        if self.points:
            return f"Starts({self.count} given, quantile={self.quantile})"
        where = f"centre={self.centre}, radius={self.radius}, quantile={self.quantile}"
        return f"Starts({self.count} {self.design.__name__}, {where})"


def _spread_out(given: ByName, coordinates: Coordinates) -> np.ndarray:
    """A number for each coordinate; NaN where a mapping has none."""
    flat = np.full(len(coordinates.lower), np.nan)
    for name, part in coordinates.named(flat).items():
        value = given.get(name) if isinstance(given, Mapping) else given
        if value is not None:
            array = real_array(value, f"The start of {name!r}")
            if array.shape not in ((), part.shape):
                raise InputError(
                    f"The start of {name!r} has shape {array.shape}, not {part.shape}."
                )
            part[...] = array
    return flat
