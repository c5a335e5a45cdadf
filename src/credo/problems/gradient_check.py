"""Compare a gradient with differences of the values."""

from typing import NamedTuple

import numpy as np

from credo.problems.sums import Working
from credo.runtime.differences import Stencil

# In widths. Each is tried only for the elements that still disagree.
_STEPS = 1e-6, 1e-5, 1e-4, 1e-3, 1e-7, 1e-8, 1e-2, 1e-9
_TOLERANCE = 1e-3


class Comparison(NamedTuple):
    """By natural values. An element `agrees` unless differences are steady and say otherwise."""

    gradient: np.ndarray
    differences: np.ndarray
    relative_error: np.ndarray
    agrees: np.ndarray


def compare(
    function: Working, point: np.ndarray, widths: np.ndarray, elements: np.ndarray
) -> Comparison:
    inner = function.box.inner
    with np.errstate(all="ignore"):
        centre = function(point[None])
        value, given = centre.values[0], centre.gradients[0, elements]
        sizes = np.maximum(widths, 1e-3 * abs(point))
        found, errors = np.full((2, len(_STEPS), len(elements)), np.nan)
        for at, step in enumerate(_STEPS):
            if not (open_ := np.flatnonzero(~(errors < _TOLERANCE).any(0))).size:
                break
            stencil, own = Stencil.around(point, step * sizes, *inner.ends), elements[open_]
            slopes = stencil.derivatives(value, function(stencil.rows(own)).values, own)
            scale = np.maximum(abs(slopes), abs(given[open_])) + np.finfo(float).tiny
            found[at, open_], errors[at, open_] = slopes, abs(slopes - given[open_]) / scale
        closest = np.argmin(np.nan_to_num(errors, nan=np.inf), 0), np.arange(len(elements))
        # Noise or a kink makes differences vary with the step, and they then prove nothing.
        ladder = found[np.argsort(_STEPS)]
        rounding = 1e-13 * abs(value) / (np.sort(_STEPS)[:-1, None] * sizes[elements])
        gaps = abs(ladder[:-1] - given)
        is_steady = (abs(np.diff(ladder, axis=0)) < 0.01 * gaps) & (gaps > rounding)
        is_wrong = ~(errors[closest] < _TOLERANCE) & (is_steady[:-1] & is_steady[1:]).any(0)
        is_wrong |= ~np.isfinite(given)
        steady = ladder[np.argmax(is_steady, 0), closest[1]]
        differences = np.where(is_wrong & is_steady.any(0), steady, found[closest])
        slope = inner.scales.slope(inner.scales.natural(point))[elements]
    return Comparison(given / slope, differences / slope, errors[closest], ~is_wrong)
