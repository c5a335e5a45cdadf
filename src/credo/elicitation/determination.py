"""From the slopes at a fit to what the answers do and do not determine."""

import numpy as np
import pandas as pd
from scipy import linalg

from credo.elicitation.fit import Fit
from credo.elicitation.least_squares.spectrum import Spectrum
from credo.elicitation.study import Study
from credo.results.identifiability import Identifiability
from credo.text import element_names

_USUAL_IMPRECISION, _LEAST_IMPRECISION = 0.01, 0.001
_WEAK = 0.5
_NEGLIGIBLE = 0.15


def identify(study: Study, fit: Fit, error: float) -> Identifiability:
    spectrum, names = Spectrum.of(fit.slopes), np.array(study.elements)
    count = sum(claim.weight > 0 for claim in study.claims)
    spare = count - np.sum(~spectrum.is_null)
    # With no statement to spare, any answers can be met, and the fit says nothing of their error.
    imprecision = (
        max(error * (count / spare) ** 0.5, _LEAST_IMPRECISION) if spare > 1 else _USUAL_IMPRECISION
    )
    errors = imprecision / np.maximum(spectrum.values, 1e-300)
    is_weak = ~spectrum.is_null & (spectrum.is_faint | (errors > _WEAK))

    everything = [
        e for name, hyper in study.hypers.items() for e in element_names(name, hyper.shape)
    ]
    live = set(names[spectrum.is_live])
    undetermined = [{name: 1.0} for name in everything if name not in live]
    undetermined += [
        c for c in _combinations(spectrum.directions[spectrum.is_null], names) if c.keys() & live
    ]
    weak = _combinations(spectrum.directions[is_weak], names)

    coordinates, units = study.coordinates, fit.slopes.units
    free_errors = (
        np.linalg.norm((errors[:, None] * spectrum.directions)[~spectrum.is_null], axis=0) * units
    )
    stretch = (coordinates.natural(fit.free + 1e-3) - coordinates.natural(fit.free - 1e-3)) / 2e-3
    standard_errors = dict(
        zip(names, free_errors * np.where(coordinates.is_bounded, stretch, 1), strict=True)
    )
    status = dict.fromkeys(everything, "determined")
    status |= {name: "weak" for combination in weak for name in combination}
    status |= {name: "undetermined" for combination in undetermined for name in combination}
    values = study.values(fit.free)
    table = pd.DataFrame(
        {
            "value": np.concatenate([np.ravel(values[name]) for name in study.hypers]),
            "standard_error": [
                np.inf if status[n] == "undetermined" else standard_errors[n] for n in everything
            ],
            "status": list(status.values()),
        },
        index=everything,
    )
    return Identifiability(
        undetermined, weak, [n for n in everything if n not in live], table, imprecision
    )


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
