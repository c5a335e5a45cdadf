"""The eight kinds of judgement."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self, dataclass_transform

import numpy as np

from credo.errors import InputError
from credo.judgements.base import Judgement
from credo.judgements.probabilities import as_fraction, as_fractions
from credo.judgements.statements import (
    Custom,
    Deviation,
    Limit,
    Mass,
    Mean,
    Pearson,
    Quantile,
    Statement,
)
from credo.judgements.targets import Target, label
from credo.models.blame import blame
from credo.runtime.checks import positive_number, real_array, real_number
from credo.runtime.devices import computing
from credo.text import element_names

_QUANTILES_OF_DRAWS = 19


@dataclass_transform(frozen_default=True)
def _kind[T](cls: type[T]) -> type[T]:
    return dataclass(frozen=True, eq=False, repr=False)(cls)


@_kind
class Quantiles(Judgement):
    """The target is at or below each value with the matching probability.

    Probabilities 0 and 1 state limits that the target never passes.
    """

    probs: Any
    values: Any = None

    def _normalise(self) -> None:
        probs = as_fractions(self.probs, f"The probabilities of {self.title}")
        if len(set(probs)) < len(probs):
            raise InputError(f"{self.title} repeats a probability: {probs.tolist()}.")
        self._set(probs=probs)
        if self.values is None:
            return
        values = _flat(self.values, f"The values of {self.title}", len(probs), finite=False)
        no_limit = np.select([probs == 0, probs == 1], [-np.inf, np.inf], np.nan)
        if (np.isinf(values) & (values != no_limit)).any():
            raise InputError(f"The values of {self.title} must be finite: {values.tolist()}.")
        if (np.diff(values[np.argsort(probs)]) < 0).any():
            raise InputError(
                f"The values of {self.title} decrease as the probability rises: {values.tolist()} "
                f"for {probs.tolist()}. Each must be at least the one before."
            )
        self._set(values=values)

    @property
    def is_question(self) -> bool:
        return self.values is None

    def with_answer(self, values: Any) -> Self:
        return replace(self, values=values)

    def answer_from(self, draws: list[np.ndarray]) -> Any:
        return np.quantile(draws[0], self.probs, method="inverted_cdf")

    def statements(self, shape: tuple[int, ...]) -> list[Statement]:
        return [
            Quantile(value, prob) if 0 < prob < 1 else Limit(value, 1 if prob else -1)
            for prob, value in sorted(zip(self.probs, self.values, strict=True))
            if np.isfinite(value)
        ]


@_kind
class Probability(Judgement):
    """The probability that the target is at or `below` a value, `above` one, or both."""

    prob: Any = None
    _: KW_ONLY
    below: float = np.inf
    above: float = -np.inf

    def _normalise(self) -> None:
        above, below = _range(self.above, self.below, self.title, "above= or below=")
        self._set(above=above, below=below)
        if self.prob is not None:
            self._set(prob=as_fraction(self.prob, f"The probability of {self.title}"))

    @property
    def is_question(self) -> bool:
        return self.prob is None

    def with_answer(self, values: Any) -> Self:
        return replace(self, prob=values)

    def answer_from(self, draws: list[np.ndarray]) -> Any:
        return Mass(np.nan, self.above, self.below).implied(draws)

    def statements(self, shape: tuple[int, ...]) -> list[Statement]:
        return _mass_or_limits(Mass(self.prob, self.above, self.below))


@_kind
class Interval(Judgement):
    """The target lies from `lower` to `upper` with probability `prob`.

    The two tails need not be equal; to say that they are, state two `Quantiles`.
    """

    lower: Any = None
    upper: Any = None
    prob: Any = None

    def _normalise(self) -> None:
        if self.prob is None:
            raise InputError(f"{self.title} needs a probability, such as prob=0.9.")
        self._set(prob=as_fraction(self.prob, f"The probability of {self.title}"))
        if (self.lower is None) != (self.upper is None):
            raise InputError(f"{self.title} needs both ends. For one end, use credo.Probability.")
        if self.lower is not None:
            lower, upper = _range(self.lower, self.upper, self.title, "a finite end")
            self._set(lower=lower, upper=upper)

    @property
    def is_question(self) -> bool:
        return self.lower is None

    def with_answer(self, values: Any) -> Self:
        lower, upper = _flat(values, f"The ends of {self.title}", 2, finite=False)
        return replace(self, lower=lower, upper=upper)

    def answer_from(self, draws: list[np.ndarray]) -> Any:
        return np.quantile(draws[0], [(1 - self.prob) / 2, (1 + self.prob) / 2])

    def statements(self, shape: tuple[int, ...]) -> list[Statement]:
        return _mass_or_limits(Mass(self.prob, self.lower, self.upper, (True, True)))


@_kind
class Histogram(Judgement):
    """Chips placed in bins. A bin holds its left edge, and the last bin its right edge too.

    Only the chips' shares count. The outer edges may be infinite.
    """

    edges: Any
    chips: Any = None

    def _normalise(self) -> None:
        edges = _flat(self.edges, f"The edges of {self.title}", finite=False)
        if len(edges) < 2 or (edges[1:] <= edges[:-1]).any() or not np.isfinite(edges).any():
            raise InputError(f"{self.title} needs two or more rising edges, not {edges.tolist()}.")
        self._set(edges=edges)
        if self.chips is not None:
            chips = _flat(self.chips, f"The chips of {self.title}", len(edges) - 1)
            if (chips < 0).any() or not chips.any():
                raise InputError(f"{self.title} needs some chips, none negative: {chips.tolist()}.")
            self._set(chips=chips)

    @property
    def is_question(self) -> bool:
        return self.chips is None

    def with_answer(self, values: Any) -> Self:
        return replace(self, chips=values)

    def answer_from(self, draws: list[np.ndarray]) -> Any:
        # An expert has to place every chip, so what lies outside goes into the nearest bin.
        bins = np.searchsorted(self.edges[1:-1], draws[0], side="right")
        return np.bincount(bins, minlength=len(self.edges) - 1) / len(bins)

    def statements(self, shape: tuple[int, ...]) -> list[Statement]:
        totals = np.cumsum([0, *self.chips])
        used, last = np.flatnonzero(self.chips), len(self.edges) - 1
        return [
            Mass(totals[edge] / totals[-1], high=self.edges[edge], closed=(False, edge == last))
            for edge in range(used[0], used[-1] + 2)
            if np.isfinite(self.edges[edge])
        ]


@_kind
class Moments(Judgement):
    """The target's mean, its standard deviation, or both. The question asks for both."""

    mean: Any = None
    sd: Any = None

    def _normalise(self) -> None:
        if self.mean is not None:
            self._set(mean=real_number(self.mean, f"The mean of {self.title}"))
        if self.sd is not None:
            self._set(sd=positive_number(self.sd, f"The sd of {self.title}"))

    @property
    def is_question(self) -> bool:
        return self.mean is None and self.sd is None

    def with_answer(self, values: Any) -> Self:
        mean, sd = _flat(values, f"The mean and sd of {self.title}", 2)
        return replace(self, mean=mean, sd=sd)

    def answer_from(self, draws: list[np.ndarray]) -> Any:
        return [draws[0].mean(), draws[0].std(ddof=1)]

    def statements(self, shape: tuple[int, ...]) -> list[Statement]:
        both: list[Statement] = [Mean(self.mean), Deviation(self.sd)]
        return [statement for statement in both if statement.said is not None]


@_kind
class Correlation(Judgement):
    """The Pearson correlation of two targets."""

    other: Target
    value: Any = None

    def _normalise(self) -> None:
        if self.value is not None:
            self._set(value=real_number(self.value, f"The value of {self.title}"))
            if abs(self.value) > 1:
                raise InputError(f"{self.title} must lie from -1 to 1, not at {self.value}.")

    @property
    def targets(self) -> tuple[Target, ...]:
        return self.target, self.other

    @property
    def is_question(self) -> bool:
        return self.value is None

    def with_answer(self, values: Any) -> Self:
        return replace(self, value=values)

    def answer_from(self, draws: list[np.ndarray]) -> Any:
        return np.clip(Pearson(np.nan).implied(draws), -1, 1)

    def statements(self, shape: tuple[int, ...]) -> list[Statement]:
        return [Pearson(self.value)]


@_kind
class Draws(Judgement):
    """A sample of the target's whole distribution, matched at up to 19 evenly spread quantiles.

    If most values are tied, as counts are, the shares between them are matched instead.
    """

    values: Any = None

    def _normalise(self) -> None:
        if self.values is not None:
            self._set(values=_flat(self.values, f"The values of {self.title}"))
            if len(self.values) < 2:
                raise InputError(f"{self.title} needs at least two draws.")

    @property
    def is_question(self) -> bool:
        return self.values is None

    def with_answer(self, values: Any) -> Self:
        return replace(self, values=values)

    def answer_from(self, draws: list[np.ndarray]) -> Any:
        return draws[0]

    def statements(self, shape: tuple[int, ...]) -> list[Statement]:
        count = min(len(self.values), _QUANTILES_OF_DRAWS)
        probs = np.arange(1, count + 1) / (count + 1)
        levels, counts = np.unique(self.values, return_counts=True)
        if not 1 < len(levels) <= len(self.values) / 2 or counts.max() < len(self.values) / 200:
            return list(map(Quantile, np.quantile(self.values, probs, method="weibull"), probs))
        shares = np.cumsum(counts) / len(self.values)
        below = np.unique((shares.searchsorted(probs) - np.c_[0:2]).clip(0, len(levels) - 2))
        # Midway between two values suits counts, and rounded measurements too.
        return [Mass(shares[at], high=levels[at : at + 2].mean()) for at in below]


@_kind
class Statistic(Judgement):
    """The value of any function of the target's draws.

    The function gets the draws along the first axis, and returns a number or an array. The
    target may be an array too.
    """

    function: Callable[[Any], Any]
    value: Any = None

    takes_arrays = True

    def _normalise(self) -> None:
        if not callable(self.function):
            raise InputError(f"{self.title} needs a function of the draws, not {self.function!r}.")
        if self.value is not None:
            self._set(value=real_array(self.value, f"The value of {self.title}"))

    @property
    def is_question(self) -> bool:
        return self.value is None

    def with_answer(self, values: Any) -> Self:
        return replace(self, value=values)

    def answer_from(self, draws: list[np.ndarray]) -> Any:
        return self._compute(draws[0])

    def statements(self, shape: tuple[int, ...]) -> list[Statement]:
        def element(index: int) -> Callable[[Any], Any]:
            return lambda table: self._compute(table.reshape(-1, *shape)).ravel()[index]

        names = element_names(label(self.function), self.value.shape)
        return [Custom(self.value.flat[at], name, element(at)) for at, name in enumerate(names)]

    def _compute(self, draws: Any) -> Any:
        try:
            with computing():
                value = draws.__array_namespace__().asarray(self.function(draws), dtype=float)
        except Exception as error:
            raise blame(f"The function of {self.title}", error) from error
        if self.value is not None and value.size != self.value.size:
            raise InputError(
                f"The function of {self.title} returns shape {value.shape}, and the stated value "
                f"has shape {self.value.shape}."
            )
        return value


KINDS = Quantiles, Probability, Interval, Histogram, Moments, Correlation, Draws, Statistic


def _flat(values: Any, what: str, count: int | None = None, finite: bool = True) -> np.ndarray:
    array = np.atleast_1d(real_array(values, what, finite=finite).squeeze())
    if array.ndim > 1:
        raise InputError(f"{what} must be a flat list, not of shape {array.shape}.")
    if count is not None and len(array) != count:
        raise InputError(f"{what} must be {count} in number; found {len(array)}: {array.tolist()}.")
    return array


def _range(low: Any, high: Any, title: str, needs: str) -> tuple[float, float]:
    low, high = (real_number(end, f"Each end of {title}", finite=False) for end in (low, high))
    if low >= high:
        raise InputError(f"The lower end of {title}, {low}, must be below its upper end, {high}.")
    if np.isinf(low) and np.isinf(high):
        raise InputError(f"{title} needs {needs}.")
    return low, high


def _mass_or_limits(mass: Mass) -> list[Statement]:
    """Certainty about a range is a statement of limits."""
    ends = [(end, side) for end, side in ((mass.low, -1), (mass.high, 1)) if np.isfinite(end)]
    if mass.said == 1:
        return [Limit(end, side) for end, side in ends]
    if mass.said == 0 and len(ends) == 1:
        return [Limit(end, -side) for end, side in ends]
    return [mass]
