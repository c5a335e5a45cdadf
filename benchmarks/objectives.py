"""The timed objectives, each in NumPy with a gradient by hand, and for JAX. Only NumPy is imported.

The NumPy form takes the natural vector. A prior is normal, with a mean and a standard deviation.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Case:
    by_hand: Any
    for_jax: Any
    lower: np.ndarray
    upper: np.ndarray
    is_log: np.ndarray
    priors: dict

    def starts(self, count, seed):
        """Uniform on the working scales, and the same for every tool."""
        return np.random.default_rng(seed).uniform(*self.working_bounds, (count, len(self.lower)))

    @property
    def working_bounds(self):
        return [
            np.log10(end, where=self.is_log, out=end.copy()) for end in (self.lower, self.upper)
        ]


def rosenbrock(x):
    rise, gradient = x[1:] - x[:-1] ** 2, np.zeros(len(x))
    gradient[1:] = 200 * rise
    gradient[:-1] -= 400 * x[:-1] * rise
    return 100 * (rise @ rise), gradient


def rosenbrock_for_jax(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2).sum()


def decay(times, levels, x):
    """Three exponentials, with normal noise of unknown size."""
    curves = np.exp(-np.outer(times, x[3:6]))
    residuals = (curves @ x[:3] - levels) / x[6]
    squares, pull = residuals @ residuals, residuals / x[6]
    slopes = pull @ curves, -((pull * times) @ curves) * x[:3], [(len(times) - squares) / x[6]]
    return len(times) * np.log(x[6]) + squares / 2, np.concatenate(slopes)


def decay_for_jax(times, levels, x):
    xp = x.__array_namespace__()
    residuals = ((xp.exp(-times * x[3:6, None]) * x[:3, None]).sum(0) - levels) / x[6]
    return len(times) * xp.log(x[6]) + (residuals**2).sum() / 2


def mixture(values, x):
    """Three normals: their means, their scales, and two weights relative to the first."""
    weights = np.concatenate([[1], x[6:]])
    z = (values - x[:3, None]) / x[3:6, None]
    terms = np.log(weights / x[3:6])[:, None] - z * z / 2
    peak = terms.max(0)
    shares = np.exp(terms - peak)
    totals = shares.sum(0)
    shares /= totals
    counts, pull = shares.sum(1), shares * z
    slopes = (
        -pull.sum(1) / x[3:6],
        (counts - (pull * z).sum(1)) / x[3:6],
        len(values) / weights.sum() - counts[1:] / x[6:],
    )
    value = len(values) * np.log(weights.sum()) - (peak + np.log(totals)).sum()
    return value, np.concatenate(slopes)


def mixture_for_jax(values, x):
    import jax

    xp = x.__array_namespace__()
    weights = xp.concatenate([xp.ones(1), x[6:]])
    z = (values - x[:3, None]) / x[3:6, None]
    terms = xp.log(weights / x[3:6])[:, None] - z * z / 2
    return len(values) * xp.log(weights.sum()) - jax.nn.logsumexp(terms, 0).sum()


def case(name):
    random = np.random.default_rng(0)
    if name.startswith("rosenbrock"):
        size = int(name.removeprefix("rosenbrock"))
        priors = dict.fromkeys(range(size - 1), (1.0, 0.5**0.5))
        box = np.full(size, -5.0), np.full(size, 5.0)
        return Case(rosenbrock, rosenbrock_for_jax, *box, np.zeros(size, bool), priors)
    if name == "decay":
        times = np.geomspace(0.05, 50, 60)
        levels = np.exp(-np.outer(times, [2, 0.3, 0.03])) @ [3, 1, 0.4] + random.normal(0, 0.02, 60)
        functions = (partial(each, times, levels) for each in (decay, decay_for_jax))
        return Case(*functions, np.full(7, 1e-3), np.full(7, 100.0), np.ones(7, bool), {})
    values = random.normal([-2, 0, 3], [0.5, 1, 0.7], (100, 3)).ravel()
    functions = (partial(each, values) for each in (mixture, mixture_for_jax))
    box = np.repeat([[-5, 0.1, 0.05], [5, 10, 20]], [3, 3, 2], axis=1)
    return Case(*functions, *box, np.arange(8) > 2, {})
