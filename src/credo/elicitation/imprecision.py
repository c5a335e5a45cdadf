"""Carry an expert's imprecision into the prior, by fitting answers that might have been given."""

import numpy as np

from credo.elicitation.fit import Fit, Run
from credo.elicitation.least_squares.descent import Stage, descend
from credo.elicitation.study import Study

_PAIRS, _DRAWS = 8, 4096


def might_have_been(study: Study, fit: Fit, imprecision: float, run: Run) -> list[np.ndarray]:
    """The fit itself, and refits to errors that come in opposite pairs of just the right size."""
    landscape = study.landscape(run.random("noise"))
    count, size = landscape.misfit.count, min(_DRAWS, study.forward.most_draws)
    sizes = np.hypot(imprecision, fit.slopes.slack[:count] / 3**0.5)
    slopes = (fit.slopes.jacobian * fit.slopes.units)[:count] / sizes[:, None]
    felt = np.linalg.svd(slopes, full_matrices=False)[0]  # the errors that move a fit
    random = run.random("errors")().normal(size=(_PAIRS, felt.shape[1]))
    left, _, right = np.linalg.svd(random, full_matrices=False)
    scores = left @ right * np.sqrt(max(random.shape) * (1 + 0.5 / _PAIRS))
    stage, points = Stage(size, min(imprecision, 0.025), tolerance=0.03, most_steps=12), [fit.free]
    for errors in np.vstack([scores, -scores]) @ felt.T * sizes:
        run.report("carrying imprecision", len(points), 2 * _PAIRS)
        shifted = landscape.with_misfit(landscape.misfit.shifted(errors))
        if end := descend(shifted, fit.free, stage, lambda *_: None, slopes=fit.slopes):
            points.append(end.point.free)
    return points
