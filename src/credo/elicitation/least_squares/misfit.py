"""Residuals: how far draws are from what was said, on the scale of a probability."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from credo.elicitation.least_squares import order
from credo.elicitation.least_squares.stated import Stated
from credo.judgements.statements import (
    Claim,
    Custom,
    Deviation,
    Limit,
    Mass,
    Pearson,
    Quantile,
)
from credo.runtime.devices import sorted_rows

# About the probability that changes hands when a normal distribution moves by one standard
# deviation. A log standard deviation and a Fisher-transformed correlation count the same.
SHIFT = 0.3
_LIMIT_WEIGHT, _LIMIT_MARGIN = 20.0, 0.01
_BROKEN_WEIGHT = 3.0
_LEAST_STRETCH = 1e-30
_BLOCK, _FEW_VALUES = 64, 8


@dataclass(frozen=True, eq=False)
class Frame:
    """How residuals are measured near one point. It is held fixed while a step is tried.

    Attributes:
        spread: The model's own spread of each column.
        stretch: How many times wider than stated each column is.
        by_value: Columns whose quantiles are compared as values, not as probabilities.
        by_log: Those among them that are compared as logarithms.
        has_ties: Columns with point masses.
        is_one_sided: Rows that count only when positive.
        slack: How far each row may be from zero and still be met. A quantile on a point mass is
            measured from the middle of that mass, and is met anywhere within it.
        scales: The unit of each claim that is neither a quantile nor a probability.
    """

    is_rough: bool
    spread: np.ndarray
    centre: np.ndarray
    stretch: np.ndarray
    by_value: np.ndarray
    by_log: np.ndarray
    has_ties: np.ndarray
    is_one_sided: np.ndarray
    slack: np.ndarray
    scales: np.ndarray

    def excess(self, residuals: np.ndarray) -> np.ndarray:
        """What lies beyond a limit, or beyond the slack."""
        return residuals - self.allowed(residuals)

    def allowed(self, residuals: np.ndarray) -> np.ndarray:
        """The nearest residuals that would be met."""
        return np.clip(residuals, np.where(self.is_one_sided, -np.inf, -self.slack), self.slack)


class Misfit:
    """The residuals of a set of claims.

    Rough residuals compare quantiles with stated values, which shows the way from any distance.
    Fine ones compare probabilities, which is what the expert is accurate in. A target whose spread
    was never stated stays with values: any probability near a half could be met by widening it.

    Attributes:
        claims: The claim behind each residual but the last, which counts draws that are not
            finite. The first `count` are those given. The rest serve comparison by value: the
            upper end of each range, and the logarithm of each stated spread.
    """

    def __init__(self, claims: list[Claim], columns: int) -> None:
        self.count, self.stated = len(claims), Stated.of(claims, columns)
        self.is_used = np.isin(np.arange(columns), [c for claim in claims for c in claim.columns])
        ranges = [claim for claim in claims if len(getattr(claim.statement, "quantiles", ())) > 1]
        self._spanned = np.flatnonzero(~np.isnan(self.stated.scores[0]))
        by_column = {claim.columns[0]: claim for claim in claims}
        self.claims = [*claims, *ranges, *(by_column[int(column)] for column in self._spanned)]

        weights = np.array([claim.weight for claim in self.claims])
        self._roots = np.append(np.sqrt(weights / weights[: self.count].mean()), _BROKEN_WEIGHT)
        self._margins, self._probs = np.zeros((2, len(self._roots)))
        self._is_limit, self._is_only_guide = np.zeros((2, len(self._roots)), bool)
        pairs, ends, self._others = [], [], []
        for row, claim in enumerate([*claims, *ranges]):
            said, column, is_given = claim.statement, claim.columns[0], row < self.count
            if not isinstance(said, Mass | Quantile):
                self._others.append(row)
                self._is_limit[row] = isinstance(said, Limit)
                self._is_only_guide[row] = not self.stated.is_placed[column]
                continue
            own = said.quantiles[:1] if is_given else said.quantiles[1:]
            pairs += [(row, column, ndtri(prob), value) for prob, value in own]
            if is_given:
                low, high = (
                    (said.low, said.high) if isinstance(said, Mass) else (-np.inf, said.said)
                )
                ends += [(row, column, s, v) for s, v in ((-1, low), (1, high)) if np.isfinite(v)]
                self._probs[row] = said.prob - (high == np.inf)
        self._pairs, self._ends = _table(pairs), _table(ends)
        self._tail_weights = tail_weight(np.abs(self._probs))

    def frame(self, draws: np.ndarray, *, rough: bool, comparable: bool = False) -> Frame:
        """Choose units from (columns, size) draws. `comparable` units suit distant points."""
        stated, ordered = self.stated, np.sort(_mended(draws[:, :1024])[0])
        low, centre, high = ordered[:, [163, 512, 860]].T
        spread = np.where(high > low, (high - low) / 2, ordered.std(-1))
        fallback = np.where(np.isnan(stated.spread), stated.size, stated.spread)
        spread = np.where((spread > 0) & (not comparable), spread, np.nan_to_num(fallback, nan=1))
        has_ties = (ordered[:, 4:] == ordered[:, :-4]).any(-1)
        by_value = rough | (np.isnan(stated.spread) & ~has_ties)
        if has_ties.any() and not comparable:
            by_value &= ~self._is_coarse(ordered)
        by_log = (rough and not comparable) & (ordered[:, 0] > 0) & (stated.log_spread > 0)
        stretch = spread / stated.spread
        own = self._stretch(ordered[None], by_log)[0]
        stretch[self._spanned] = np.where(own > _LEAST_STRETCH, own, stretch[self._spanned])
        # Where limits are all that place a target, the rough search heads for them.
        is_one_sided = self._is_limit & ~(rough & self._is_only_guide)
        scales = np.array(
            [self.scale(self.claims[row], draws, spread, comparable) for row in self._others]
        )
        kinds = by_value, by_log, has_ties, is_one_sided
        slack = self._slack(draws, has_ties & ~by_value)
        return Frame(rough, spread, centre, stretch, *kinds, slack, scales)

    def _is_coarse(self, ordered: np.ndarray) -> np.ndarray:
        """Columns of a few values that span those stated, so that only their shares can move."""
        _, columns, _, values = self._ends
        is_coarse = (ordered[:, 1:] != ordered[:, :-1]).sum(-1) < _FEW_VALUES
        is_coarse &= ordered[:, 0] < ordered[:, -1]
        is_coarse[
            columns[(values < ordered[columns, 0] - 1) | (values > ordered[columns, -1] + 1)]
        ] = 0
        return is_coarse

    def _slack(self, draws: np.ndarray, is_tied: np.ndarray) -> np.ndarray:
        slack = np.zeros(len(self._roots))
        rows, columns, _, values = (part[is_tied[self._ends[1]]] for part in self._ends)
        for row, column, value in zip(rows, columns, values, strict=True):
            if isinstance(self.claims[row].statement, Quantile):
                slack[row] = np.count_nonzero(draws[column] == value) / draws.shape[-1] / 2
        return slack * self._tail_weights * self._roots

    def _stretch(self, ordered: np.ndarray, by_log: np.ndarray) -> np.ndarray:
        """The distance between the outermost stated quantiles, implied over said."""
        columns = self._spanned
        implied = order.at_scores(ordered, columns, self.stated.scores[:, columns])
        low, high = self.stated.values[:, columns]
        plain = (implied[:, 1] - implied[:, 0]) / (high - low)
        if by_log.any():
            plain = np.where(
                by_log[columns], np.log(implied[:, 1] / implied[:, 0]) / np.log(high / low), plain
            )
        return np.maximum(plain, _LEAST_STRETCH)

    def scale(self, claim: Claim, draws: np.ndarray, spread: np.ndarray, comparable: bool) -> float:
        """The unit of one claim, given the spread of each column."""
        column, said = claim.columns[0], claim.statement
        if not isinstance(said, Custom):
            return (
                spread[column]
                if np.isnan(self.stated.spread[column])
                else self.stated.spread[column]
            )
        # What one draw adds to the statistic's sampling error plays the part of a spread.
        blocks = _mended(draws[list(claim.columns), :1024])[0]
        blocks = blocks[:, np.random.default_rng(0).permutation(1024)].reshape(
            len(blocks), -1, _BLOCK
        )
        scale = 0 if comparable else said.implied(blocks).std() * _BLOCK**0.5
        return scale if scale > 1e-12 * abs(said.said) else abs(said.said) or 1.0

    def residuals(self, draws: np.ndarray, frame: Frame) -> np.ndarray:
        """Map (variants, columns, size) draws to (variants, claims + 1) residuals."""
        ordered = sorted_rows(draws)
        result = np.zeros((len(draws), len(self.claims) + 1))
        if not np.isfinite(ordered[..., [0, -1]]).all():
            draws, broken = _mended(draws)
            ordered = sorted_rows(draws)
            result[:, -1] = broken[:, self.is_used].max(-1)
        self._add_values(result, ordered, frame)
        self._add_probabilities(result, ordered, frame)
        if frame.is_rough:
            folds = np.log(self._stretch(ordered, frame.by_log)) * frame.by_value[self._spanned]
            result[:, -1 - len(self._spanned) : -1] = SHIFT * folds
        for row, scale in zip(self._others, frame.scales, strict=True):
            result[:, row] = _other(self.claims[row], draws, ordered, scale, frame.is_rough)
        return result * self._roots + self._margins

    def _add_values(self, result: np.ndarray, ordered: np.ndarray, frame: Frame) -> None:
        rows, columns, scores, values = (
            part[frame.by_value[self._pairs[1]]] for part in self._pairs
        )
        if not rows.size:
            return
        implied = order.quantiles(ordered, columns, scores)
        spread = np.where(np.isnan(self.stated.spread), frame.spread, self.stated.spread)[columns]
        log_spread = self.stated.log_spread[columns]
        gaps = np.where(
            frame.by_log[columns],
            np.log(implied / values) / log_spread,
            (values - implied) / spread,
        )
        result[:, rows] = SHIFT * gaps

    def _add_probabilities(self, result: np.ndarray, ordered: np.ndarray, frame: Frame) -> None:
        rows, columns, signs, values = (part[~frame.by_value[self._ends[1]]] for part in self._ends)
        if not rows.size:
            return
        shares = order.smooth_shares(ordered, columns, values)
        for at in np.flatnonzero(frame.has_ties[columns]):
            said = self.claims[rows[at]].statement
            under, up_to = order.counted_shares(ordered, columns[at], values[at])
            if isinstance(said, Mass):
                shares[:, at] = (
                    up_to if said.closed[int(signs[at] > 0)] == (signs[at] > 0) else under
                )
            elif isinstance(said, Quantile):
                shares[:, at] = (under + up_to) / 2
        np.add.at(result, (slice(None), rows), signs * shares)
        result[:, rows] = (result[:, rows] - self._probs[rows]) * self._tail_weights[rows]

    def shifted(self, errors: np.ndarray) -> "Misfit":
        """As if each stated number but the limits had been off by one of these errors."""
        other = copy.copy(self)
        other._margins = self._margins.copy()
        other._margins[: self.count] += errors * ~self._is_limit[: self.count]
        return other

    def tighten(self, residuals: np.ndarray) -> bool:
        """Aim a little inside each limit that is still crossed; say whether there was one."""
        is_crossed = self._is_limit & (residuals > self._margins)
        self._margins += is_crossed * (residuals - self._margins + _LIMIT_MARGIN)
        return bool(is_crossed.any())


def tail_weight(prob: np.ndarray) -> np.ndarray:
    """A slip of one point matters more at 0.1% than at 5%, and the same from 5% to 95%."""
    variance = np.where((prob > 0) & (prob < 1), prob * (1 - prob), 1)
    return np.sqrt(np.maximum(0.05 * 0.95 / variance, 1))


def _other(
    claim: Claim, draws: np.ndarray, ordered: np.ndarray, scale: float, rough: bool
) -> np.ndarray:
    said = claim.statement
    if isinstance(said, Limit):
        beyond = said.side * (order.edge(ordered, claim.columns[0], said.side) - said.said) / scale
        return (SHIFT if rough else _LIMIT_WEIGHT) * beyond
    implied = said.implied([draws[:, column] for column in claim.columns])
    if isinstance(said, Deviation):
        return SHIFT * np.log(implied / said.said)
    if isinstance(said, Pearson):
        return SHIFT * (np.arctanh(0.99 * np.nan_to_num(implied)) - np.arctanh(0.99 * said.said))
    return SHIFT * (implied - said.said) / scale


def _mended(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Put finite draws in the place of others, and return the share of each column replaced."""
    is_finite = np.isfinite(draws)
    if is_finite.all():
        return draws, np.zeros(draws.shape[:-1])
    lowest = np.where(is_finite, draws, np.inf).min(-1, keepdims=True)
    highest = np.where(is_finite, draws, -np.inf).max(-1, keepdims=True)
    filler = np.nan_to_num(np.where(draws > 0, highest, lowest), posinf=0, neginf=0)
    return np.where(is_finite, draws, filler), 1 - is_finite.mean(-1)


def _table(rows: Sequence[tuple[int, int, float, float]]) -> tuple[np.ndarray, ...]:
    table = np.array(rows, float).reshape(-1, 4).T
    return table[0].astype(int), table[1].astype(int), table[2], table[3]
