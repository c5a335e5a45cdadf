"""The user's functions of a vector, with their derivatives."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from credo.errors import InputError


@dataclass(frozen=True, eq=False)
class Function:
    fun: Callable[..., Any]
    _: KW_ONLY
    grad: Callable[..., Any] | bool | Literal["finite"] | None = None
    hess: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        what = type(self).__name__
        if not callable(self.fun):
            raise InputError(f"{what} takes a function, not {self.fun!r}.")
        is_word = isinstance(self.grad, str) and self.grad == "finite"
        if not (is_word or self.grad is None or isinstance(self.grad, bool) or callable(self.grad)):
            raise InputError(
                "grad must be a function, True if fun returns (value, gradient), or 'finite'; "
                f"not {self.grad!r}. Leave it out for JAX to differentiate."
            )
        if not (self.hess is None or callable(self.hess)):
            raise InputError(f"hess must be a function, not {self.hess!r}.")

    @property
    def is_traced(self) -> bool:
        return self.grad is None or self.grad is False

    @property
    def name(self) -> str:
        return getattr(self.fun, "__name__", type(self.fun).__name__)


class LogDensity(Function):
    """A prior of the user's own, with derivatives given as for an `Objective`."""


class Objective(Function):
    """A negative log-likelihood. Objectives add with `+`.

    Attributes:
        fun: Takes all parameters as one vector, in order, on the natural scale.
        grad: By default JAX differentiates `fun`. For any other code: True if `fun` returns
            (value, gradient), a function that returns the gradient, or "finite" for differences.
        hess: Returns the Hessian, or a stand-in such as the Gauss-Newton matrix. It guides steps.
    """

    @property
    def terms(self) -> tuple["Objective", ...]:
        return (self,)

    def __add__(self, other: "Objective") -> "Objective":
        if not isinstance(other, Objective):
            raise InputError(f"Only another Objective can be added to one, not {other!r}.")
        return _Sum(_Terms(self.terms + other.terms))

    def __radd__(self, other: Any) -> "Objective":
        return self if isinstance(other, int) and other == 0 else self + other  # as `sum` begins


@dataclass(frozen=True, eq=False)
class Draft:
    """A quick, rough stand-in for an objective, which does the bulk of a search.

    It may set some elements of the vector itself. They are `solved`, and `finish` returns the
    vector with them filled in, and the exact objective's value there.
    """

    objective: Objective
    solved: list[int]
    finish: Callable[[Any], tuple[Any, float]]


@dataclass(frozen=True)
class _Terms:
    terms: tuple[Objective, ...]

    def __call__(self, vector: Any) -> Any:
        return sum(t.fun(vector)[0] if t.grad is True else t.fun(vector) for t in self.terms)


class _Sum(Objective):
    fun: _Terms

    @property
    def terms(self) -> tuple[Objective, ...]:
        return self.fun.terms

    @property
    def name(self) -> str:
        return " + ".join(term.name for term in self.terms)
