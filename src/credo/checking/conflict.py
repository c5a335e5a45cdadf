"""Whether the data have moved a posterior further than its prior expected them to.

In normal scores of the prior's marginals, the prior has a correlation matrix R and the posterior a
covariance S. Over data that the prior expects, the posterior mean then has covariance R - S.
For normal priors and likelihoods this is the check of Evans and Moshonov (2006).
"""

import numpy as np
from scipy import special, stats

_LEAST_VARIANCE = 0.05  # allows for the sampler's error, where the data say little
_MOST_JOINT = 100
_SCORES = np.linspace(-3.2, 3.2, 33)


def conflict(prior: np.ndarray, posterior: np.ndarray) -> tuple[np.ndarray, float]:
    """Each has a row for each element, and its draws. Returns their p-values, and a joint one."""
    pairs = [_scores(*pair) for pair in zip(prior, posterior, strict=True)]
    before, after = map(np.array, zip(*pairs, strict=True))
    shifts = after.mean(1) - before.mean(1)
    variances = np.maximum(abs(before.var(1) - after.var(1)), _LEAST_VARIANCE)
    each = 2 * special.ndtr(-abs(shifts) / np.sqrt(variances))
    if len(each) > _MOST_JOINT:
        return each, float(min(len(each) * each.min(), 1))
    sizes, axes = np.linalg.eigh(np.atleast_2d(np.cov(before)))
    whitening = (axes / np.sqrt(sizes.clip(1e-9)))[:, sizes > 0.02].T
    left, axes = np.linalg.eigh(np.atleast_2d(np.cov(whitening @ after)))
    learned = abs(1 - left)
    squares = (axes.T @ whitening @ shifts) ** 2 / np.maximum(learned, _LEAST_VARIANCE)
    freedom = max(np.minimum(learned / _LEAST_VARIANCE, 1).sum(), 1)
    return each, float(stats.chi2.sf(squares.sum(), freedom))


def _scores(prior: np.ndarray, posterior: np.ndarray) -> list[np.ndarray]:
    """Beyond the prior's draws, scores go on in a straight line."""
    knots = np.quantile(prior, special.ndtr(_SCORES))
    with np.errstate(all="ignore"):
        low, high = np.nan_to_num(0.8 / (knots[[4, -1]] - knots[[0, -5]]), posinf=0)
    return [
        np.interp(x, knots, _SCORES)
        + low * (x - knots[0]).clip(max=0)
        + high * (x - knots[-1]).clip(0)
        for x in (prior, posterior)
    ]
