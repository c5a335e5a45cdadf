"""Rank-normalised R-hat and effective sample sizes (Vehtari and others, 2021).

They equal ArviZ's, and take many elements at once where ArviZ takes one at a time.
"""

import functools
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import fft, special

from credo.runtime.tasks import results_of
from credo.text import element_names

_NUMBERS_A_BATCH = 2**17
_PLAINLY_UNMIXED = 1.1
_COLUMNS = ["r_hat", "ess_bulk", "ess_tail", "own_r_hat"]


def mixing(draws: Mapping[str, np.ndarray], superchains: int = 0) -> pd.DataFrame:
    """A row for each element of arrays of shape (chains, draws, ...); NaN for a constant.

    `own_r_hat` takes each chain about its own mean, and so says whether it mixes alone.

    If chain k shares its start with chain k + `superchains`, R-hat is nested (Margossian and
    others, 2024), which short chains can pass. Chains that part for different modes would pass
    too, so the plain one stands wherever it is large.
    """
    labels = [label for name, a in draws.items() for label in element_names(name, a.shape[2:])]
    arrays = [array.reshape(*array.shape[:2], -1) for array in draws.values()]
    chains, length, _ = arrays[0].shape
    if length < 8:
        return pd.DataFrame(np.nan, labels, _COLUMNS)
    width = max(_NUMBERS_A_BATCH // (chains * length), 1)
    series = [array[..., at] for array in arrays for at in range(array.shape[2])]
    batches = [series[start : start + width] for start in range(0, len(series), width)]
    return pd.DataFrame(
        np.vstack(results_of(functools.partial(_of_batch, superchains), batches)), labels, _COLUMNS
    )


def _of_batch(superchains: int, series: list[np.ndarray]) -> np.ndarray:
    whole = np.array(series, float)
    half = whole.shape[-1] // 2
    split = np.concatenate([whole[..., :half], whole[..., -half:]], 1)
    with np.errstate(all="ignore"):
        ordered = np.sort(whole.reshape(len(whole), -1))
        low, high = np.quantile(ordered, [0.05, 0.95], axis=1)[..., None, None]
        scores = _normal_scores(split)
        folded = _normal_scores(abs(split - np.median(split, (1, 2), keepdims=True)))
        halves = scores.reshape(len(whole), 2, -1, half)
        r_hat = np.fmax(_r_hat(scores), _r_hat(folded))
        if superchains:
            owners = np.tile(np.arange(whole.shape[1]) % superchains, 2)
            nested = np.fmax(_nested_r_hat(scores, owners), _nested_r_hat(folded, owners))
            r_hat = np.where(r_hat > _PLAINLY_UNMIXED, r_hat, nested)
        table = np.column_stack(
            [
                r_hat,
                _ess(scores),
                np.minimum(_ess((split <= low) * 1.0), _ess((split <= high) * 1.0)),
                _r_hat((halves - halves.mean((1, 3), keepdims=True)).reshape(scores.shape)),
            ]
        )
        # Rounding alone moves a constant such as a correlation matrix's diagonal.
        is_constant = ~(ordered[:, -1] - ordered[:, 0] > 1e-14 * abs(ordered[:, 0]))
    return np.where(is_constant[:, None], np.nan, table)


def _normal_scores(chains: np.ndarray) -> np.ndarray:
    flat = chains.reshape(len(chains), -1)
    count, order = flat.shape[1], np.argsort(flat)
    ordered, places = np.take_along_axis(flat, order, 1), np.arange(count)
    is_first = np.diff(ordered, prepend=np.nan) != 0
    first = np.maximum.accumulate(places * is_first, 1)
    last = np.minimum.accumulate(np.where(np.roll(is_first, -1, 1), places, count)[:, ::-1], 1)
    of_twice_rank = special.ndtri((np.arange(2 * count) / 2 + 5 / 8) / (count + 1 / 4))
    scores = np.empty_like(flat)
    np.put_along_axis(scores, order, of_twice_rank[first + last[:, ::-1]], 1)
    return scores.reshape(chains.shape)


def _r_hat(chains: np.ndarray) -> np.ndarray:
    between, within = chains.mean(2).var(1, ddof=1), chains.var(2, ddof=1).mean(1)
    return np.sqrt(between / within + 1 - 1 / chains.shape[2])


def _nested_r_hat(chains: np.ndarray, owners: np.ndarray) -> np.ndarray:
    means, variances = chains.mean(2), chains.var(2, ddof=1)
    groups = [owners == owner for owner in np.unique(owners)]
    between = np.var([means[:, own].mean(1) for own in groups], 0, ddof=1)
    within = np.mean(
        [means[:, own].var(1, ddof=1) + variances[:, own].mean(1) for own in groups], 0
    )
    return np.sqrt(1 + between / within)


def _ess(chains: np.ndarray) -> np.ndarray:
    """By Geyer's initial monotone sequence of sums of neighbouring autocorrelations."""
    _, count, length = chains.shape
    means, padded = chains.mean(2, keepdims=True), fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(chains - means, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(1)
    covariance = fft.irfft(power, padded)[:, :length] / length
    within = covariance[:, :1] * length / (length - 1)
    rho = 1 - (within - covariance) / (covariance[:, :1] + means.var(1, ddof=1))
    rho[:, 0] = 1
    pairs = max((length - 1) // 2, 1)
    even, sums = rho[:, : 2 * pairs : 2], rho[:, : 2 * pairs].reshape(-1, pairs, 2).sum(2)
    end = np.minimum(np.cumprod(sums > 0, 1).sum(1), pairs - 1)[:, None]
    kept = np.minimum.accumulate(sums, 1) * (np.arange(pairs) < end)
    last, last_sum = (np.take_along_axis(a, end, 1)[:, 0] for a in (even, sums))
    time = -1 + 2 * kept.sum(1) + np.where((last > 0) | (last_sum >= 0), last, 0)
    total = count * length
    return np.where(
        covariance[:, 0] + means.var((1, 2)) > 0,
        total / np.maximum(time, 1 / np.log10(total)),
        total,
    )
