"""Terms that JAX differentiates, compiled as one."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from credo.errors import InputError
from credo.models.blame import NEEDS_A_NUMBER, blame
from credo.models.indices import refuse_bad_indices
from credo.problems.sums import Placed
from credo.runtime.precision import isolated
from credo.runtime.programs import Program
from credo.runtime.rows import RowSlopes
from credo.runtime.slopes import Slopes
from credo.text import sentence


class UntraceableError(InputError):
    pass


@dataclass(frozen=True, eq=False)
class Traceable:
    """`sign` times a JAX function of an array of `shape`."""

    function: Callable[[Any], Any]
    shape: tuple[int, ...]
    sign: float
    what: str

    def traced(self, vector: jax.Array) -> jax.Array:
        what = sentence(self.what)
        try:
            value = isolated(self.function)(vector.reshape(self.shape))
        except InputError:
            raise
        except Exception as error:
            cause = str(error).partition("\n")[0] if isinstance(error, NEEDS_A_NUMBER) else None
            raise UntraceableError(
                f"{what} cannot be traced by JAX: {cause}" if cause else str(blame(what, error)),
            ) from error
        if isinstance(value, tuple):
            raise InputError(f"{what} returns a tuple. If it is (value, gradient), pass grad=True.")
        is_elementwise = self.sign < 0 and np.shape(value) == self.shape
        if value is None or not (np.size(value) == 1 or is_elementwise):
            found = "None" if value is None else f"an array of shape {np.shape(value)}"
            raise InputError(f"{what} must return one number, not {found}.")
        return self.sign * jnp.sum(jnp.asarray(value, float))


class Traced:
    """The sum of some terms, as they are now. Each holds a `Traceable`."""

    def __init__(self, terms: Sequence[Placed], size: int) -> None:
        self._terms, self._size = terms, size
        try:
            self.traced = Program.trace(self._total, np.zeros(size))
        except UntraceableError as error:
            raise UntraceableError(
                f"{error}\nFor code that is not written with jax.numpy, give the gradient with "
                "grad=, or pass grad='finite'. The function takes one vector, and not names."
            ) from error.__cause__
        try:
            refuse_bad_indices(self.traced)
        except InputError as error:
            raise InputError(f"{error} Is a Parameter missing from the problem?") from None

    def _total(self, vector: jax.Array) -> jax.Array:
        return functools.reduce(jnp.add, (term.traced(vector) for term in self._terms))

    @functools.cached_property
    def _slopes(self) -> RowSlopes:
        return RowSlopes(self.traced.generalised())

    def __call__(self, rows: np.ndarray) -> Slopes:
        return self._slopes(rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return Traced, (self._terms, self._size)
