"""The families on offer. Each is written twice: for NumPyro, and in closed form through SciPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.distributions import constraints, transforms
from scipy import stats

from credo.models.hypers import hyper


@dataclass(frozen=True, eq=False)
class Family:
    """A family of a standard variable, which lies above zero if it has one end, and below one too
    if it has two. A family with no ends is of the quantity itself.

    Attributes:
        settings: Their names. All but a "loc" are positive.
        start: Settings that give about this mean and standard deviation.
        closed: SciPy's family, and its arguments for given settings; None for counts.
    """

    ends: int
    settings: tuple[str, ...]
    numpyro: Callable[..., dist.Distribution]
    start: Callable[[float, float], tuple[float, ...]]
    closed: tuple[Any, Callable[..., tuple[Any, ...]]] | None = None


def _log_spread(mean: float, sd: float) -> float:
    return float(np.sqrt(np.log1p((sd / mean) ** 2)))


def _beta(mean: float, sd: float) -> tuple[float, float]:
    total = max(mean * (1 - mean) / sd**2 - 1, 0.5)
    return mean * total, (1 - mean) * total


def _same(*settings: Any) -> tuple[Any, ...]:
    return settings


_PLACED, _SHAPED = ("loc", "scale"), ("concentration", "rate")
FAMILIES = {
    "normal": Family(0, _PLACED, dist.Normal, _same, (stats.norm, _same)),
    "beta": Family(2, ("concentration1", "concentration0"), dist.Beta, _beta, (stats.beta, _same)),
    "exponential": Family(
        1, ("rate",), dist.Exponential, lambda m, s: (1 / m,), (stats.expon, lambda r: (0, 1 / r))
    ),
    "half_normal": Family(
        1, ("scale",), dist.HalfNormal, lambda m, s: (m,), (stats.halfnorm, lambda s: (0, s))
    ),
    "gamma": Family(
        1,
        _SHAPED,
        dist.Gamma,
        lambda m, s: ((m / s) ** 2, m / s**2),
        (stats.gamma, lambda a, rate: (a, 0, 1 / rate)),
    ),
    "lognormal": Family(
        1,
        _PLACED,
        dist.LogNormal,
        lambda m, s: (np.log(m), _log_spread(m, s)),
        (stats.lognorm, lambda loc, scale: (scale, 0, np.exp(loc))),
    ),
    "weibull": Family(
        1,
        ("scale", "concentration"),
        dist.Weibull,
        lambda m, s: (m, 1.1 / _log_spread(m, s)),
        (stats.weibull_min, lambda scale, shape: (shape, 0, scale)),
    ),
    "inverse_gamma": Family(
        1,
        _SHAPED,
        dist.InverseGamma,
        lambda m, s: (2.1 + (m / s) ** 2, m * (1.1 + (m / s) ** 2)),
        (stats.invgamma, lambda a, rate: (a, 0, rate)),
    ),
    "logistic": Family(0, _PLACED, dist.Logistic, _same, (stats.logistic, _same)),
    "student_t": Family(
        0,
        _PLACED,
        lambda loc, scale: dist.StudentT(3.0, loc, scale),
        _same,
        (stats.t, lambda loc, scale: (3, loc, scale)),
    ),
    "truncated_normal": Family(0, _PLACED, dist.Normal, _same, (stats.truncnorm, _same)),
    "poisson": Family(1, ("rate",), dist.Poisson, lambda m, s: (m,)),
    "negative_binomial": Family(
        1, ("mean", "concentration"), dist.NegativeBinomial2, lambda m, s: (m, 5.0)
    ),
}


@dataclass(frozen=True, eq=False)
class Candidate:
    """A family, set between a quantity's limits."""

    name: str
    lower: float
    upper: float

    @property
    def family(self) -> Family:
        return FAMILIES[self.name]

    @property
    def obstacle(self) -> str:
        """Why the family does not suit these limits, if it does not."""
        ends = int(np.isfinite([self.lower, self.upper]).sum())
        if self.name == "truncated_normal":
            return "" if ends else "needs a limit"
        if not self.family.closed and (self.lower, self.upper) != (0, np.inf):
            return "is for counts from zero up"
        needs = "has no limits", "needs just one limit", "needs both limits"
        return "" if ends == self.family.ends else needs[self.family.ends]

    @property
    def placing(self) -> tuple[float, float]:
        """The quantity is the first, plus the second times the standard variable."""
        if self.family.ends == 2:
            return self.lower, self.upper - self.lower
        if not self.family.ends:
            return 0.0, 1.0
        return (self.lower, 1.0) if np.isfinite(self.lower) else (self.upper, -1.0)

    def scipy(self, method: str, settings: Any, *given: Any) -> Any:
        """Call a method of the standard variable's family."""
        family, arguments = self.family.closed  # type: ignore[misc]
        if self.name == "truncated_normal":
            loc, scale = settings
            settings = (self.lower - loc) / scale, (self.upper - loc) / scale, loc, scale
        return getattr(family, method)(*given, *arguments(*settings))

    def model(self, site: str, init: Any) -> None:
        pairs = zip(self.family.settings, init, strict=True)
        settings = [hyper(n, lower=None if n == "loc" else 0, init=start) for n, start in pairs]
        distribution = self.family.numpyro(*settings)
        if self.name == "truncated_normal":
            low, high = (end if np.isfinite(end) else None for end in (self.lower, self.upper))
            distribution = dist.TruncatedDistribution(distribution, low=low, high=high)
        if self.placing != (0, 1):
            domain = constraints.unit_interval if self.family.ends == 2 else constraints.positive
            move = transforms.AffineTransform(*self.placing, domain)
            distribution = dist.TransformedDistribution(distribution, move)
        numpyro.sample(site, distribution)
