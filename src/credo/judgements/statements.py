"""Single stated numbers. Every kind of judgement is made of these.

`implied` takes the draws of each of the judgement's columns, with the draws along the last axis,
as NumPy or JAX arrays.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from credo.text import number

_SOFT_CERTAINTY = 0.02


@dataclass(frozen=True)
class Mass:
    """The probability of a range, whose ends count as inside where `closed`."""

    said: float
    low: float = -np.inf
    high: float = np.inf
    closed: tuple[bool, bool] = (False, True)

    @property
    def prob(self) -> float:
        return self.said

    @property
    def label(self) -> str:
        if self.low == -np.inf:
            return f"P({'<=' if self.closed[1] else '<'} {self.high:.10g})"
        if self.high == np.inf:
            return f"P({'>=' if self.closed[0] else '>'} {self.low:.10g})"
        return f"P({self.low:.10g} to {self.high:.10g})"

    @property
    def quantiles(self) -> list[tuple[float, float]]:
        """(probability, value) pairs that say about the same; a range is taken as central."""
        prob = self.said if 0 < self.said < 1 else abs(self.said - _SOFT_CERTAINTY)
        if self.low == -np.inf:
            return [(prob, self.high)]
        if self.high == np.inf:
            return [(1 - prob, self.low)]
        return [((1 - prob) / 2, self.low), ((1 + prob) / 2, self.high)] if self.said else []

    def implied(self, draws: Any) -> Any:
        above = draws[0] >= self.low if self.closed[0] else draws[0] > self.low
        below = draws[0] <= self.high if self.closed[1] else draws[0] < self.high
        return (above & below).mean(-1)


@dataclass(frozen=True)
class Quantile:
    said: float
    prob: float

    @property
    def label(self) -> str:
        return f"{number(100 * self.prob)}% quantile"

    @property
    def quantiles(self) -> list[tuple[float, float]]:
        return [(self.prob, self.said)]

    def implied(self, draws: Any) -> Any:
        rank = min(int(self.prob * draws[0].shape[-1]), draws[0].shape[-1] - 1)
        return np.partition(draws[0], rank, axis=-1)[..., rank]


@dataclass(frozen=True)
class Limit:
    """A value that is never passed: `side` is -1 for a lower limit and 1 for an upper."""

    said: float
    side: int

    @property
    def label(self) -> str:
        return "upper limit" if self.side > 0 else "lower limit"

    def implied(self, draws: Any) -> Any:
        return draws[0].max(-1) if self.side > 0 else draws[0].min(-1)


@dataclass(frozen=True)
class Mean:
    said: float
    label = "mean"

    def implied(self, draws: Any) -> Any:
        return draws[0].mean(-1)


@dataclass(frozen=True)
class Deviation:
    said: float
    label = "sd"

    def implied(self, draws: Any) -> Any:
        return draws[0].std(-1, ddof=1)


@dataclass(frozen=True)
class Pearson:
    said: float
    label = "correlation"

    def implied(self, draws: Any) -> Any:
        one, other = (column - column.mean(-1, keepdims=True) for column in draws)
        return (one * other).sum(-1) / ((one**2).sum(-1) * (other**2).sum(-1)) ** 0.5


@dataclass(frozen=True)
class Custom:
    """One element of a user's statistic. `function` takes one set of draws, not a batch."""

    said: float
    label: str
    function: Callable[[Any], Any]

    def implied(self, draws: Any) -> Any:
        stacked = np.stack(draws, axis=-1)
        sets = stacked.reshape(-1, *stacked.shape[-2:])
        return np.array([self.function(one) for one in sets], float).reshape(stacked.shape[:-2])


type Statement = Mass | Quantile | Limit | Mean | Deviation | Pearson | Custom


@dataclass(frozen=True)
class Claim:
    """A statement about columns of a table of draws, from the judgement at index `origin`."""

    statement: Statement
    columns: tuple[int, ...]
    weight: float
    origin: int
