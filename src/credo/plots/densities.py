"""Distributions drawn from their draws."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter
from scipy.ndimage import gaussian_filter1d

_BINS = 120


def span(draws: np.ndarray) -> tuple[float, float]:
    """A range that shows the bulk, however heavy the tails."""
    finite = draws[np.isfinite(draws)].astype(float)
    if not finite.size:
        return 0.0, 1.0
    low, first, third, high = np.quantile(finite, [0.001, 0.1, 0.9, 0.999])
    if third > first:
        low, high = max(low, first - 2 * (third - first)), min(high, third + 2 * (third - first))
    return (low, high) if high > low else (low - 0.5, high + 0.5)


def use_log_scale_if_needed(axes: Axes, values: np.ndarray) -> bool:
    """Use a logarithmic x axis for positive values that span orders of magnitude."""
    finite = values[np.isfinite(values)]
    if not finite.size or finite.min() <= 0 or np.divide(*np.quantile(finite, [0.9, 0.1])) < 100:
        return False
    axes.set_xscale("log")
    axes.xaxis.set_minor_formatter(NullFormatter())
    return True


def density(
    axes: Axes,
    draws: np.ndarray,
    colour: Any,
    *,
    fill: bool = True,
    label: str | None = None,
    may_rescale: bool = True,
) -> None:
    draws = draws[np.isfinite(draws)].astype(float)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    if not draws.size:
        return
    if fill and may_rescale and draws.max() > 1:  # a share reads best on its plain scale
        use_log_scale_if_needed(axes, draws)
    is_log = axes.get_xscale() == "log"
    values = np.log(draws) if is_log else draws
    low, high = span(values)
    if (values == values.round()).all() and high - low < 60:
        edges = np.arange(np.floor(low) - 0.5, np.ceil(high) + 1)
        heights = np.histogram(values, edges)[0] / len(values)
        axes.stairs(heights, edges, color=colour, fill=fill, alpha=0.6, label=label)
        return
    counts, edges = np.histogram(values, _BINS, (low, high))
    width = (high - low) / _BINS
    heights = gaussian_filter1d(counts / (len(values) * width), 22 * len(values) ** -0.2)
    centres = edges[:-1] + width / 2
    centres = np.exp(centres) if is_log else centres
    axes.plot(centres, heights, color=colour, linewidth=1.8 if fill else 0.9, label=label)
    if fill:
        axes.fill_between(centres, heights, color=colour, alpha=0.2, linewidth=0)
    axes.set_ylim(0, max(axes.get_ylim()[1] * (len(axes.lines) > 1), 1.08 * heights.max()))
