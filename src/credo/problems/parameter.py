"""One parameter of a problem."""

import functools
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from numpyro.distributions import Distribution

from credo.errors import InputError
from credo.problems.marginals import Standard, support_of
from credo.problems.objective import LogDensity
from credo.problems.scales import FACTORS, Scales
from credo.runtime.checks import real_array, whole_number
from credo.simulation.prior import Prior
from credo.text import element_names, listing

type Scale = Literal["lin", "log", "log10"]

_MOST_ELEMENTS = 10**7


@dataclass(frozen=True, eq=False)
class Parameter:
    """A number or an array that an objective takes.

    Attributes:
        lower, upper: On the natural scale, as one number or one for each element. They cut the
            prior off without rescaling it. An element whose bounds are equal is fixed there.
        prior: A NumPyro distribution, a log-density function, a `LogDensity`, or a learned `Prior`.
            With none it is flat in `prior_scale`, and adds no term.
        prior_scale: The coordinate that the prior is a density in.
        scale: The coordinate that solvers work in. It never changes a mode or a posterior.
        fixed: A value to hold it at. Its prior then adds no term.
        nominal: A typical value. Where nothing else says, starts are drawn around it.
        renormalise: Rescale the prior to be a density within the bounds, which adds a constant.
        starts: A distribution of the natural value to draw starts from, in place of the prior.
        shape: By default, that of the arrays given.
    """

    name: str
    _: KW_ONLY
    lower: ArrayLike | None = None
    upper: ArrayLike | None = None
    prior: Any = None
    prior_scale: Scale = "lin"
    scale: Scale = "lin"
    fixed: ArrayLike | None = None
    nominal: ArrayLike | None = None
    renormalise: bool = False
    starts: Distribution | None = None
    shape: int | tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise InputError(f"A parameter's name must be a non-empty string, not {self.name!r}.")
        for setting in ("scale", "prior_scale"):
            if (value := getattr(self, setting)) not in list(FACTORS):
                raise InputError(
                    f"The {setting} of parameter {self.name!r} must be one of "
                    f"{listing(map(repr, FACTORS))}, not {value!r}."
                )
        if isinstance(self.fixed, bool | np.bool_):
            raise InputError(
                f"fixed takes the value at which to hold parameter {self.name!r}, not {self.fixed}."
            )
        object.__setattr__(self, "prior", checked_prior(self.prior, f"parameter {self.name!r}"))
        for setting in ("lower", "upper", "fixed", "nominal"):
            if (value := getattr(self, setting)) is not None:
                what = f"The {setting} value of parameter {self.name!r}"
                array = real_array(value, what, finite=setting in ("fixed", "nominal"))
                object.__setattr__(self, setting, array if array.ndim else array.item())
        self._check_mass(*self.bounds)
        if (self.renormalise and not self.standard) or (self.starts and not self.standard_starts):
            raise InputError(
                f"For parameter {self.name!r}, renormalise and starts take only the usual NumPyro "
                "families, such as Normal, LogNormal, Gamma and Uniform."
            )

    @functools.cached_property
    def dimensions(self) -> tuple[int, ...]:
        """`shape`, or else the shape of the arrays given."""
        given = {n: np.shape(getattr(self, n)) for n in ("lower", "upper", "fixed", "nominal")}
        if isinstance(self.prior, Distribution):
            given["prior"] = self.prior.shape()
        elif isinstance(self.prior, Prior):
            given["prior"] = self.prior.parameters.get(self.name, ())
        if self.shape is not None:
            what = f"The shape of parameter {self.name!r}"
            given["shape"] = tuple(
                whole_number(size, what) for size in np.ravel(self.shape).tolist()
            )
        try:
            shape = np.broadcast_shapes(*given.values())
        except ValueError:
            shape = None
        if shape is None or shape != given.get("shape", shape):
            found = listing(f"{name} {shape}" for name, shape in given.items() if shape)
            raise InputError(f"Parameter {self.name!r} is given shapes that differ: {found}.")
        whole_number(int(np.prod(shape)), f"The size of parameter {self.name!r}", 1, _MOST_ELEMENTS)
        return shape

    def flat(self, value: ArrayLike | None, otherwise: float = np.nan) -> np.ndarray:
        array = np.asarray(otherwise if value is None else value, float)
        return np.broadcast_to(array, self.dimensions).flatten()

    @functools.cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """For each element, within the prior's support. They are equal where it is fixed."""
        lower, upper = self.flat(self.lower, -np.inf), self.flat(self.upper, np.inf)
        self._refuse(lower > upper, "has a lower bound above its upper bound", lower, upper)
        self._refuse((lower == upper) & np.isinf(lower), "has no finite value", lower, upper)
        if {self.scale, self.prior_scale} != {"lin"} and self.fixed is None:
            self._refuse(
                ((lower <= 0) & np.isfinite(lower)) | (upper <= 0),
                "is on a log scale, so its bounds, which are natural values, must be above zero, "
                "or left out",
                lower,
                upper,
            )
            lower = np.maximum(lower, 0)
        for setting in ("nominal", "fixed"):
            value = self.flat(getattr(self, setting))
            outside = (value < lower) | (value > upper)
            self._refuse(outside, f"has a {setting} value outside its bounds", lower, upper)
        if self.fixed is not None:
            return value, value
        if isinstance(self.prior, Distribution):
            support = support_of(self.prior, f"The prior of parameter {self.name!r}")
            return self.within(lower, upper, *support)
        return lower, upper

    def within(
        self, lower: np.ndarray, upper: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Narrow the bounds to a prior's support, which is given in `prior_scale`."""
        low, high = (self.prior_scales.natural(self.flat(end)) for end in (low, high))
        is_fixed, narrowed = lower == upper, (np.maximum(lower, low), np.minimum(upper, high))
        self._refuse(~is_fixed & ~np.less(*narrowed), _NO_MASS, lower, upper)
        return np.where(is_fixed, lower, narrowed[0]), np.where(is_fixed, upper, narrowed[1])

    @property
    def prior_scales(self) -> Scales:
        return Scales(self.flat(FACTORS[self.prior_scale]))

    @functools.cached_property
    def standard(self) -> Standard | None:
        return Standard.of(self.prior, self.dimensions)

    @functools.cached_property
    def standard_starts(self) -> Standard | None:
        return Standard.of(self.starts, self.dimensions)

    @property
    def log_mass(self) -> float:
        """What renormalising takes from the log prior."""
        if not (self.renormalise and self.standard):
            return 0.0
        mass = self.standard.mass(*map(self.prior_scales.scaled, self.bounds))
        return float(np.log(mass[np.less(*self.bounds)]).sum())

    def _check_mass(self, lower: np.ndarray, upper: np.ndarray) -> None:
        if self.standard:
            mass = self.standard.mass(*map(self.prior_scales.scaled, (lower, upper)))
            if np.isnan(mass).any():
                raise InputError(
                    f"The prior of parameter {self.name!r} has an invalid setting, such as a scale "
                    "that is not above zero."
                )
            self._refuse((mass == 0) & (lower < upper), _NO_MASS, lower, upper)

    def _refuse(self, is_bad: np.ndarray, fault: str, lower: np.ndarray, upper: np.ndarray) -> None:
        for at in np.flatnonzero(is_bad):
            label = element_names(self.name, self.dimensions)[at]
            raise InputError(
                f"Parameter {label!r} {fault}. The bounds are {lower[at]:g} and {upper[at]:g}."
            )


_NO_MASS = "has a prior with no mass inside its bounds; check its prior_scale too"


def checked_prior(prior: Any, owner: str) -> Any:
    """The prior itself, or that of an elicitation."""
    if isinstance(getattr(prior, "prior", None), Prior):
        return prior.prior
    is_function = callable(prior) and not isinstance(prior, type) and not hasattr(prior, "logpdf")
    if prior is None or is_function or isinstance(prior, Distribution | Prior | LogDensity):
        return prior
    advice = " For one of SciPy's, pass its logpdf." if hasattr(prior, "logpdf") else ""
    raise InputError(
        f"The prior of {owner} must be a NumPyro distribution, a log-density function or a "
        f"learned Prior, not {prior!r}.{advice}"
    )
