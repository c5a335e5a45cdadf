"""Draws as the few numbers that the page plots."""

from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

_POINTS, _MOST_BARS = 160, 60


def curve(draws: np.ndarray, marks: list[float] | None = None) -> dict[str, Any]:
    """A density over the bulk of the draws and any `marks`; or for counts, each one's share."""
    draws = np.asarray(draws, float)
    if not len(draws := draws[np.isfinite(draws)]):
        return {"x": [], "y": [], "is_discrete": False}
    least, lower, upper, most = np.quantile(draws, [0.002, 0.1, 0.9, 0.998])
    bulk = upper - lower or most - least or 1.0
    ends = [max(least, lower - bulk), min(most, upper + bulk), *(marks or ())]
    low, high = min(ends), max(ends)
    if is_whole := (draws == draws.round()).all():
        step = np.ceil((high - low + 1) / _MOST_BARS)
        edges = np.arange(np.floor(low) - 0.5, high + step, step)
    else:
        margin = 0.08 * (high - low or 1)
        edges = np.linspace(
            max(low - margin, min(low, draws.min())),
            min(high + margin, max(high, draws.max())),
            _POINTS + 1,
        )
    width = edges[1] - edges[0] or 1.0
    heights = np.histogram(draws, edges)[0] / len(draws) / width
    if not is_whole:
        heights = gaussian_filter1d(heights, np.clip(0.075 * bulk / width, 0.5, 12))
    return {
        "x": (edges[:-1] + width / 2).tolist(),
        "y": heights.tolist(),
        "is_discrete": bool(is_whole),
    }
