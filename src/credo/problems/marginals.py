"""What a search needs of a NumPyro prior: its support, its quantiles and its cheapest form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import numpyro.distributions as dist
from numpyro.distributions import constraints
from scipy import stats

from credo.errors import InputError
from credo.models.wrappers import element_support, unwrapped
from credo.problems import forms
from credo.runtime.precision import isolated, tracing

_DRAWS = 4096
_BOXES = (
    type(constraints.real),
    constraints.greater_than,
    constraints.less_than,
    constraints.interval,
)


class LogLaplace(dist.TransformedDistribution):
    def __init__(self, loc: Any, scale: Any) -> None:
        super().__init__(dist.Laplace(loc, scale), dist.transforms.ExpTransform())


def _log_laplace(base: dist.Laplace) -> tuple[Any, ...]:
    return forms.log_laplace, stats.loglaplace, 0, np.exp(_real(base.loc)), 1 / _real(base.scale)


# Each gives the form, SciPy's name for it, the location, the scale and any shapes.
_FAMILIES: dict[type, Callable[[Any], tuple[Any, ...]]] = {
    dist.Normal: lambda d: (forms.normal, stats.norm, d.loc, d.scale),
    dist.HalfNormal: lambda d: (forms.normal, stats.halfnorm, 0, d.scale),
    dist.Laplace: lambda d: (forms.laplace, stats.laplace, d.loc, d.scale),
    dist.Cauchy: lambda d: (forms.student, stats.cauchy, d.loc, d.scale),
    dist.HalfCauchy: lambda d: (forms.student, stats.halfcauchy, 0, d.scale),
    dist.StudentT: lambda d: (forms.student, stats.t, d.loc, d.scale, d.df),
    dist.Uniform: lambda d: (forms.uniform, stats.uniform, d.low, _real(d.high) - _real(d.low)),
    dist.LogUniform: lambda d: (forms.log_uniform, stats.loguniform, 0, 1, d.low, d.high),
    dist.LogNormal: lambda d: (forms.log_normal, stats.lognorm, 0, np.exp(_real(d.loc)), d.scale),
    dist.Exponential: lambda d: (forms.gamma, stats.gamma, 0, 1 / _real(d.rate), 1),
    dist.Gamma: lambda d: (forms.gamma, stats.gamma, 0, 1 / _real(d.rate), d.concentration),
    dist.Chi2: lambda d: (forms.gamma, stats.gamma, 0, 2, _real(d.df) / 2),
    dist.Weibull: lambda d: (forms.weibull, stats.weibull_min, 0, d.scale, d.concentration),
    LogLaplace: lambda d: _log_laplace(d.base_dist),
    dist.Beta: lambda d: (forms.beta, stats.beta, 0, 1, d.concentration1, d.concentration0),
}


def support_of(prior: dist.Distribution, what: str) -> tuple[np.ndarray, np.ndarray]:
    support = element_support(prior.support)
    if not isinstance(support, _BOXES):
        raise InputError(
            f"{what} is a {type(prior).__name__}, which does not range over an interval for each "
            "element. Write a credo.Model for discrete, ordered or simplex parameters."
        )
    low, high = getattr(support, "lower_bound", -np.inf), getattr(support, "upper_bound", np.inf)
    return _real(low), _real(high)


@dataclass(frozen=True, eq=False)
class Standard:
    """Independent elements of a family that has a closed form.

    Attributes:
        settings: Rows of locations, of scales, and of any shapes.
    """

    form: forms.Form
    family: Any
    settings: np.ndarray

    @classmethod
    def of(cls, prior: Any, shape: tuple[int, ...]) -> "Standard | None":
        prior = unwrapped(prior, keep_masks=True)
        if type(prior) not in _FAMILIES:
            return None
        with np.errstate(all="ignore"):
            form, family, *settings = _FAMILIES[type(prior)](prior)
        flat = [np.broadcast_to(_real(setting), shape).ravel() for setting in settings]
        return cls(form, family, np.stack(flat))

    @classmethod
    def joined(cls, parts: Sequence["Standard"]) -> "Standard":
        return cls(parts[0].form, parts[0].family, np.hstack([part.settings for part in parts]))

    def __getitem__(self, elements: np.ndarray) -> "Standard":
        return Standard(self.form, self.family, self.settings[:, elements])

    def closed_form(self, log_mass: float) -> forms.ClosedForm:
        location, scale, *shapes = self.settings
        z = np.sqrt(shapes[0] * shapes[1]) if self.family is stats.loguniform else 0.5 + 0 * scale
        constant = self.family.logpdf(z, *shapes) - np.log(scale) - self.form(np, z, *shapes)[0]
        return forms.ClosedForm(
            self.form, location, scale, tuple(shapes), constant.sum() - log_mass
        )

    def mass(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """NaN where the settings are invalid."""
        return abs(np.subtract(*self._tails(lower, upper)[:2]))

    def quantiles(self, shares: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """Of the part that lies between the bounds."""
        first, last, is_upper = self._tails(lower, upper)
        levels = first + shares * (last - first)
        found = self._scipy("ppf", levels)
        return np.where(is_upper, self._scipy("isf", levels), found) if is_upper.any() else found

    def _tails(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, ...]:
        """The probabilities beyond each bound, on the side where they keep their digits."""
        bounds = np.stack([lower, upper])
        tails = self._scipy("cdf", bounds)
        if (is_upper := tails[0] > 0.5).any():
            tails = np.where(is_upper, self._scipy("sf", bounds), tails)
        return *tails, is_upper

    def _scipy(self, method: str, values: np.ndarray) -> np.ndarray:
        location, scale, *shapes = self.settings
        with np.errstate(all="ignore"):
            return getattr(self.family, method)(values, *shapes, location, scale)


def draws_of(prior: dist.Distribution, shape: tuple[int, ...]) -> np.ndarray:
    """A row for each draw, to stand in for quantiles; no rows if it cannot be sampled."""
    with tracing():
        whole = isolated(prior).expand(shape[: len(shape) - prior.event_dim])
        try:
            draws = jax.jit(lambda key: whole.sample(key, (_DRAWS,)))(jax.random.key(0))
        except NotImplementedError:
            return np.empty((0, int(np.prod(shape))))
    return np.asarray(draws).reshape(_DRAWS, -1)


def _real(value: Any) -> np.ndarray:
    return np.asarray(value, float)
