"""What a step both ways along one coordinate shows, and how long the next should be.

A step is tuned to move the draws by a tenth of their spread, and so measures the coordinate's unit.
"""

from typing import NamedTuple

import numpy as np

EFFECT, DRAWS, KEPT_DRAWS = 0.1, 256, 32


class Probe(NamedTuple):
    """All but `step` and `effect` are for a unit of the coordinate; see `Slopes`.

    Attributes:
        effect: How much the step did: `EFFECT` is right.
        changes: Of a few draws of each column, in spreads.
    """

    step: float
    effect: float
    entropy: float
    growth: float
    moves: np.ndarray
    scatters: np.ndarray
    changes: np.ndarray


def probe(
    step: float,
    draws: list[np.ndarray],
    widened: float,
    spread: np.ndarray,
    has_ties: np.ndarray,
    is_used: np.ndarray,
) -> Probe:
    """`draws` are those a step up, here and a step down. The step has `widened` the entropy."""
    higher, middle, lower = (each[:, :DRAWS] for each in draws)
    change = _without_nan((higher - lower) / (2 * spread[:, None])).clip(-1, 1)
    moved, scatter = _sizes(change) * is_used
    effect, bend = abs(widened) / 2, 0.0
    if moved.size and has_ties[most := moved.argmax()]:
        # Single draws of a count jump about, so go by the shift of their distribution.
        shifts = _without_nan(np.sort(draws[0][most]) - np.sort(draws[2][most]))
        effect = max(np.abs(shifts / (2 * spread[most])).clip(max=2).mean(), effect)
    elif moved.size:
        second = higher[most] + lower[most] - 2 * middle[most]
        bends = np.sort(_without_nan(second / (higher[most] - lower[most])))
        low, bend, high = bends[DRAWS // 4 :: DRAWS // 4] * (moved[most] > 1e-9)
        effect = max(moved[most], min(max(high - low, 2 * abs(bend)), 2) / 4, effect)
    if not np.isfinite(widened + effect):
        effect, widened = 1.0, 0.0
    sizes = moved * spread / step, scatter * spread / step
    kept = change[:, :KEPT_DRAWS] * is_used[:, None] / step
    return Probe(step, effect, widened / step, 2 * bend / step, *sizes, kept)


def next_step(last: Probe, longest: float, is_first: bool) -> tuple[float, bool]:
    """The step to take from now on, and whether the last one will do."""
    if last.effect < 1e-13:  # either nothing depends on it, or the step is lost in rounding
        step = min(last.step * 1e6, longest) if is_first else EFFECT
        return step, not is_first or last.step == longest
    step = min(last.step * EFFECT / last.effect * (0.1 if last.effect > 0.8 else 1), longest)
    return step, 0.3 < step / last.step < 4


def _sizes(changes: np.ndarray) -> np.ndarray:
    """Each row's typical size, and typical departure from its median, unswayed by heavy tails."""
    low, middle, high = np.sort(changes)[:, [41, 128, 214]].T
    scatter = 0.4 * (high - low)
    if not scatter.all():  # in a discrete quantity most draws stay put, and a few jump
        scatter = np.where(scatter, scatter, np.abs(changes - middle[:, None]).mean(-1))
    return np.array([np.hypot(middle, scatter), scatter])


def _without_nan(array: np.ndarray) -> np.ndarray:
    array[np.isnan(array)] = 0
    return array
