"""Hyperparameters: how a model declares them, and how they get their values."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike
from numpyro.distributions import constraints

from credo.errors import InputError
from credo.models.structures import Matrix, Ordered, Simplex, Structure
from credo.runtime.checks import real_array, whole_number
from credo.text import listing, numbers, with_shape


@dataclass(frozen=True, eq=False)
class Hyper:
    """A declaration. The bounds and `init` have the hyperparameter's shape.

    Attributes:
        is_weight: Whether it is a flow's weight, which has a standard normal prior.
    """

    name: str
    lower: np.ndarray
    upper: np.ndarray
    init: np.ndarray | None
    structure: Structure | None = None
    is_weight: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.lower.shape

    @property
    def box(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The bounds and the `init`, or NaN, of the parts that can vary on their own."""
        bounds = self.structure.box if self.structure else (self.lower, self.upper)
        if self.init is None:
            return *bounds, np.full(bounds[0].shape, np.nan)
        return *bounds, self.structure.parts(self.init) if self.structure else self.init

    @property
    def places(self) -> np.ndarray:
        """For each part, the flat index of the element that it chiefly sets."""
        return self.structure.places if self.structure else np.arange(self.lower.size)

    def inside(self, size: float = 1.0, share: Any = 0.5) -> np.ndarray:
        """An arbitrary valid value, within `size` of a bound or of zero."""
        lower, upper, _ = self.box
        low = np.where(np.isfinite(lower), lower, np.minimum(upper - size, 0))
        parts = low + share * np.minimum(upper - low, size)
        return self.structure.build(parts) if self.structure else parts

    def merge(self, other: "Hyper") -> "Hyper":
        """Join two declarations of one name."""
        pairs = (self.lower, other.lower), (self.upper, other.upper)
        if self.structure != other.structure or not all(np.array_equal(*pair) for pair in pairs):
            raise InputError(
                f"Hyperparameter {self.name!r} is declared twice with different bounds or shapes: "
                f"once as {self} and once as {other}. Make them the same, or use two names."
            )
        if self.init is not None and other.init is not None and (self.init != other.init).any():
            raise InputError(f"Hyperparameter {self.name!r} is given two different values of init.")
        return replace(self, init=other.init if self.init is None else self.init)

    def checked(self, value: ArrayLike) -> np.ndarray:
        """Return a value in this hyperparameter's shape, if it respects the bounds."""
        array = _in_shape(value, self.shape, f"The value of hyperparameter {self.name!r}")
        if (array < self.lower).any() or (array > self.upper).any():
            raise InputError(f"The value {numbers(array)} is outside the bounds of {self}.")
        if self.structure and not self.structure.holds(array):
            raise InputError(f"The value {numbers(array)} is outside the support of {self}.")
        return array

    def __str__(self) -> str:
        name = with_shape(self.name, self.shape)
        if self.structure:
            kinds = (n for n, make in STRUCTURES.items() if make(self.shape[0]) == self.structure)
            return f"{name} in {next(kinds)}"
        if np.isfinite(self.upper).any():
            lower = f"{numbers(self.lower)} < " if np.isfinite(self.lower).any() else ""
            return f"{lower}{name} < {numbers(self.upper)}"
        return f"{name} > {numbers(self.lower)}" if np.isfinite(self.lower).any() else name


@dataclass(frozen=True, eq=False)
class HyperMixture:
    """Hyperparameter values: one set, or several with weights for an averaged prior."""

    components: tuple[Mapping[str, np.ndarray], ...] = field(default_factory=lambda: ({},))
    weights: tuple[float, ...] = (1.0,)

    @property
    def heaviest(self) -> Mapping[str, np.ndarray]:
        return self.components[int(np.argmax(self.weights))]

    def overridden_by(self, other: "HyperMixture") -> "HyperMixture":
        if self.heaviest.keys() <= other.heaviest.keys():
            return other
        return HyperMixture(
            tuple({**mine, **theirs} for mine in self.components for theirs in other.components),
            tuple(mine * theirs for mine in self.weights for theirs in other.weights),
        )

    def covering(self, declared: Mapping[str, Hyper]) -> "HyperMixture":
        """Return checked values for exactly the declared hyperparameters."""
        if missing := [name for name in declared if name not in self.heaviest]:
            raise unlearned(missing)
        components = tuple(
            {name: declaration.checked(values[name]) for name, declaration in declared.items()}
            for values in self.components
        )
        return HyperMixture(components, self.weights)


# By the names of NumPyro's constraints.
STRUCTURES: dict[str, Callable[[int], Structure]] = {
    "simplex": Simplex,
    "ordered_vector": lambda size: Ordered(size, -np.inf),
    "positive_ordered_vector": lambda size: Ordered(size, 0.0),
    "corr_matrix": lambda size: Matrix(size, has_scales=False, is_factor=False),
    "corr_cholesky": lambda size: Matrix(size, has_scales=False, is_factor=True),
    "positive_definite": lambda size: Matrix(size, has_scales=True, is_factor=False),
    "lower_cholesky": lambda size: Matrix(size, has_scales=True, is_factor=True),
}
_SUPPLIER: ContextVar[Callable[[Hyper], Any] | None] = ContextVar("supplier", default=None)


def hyper(
    name: str,
    *,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    shape: int | tuple[int, ...] | None = None,
    init: ArrayLike | None = None,
    support: constraints.Constraint | None = None,
) -> Any:
    """Declare, inside a model, a number or array for `elicit` to learn.

    Args:
        name: The same name twice is one shared hyperparameter.
        lower, upper: Bounds, as numbers or one for each element. A scale needs `lower=0`.
        shape: By default the shape of the bounds and `init`.
        init: Where the search starts. It is never used as a value.
        support: In place of bounds, one of NumPyro's constraints on a whole vector or matrix:
            `simplex`, `ordered_vector`, `positive_ordered_vector`, `corr_matrix`, `corr_cholesky`,
            `positive_definite` or `lower_cholesky`.
    """
    if not isinstance(name, str) or not name:
        raise InputError(f"A hyperparameter's name must be a non-empty string, not {name!r}.")
    if (supplier := _SUPPLIER.get()) is None:
        raise InputError(
            f"Hyperparameter {name!r} has no value here. Call credo.hyper inside a model's code, "
            "and hand a model to NumPyro as model.with_priors(learned).to_numpyro()."
        )
    what = f"hyperparameter {name!r}"
    if shape is None:
        shape = max((np.shape(part) for part in (lower, upper, init)), key=len)  # type: ignore[arg-type]
    sizes = tuple(whole_number(size, f"The shape of {what}") for size in np.atleast_1d(shape))
    low = _in_shape(-np.inf if lower is None else lower, sizes, f"The lower bound of {what}", False)
    high = _in_shape(np.inf if upper is None else upper, sizes, f"The upper bound of {what}", False)
    if (low >= high).any():
        raise InputError(
            f"The lower bound of {what}, {lower!r}, is not below its upper, {upper!r}."
        )
    start = None if init is None else _in_shape(init, sizes, f"The init of {what}")
    if start is not None and ((start <= low) | (start >= high)).any():
        raise InputError(f"The init of {what}, {init!r}, must lie strictly inside its bounds.")
    if support is None:
        return supplier(Hyper(name, low, high, start))
    if lower is not None or upper is not None:
        raise InputError(f"Give {what} either bounds or a support, not both.")
    declared = Hyper(name, low, high, start, _structure(support, sizes, what))
    if start is not None:
        declared.checked(start)
    return supplier(declared)


def _structure(support: Any, shape: tuple[int, ...], what: str) -> Structure:
    kinds = [kind for kind in STRUCTURES if type(support) is type(getattr(constraints, kind))]
    if not kinds:
        raise InputError(
            f"The support of {what} must be one of NumPyro's constraints {listing(STRUCTURES)}, "
            f"not {support!r}. For a range, give lower and upper."
        )
    structure = STRUCTURES[kinds[0]](max((2, *shape)))
    if structure.shape != shape:
        raise InputError(
            f"With the support {kinds[0]}, {what} needs a shape such as {structure.shape}, "
            f"not {shape}."
        )
    return structure


@contextmanager
def supplying(supplier: Callable[[Hyper], Any]) -> Iterator[None]:
    """Answer calls of `hyper`. A NumPyro handler would not reach into the body of a `scan`."""
    token = _SUPPLIER.set(supplier)
    try:
        yield
    finally:
        _SUPPLIER.reset(token)


def lookup(values: Mapping[str, Any]) -> Callable[[Hyper], Any]:
    """Make a supplier of known values. Call it under the trace that is to hold them."""
    values = {name: jnp.asarray(value) for name, value in sorted(values.items())}

    def supply(declared: Hyper) -> Any:
        if declared.name not in values:
            raise unlearned([declared.name])
        if (shape := np.shape(values[declared.name])) != declared.shape:
            raise InputError(
                f"Hyperparameter {declared.name!r} has shape {declared.shape} with this data and "
                f"{shape} with the model's own. Its shape must not depend on the data in `at`."
            )
        return values[declared.name]

    return supply


def unlearned(names: list[str], sites: Sequence[str] = ()) -> InputError:
    users = f", needed by site {listing(map(repr, sites))}" if sites else ""
    return InputError(
        f"No value has been learned for hyperparameter {listing(map(repr, names))}{users}. Learn "
        "one with credo.elicit, or choose one, and pass it to model.with_priors. `init` is only a "
        "start."
    )


def _in_shape(value: Any, shape: tuple[int, ...], what: str, finite: bool = True) -> np.ndarray:
    array = real_array(value, what, finite=finite)
    try:
        return np.broadcast_to(array, shape).copy()
    except ValueError as error:
        raise InputError(f"{what} has shape {array.shape}, where {shape} is needed.") from error
