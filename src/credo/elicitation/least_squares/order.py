"""Smooth quantiles and probabilities from sorted draws.

Each is a local fit over a window of order statistics, evenly spaced in normal scores. Draws come
as (variants, columns, size), where variant 0 is the point of interest and the others lie near it.
"""

import numpy as np
from scipy.special import ndtr, ndtri

_NODES = np.linspace(-1, 1, 17)
_SLOPE = _NODES / np.sum(_NODES**2)
_LEVEL = np.linalg.pinv(np.vander(_NODES, 3))[-1]
_AVERAGE = (1.1 - _NODES**2) / np.sum(1.1 - _NODES**2)


def at_scores(ordered: np.ndarray, columns: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Interpolate the order statistics; `columns` and `scores` broadcast together."""
    size = ordered.shape[-1]
    position = np.clip(ndtr(scores) * size - 0.5, 0, size - 1.001)
    index = position.astype(int)
    below = ordered[:, columns, index]
    return below + (position - index) * (ordered[:, columns, index + 1] - below)


def _window(
    ordered: np.ndarray, columns: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the score at each window's centre, each variant's level there, and the slope."""
    size = ordered.shape[-1]
    width = 0.45 if size < 2**12 else 0.3 if size < 2**15 else 0.15
    reach = ndtri(1 - 2 / size) - width
    centre = np.clip(scores, -reach, reach)
    values = at_scores(ordered, columns[:, None], centre[:, None] + width * _NODES)
    middle = values[0, :, len(_NODES) // 2]
    own = values[0] - middle[:, None]
    # The level is fitted for low bias, and its changes are averaged for low noise.
    levels = middle + own @ _LEVEL + (values - values[0]) @ _AVERAGE
    is_wild = (levels[0] < values[0, :, 6]) | (levels[0] > values[0, :, 10])
    return centre, np.where(is_wild, values[:, :, len(_NODES) // 2], levels), own @ _SLOPE / width


def quantiles(ordered: np.ndarray, columns: np.ndarray, scores: np.ndarray) -> np.ndarray:
    centre, levels, _ = _window(ordered, columns, scores)
    return np.where(centre == scores, levels, at_scores(ordered, columns, scores))


def smooth_shares(ordered: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    """P(draw <= value), for columns without ties."""
    size = ordered.shape[-1]
    pairs = zip(columns, values, strict=True)
    counted = np.array([ordered[0, column].searchsorted(value) for column, value in pairs]) / size
    centre, levels, slope = _window(ordered, columns, ndtri(counted))
    slope = np.maximum(slope, np.finfo(float).tiny)
    score = np.clip(centre + (values - levels[0]) / slope, -30, 30)
    # Smoothing may move a share by about its standard error, and no further.
    leeway = np.sqrt((counted * (1 - counted) + 1 / size) / size)
    share = np.clip(ndtr(score), counted - leeway, counted + leeway)
    return share - np.exp(-(score**2) / 2) / np.sqrt(2 * np.pi) * (levels - levels[0]) / slope


def counted_shares(ordered: np.ndarray, column: int, value: float) -> np.ndarray:
    """P(draw < value) and P(draw <= value) of each variant, which differ where draws are tied."""
    counts = [
        [row.searchsorted(value, side) for row in ordered[:, column]] for side in ("left", "right")
    ]
    return np.array(counts) / ordered.shape[-1]


def edge(ordered: np.ndarray, column: int, side: int) -> np.ndarray:
    """Where a column's draws end.

    Without an end, it is where about one in ten thousand lie beyond, however many are drawn.
    """
    outward = side * ordered[:, column, ::-side]
    size = outward.shape[-1]
    far = 2 * outward[:, size // 1000] - outward[:, size // 100]
    return side * np.minimum(outward[:, 0], far)
