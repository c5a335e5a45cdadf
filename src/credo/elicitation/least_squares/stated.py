"""What the claims say about the location and spread of each column, before any fitting."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from credo.judgements.statements import Claim, Deviation, Limit, Mean, Statement

_ROUNDING = 0.005


@dataclass(frozen=True, eq=False)
class Stated:
    """Each array has an entry for each column, and NaN where nothing is said.

    Attributes:
        spread: As a standard deviation.
        log_spread: The same for the logarithm, if the stated quantiles are positive; else NaN.
        size: The magnitude of the stated values.
        scores, values: Of shape (2, columns): the outermost stated quantiles, if they differ.
        is_placed: Whether anything but limits says where the column lies.
    """

    spread: np.ndarray
    log_spread: np.ndarray
    size: np.ndarray
    scores: np.ndarray
    values: np.ndarray
    is_placed: np.ndarray

    @classmethod
    def of(cls, claims: list[Claim], columns: int) -> "Stated":
        about: dict[int, list[Statement]] = defaultdict(list)
        for claim in claims:
            about[claim.columns[0]].append(claim.statement)
        table = np.full((8, columns), np.nan)
        for column, statements in about.items():
            table[:, column] = _read(statements)
        return cls(table[0], table[1], table[2], table[3:5], table[5:7], table[7] == 1)


def _read(statements: list[Statement]) -> list[float]:
    pairs = [pair for statement in statements for pair in getattr(statement, "quantiles", ())]
    probs, values = np.array(pairs).reshape(-1, 2).T
    means = [s.said for s in statements if isinstance(s, Mean)]
    limits = [s.said for s in statements if isinstance(s, Limit)]
    places = np.array([*values, *means, *limits])
    reach = np.ptp(ndtri(probs)) if pairs else 0

    spreads = [np.ptp(values) / reach] if reach else []
    spreads += [s.said for s in statements if isinstance(s, Deviation)]
    spreads += [np.ptp(places) / 4] if limits else []
    # Quantiles that are all tied are as close as rounding can make them.
    spreads += [_ROUNDING * (abs(values[0]) or 1)] if reach else []
    log_spread = np.nan
    if pairs and values.min() > 0:
        log_spread = np.ptp(np.log(values)) / reach if reach and np.ptp(values) else 1
    size = (np.ptp(places) or abs(places[0]) or np.nan) if places.size else np.nan
    outermost = [np.nan] * 4
    if reach and np.ptp(values):
        outermost = [ndtri(probs.min()), ndtri(probs.max()), values.min(), values.max()]
    return [next(filter(None, spreads), np.nan), log_spread, size, *outermost, bool(pairs or means)]
