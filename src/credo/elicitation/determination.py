"""From the slopes at a fit to what the answers do and do not determine."""

import numpy as np
import pandas as pd
from scipy import linalg

from credo.elicitation.fit import Fit
from credo.elicitation.least_squares.landscape import Slopes
from credo.elicitation.least_squares.spectrum import Spectrum
from credo.elicitation.study import Study
from credo.results.identifiability import Identifiability

_USUAL_IMPRECISION, _LEAST_IMPRECISION = 0.01, 0.001
_SIMULATION_ERROR = 0.0005, 0.001  # the range of gaps that exact answers leave
_WEAK, _NEGLIGIBLE = 0.5, 0.15
_CLOSE, _REACH = 0.1, 1.96  # a share of a value or of a prior's spread; standard errors


def identify(study: Study, fit: Fit, error: float, stated: float | None) -> Identifiability:
    """`error` is the fit's, and `stated` the expert's imprecision if it is known."""
    is_shown = ~study.coordinates.is_weight
    slopes, names = fit.slopes.of(is_shown), np.array(study.elements)[is_shown]
    spectrum = Spectrum.of(slopes)
    imprecision = stated or _estimated(study, spectrum, error)
    errors, directions = _axes(fit.slopes, is_shown, spectrum, imprecision)

    everything = [
        e for n, h in study.hypers.items() if not h.is_weight for e in study.elements_of(n)
    ]
    live = set(names[spectrum.is_live].tolist())
    unjudged = [name for name in everything if name not in live]
    undetermined = [{name: 1.0} for name in unjudged]
    undetermined += [
        c for c in _combinations(spectrum.directions[spectrum.is_null], names) if c.keys() & live
    ]
    weak = _combinations(directions[errors > _WEAK], names)
    named = {name for combination in (*undetermined, *weak) for name in combination}
    table = _table(study, fit, errors[:, None] * directions * slopes.units).set_axis(names)
    bounds = np.c_[study.coordinates.lower, study.coordinates.upper][is_shown]
    is_loose = (table[["lower", "upper"]].to_numpy() == bounds).any(1)
    if is_shown.all():  # no answers fix a flow closely, and they are not meant to
        exact = _axes(fit.slopes, is_shown, spectrum, np.clip(error, *_SIMULATION_ERROR))
        is_loose |= _is_loose(slopes, study.coordinates.is_bounded, *exact)
    weak += [{name: 1.0} for name in names[is_loose].tolist() if name not in named]

    table = table.reindex(everything).assign(status="determined")
    table["value"] = study.element_values(fit.free)
    for status, combinations in (("weak", weak), ("undetermined", undetermined)):
        table.loc[list({name for each in combinations for name in each}), "status"] = status
    is_open = table.status == "undetermined"
    table.loc[is_open, "standard_error"] = np.inf
    table.loc[is_open, ["lower", "upper"]] = study.element_bounds[is_open]
    return Identifiability(undetermined, weak, unjudged, table, imprecision, not is_shown.all())


def _estimated(study: Study, spectrum: Spectrum, error: float) -> float:
    count = len(study.weighed)
    spare = count - np.sum(~spectrum.is_null) - study.coordinates.is_weight.sum()
    # With no statement to spare, any answers can be met, and the fit says nothing of their error.
    if spare <= 1:
        return max(_USUAL_IMPRECISION, error if study.coordinates.is_weight.any() else 0)
    return float(max(error * (count / spare) ** 0.5, _LEAST_IMPRECISION))


def _axes(
    slopes: Slopes, is_shown: np.ndarray, spectrum: Spectrum, imprecision: float
) -> tuple[np.ndarray, np.ndarray]:
    """Standard errors, and their directions in natural units. Null directions are left out.

    A whole slack counts as one error, since the quantiles of a count are often rounded alike.
    """
    rows = slopes.units / np.hypot(imprecision, slopes.slack)[:, None]
    both = np.stack([slopes.jacobian, slopes.noise]) * rows
    if not is_shown.all():  # what a flow's weights could explain as well tells nothing
        left, values, _ = np.linalg.svd(both[0][:, ~is_shown], full_matrices=False)
        both -= left * (1 - 1 / np.hypot(1, values)) @ (left.T @ both)
    held = spectrum.directions[~spectrum.is_null]
    signal, noise = both[..., is_shown] @ held.T
    _, values, turn = np.linalg.svd(signal, full_matrices=False)
    squares = np.maximum(values**2 - np.sum((noise @ turn.T) ** 2, 0), values**2 / 9)
    return np.maximum(squares, 1e-300) ** -0.5, turn @ held


def _is_loose(
    slopes: Slopes, is_bounded: np.ndarray, errors: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    """Whether an interval passes a tenth of a value, or for a location, of its prior's spread.

    That spread is known by the scale which moves the same targets in the same proportions.
    """
    reach = _REACH * np.linalg.norm(errors[:, None] * directions, axis=0) * slopes.units
    sizes = np.maximum(np.linalg.norm(slopes.moves, axis=0), 1e-300)
    likeness = (slopes.moves / sizes).T @ (slopes.moves / sizes)[:, is_bounded]
    is_own = likeness >= np.maximum(likeness.max(1, keepdims=True, initial=0) - 0.05, 0.9)
    narrowest = (sizes * np.sqrt(np.maximum(1 - 2 * reach, 0)))[is_bounded] / sizes[:, None]
    spreads = np.where(is_own, narrowest, np.inf).min(1, initial=np.inf)
    return reach > _CLOSE * np.where(is_bounded, 1, np.minimum(spreads, slopes.units))


def _table(study: Study, fit: Fit, spread: np.ndarray) -> pd.DataFrame:
    """`spread` has a row for each independent error in the coordinates that are shown."""
    coordinates, is_shown = study.coordinates, ~study.coordinates.is_weight
    steps = np.zeros((len(spread), len(fit.free)))
    steps[:, is_shown] = spread
    sizes = np.linalg.norm(steps, axis=0)
    short = 1e-3 / np.maximum(abs(steps / fit.slopes.units).max(1, keepdims=True), 1e-3)
    up, down = (coordinates.elements(fit.free + sign * short * steps) for sign in (1, -1))
    errors = np.linalg.norm((up - down) / (2 * short), axis=0)
    # Variances add up, so a scale that is a small part of the spread may as well be zero.
    # Upwards, the interval is even in the scale itself, which is the more cautious.
    rate = 2 * fit.slopes.entropy * coordinates.is_bounded * (abs(fit.slopes.entropy) > 0.2)
    ends = []
    for sign in (-1, 1):
        step, power = sign * _REACH * sizes, np.where(rate * sign < 0, rate, rate / 2)
        step = np.where(rate, np.log(np.maximum(1 + power * step, 0)) / power, step)
        end = coordinates.natural(fit.free + step)
        joint = coordinates.elements(fit.free) + sign * _REACH * errors
        end = np.where(coordinates.is_structured, joint, end)
        ends.append(np.where(abs(end) < 1e100, np.where(abs(end) < 1e-100, 0, end), sign * np.inf))
    columns = {"value": np.nan, "standard_error": errors, "lower": ends[0], "upper": ends[1]}
    return pd.DataFrame(columns)[is_shown]


def _combinations(directions: np.ndarray, names: np.ndarray) -> list[dict[str, float]]:
    """Rewrite a basis so that each direction moves as few hyperparameters as it can."""
    if not len(directions):
        return []
    pivots = np.sort(linalg.qr(directions, mode="r", pivoting=True)[1][: len(directions)])
    combinations = []
    for row in np.linalg.solve(directions[:, pivots], directions):
        kept = np.flatnonzero(np.abs(row) > _NEGLIGIBLE * np.abs(row).max())
        scaled = row[kept] / np.abs(row).max() * np.sign(row[kept[0]])
        combinations.append(dict(zip(names[kept].tolist(), scaled.tolist(), strict=True)))
    return combinations
