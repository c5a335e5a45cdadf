"""Call code that JAX cannot trace, one row at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from credo.errors import InputError
from credo.problems.box import Box
from credo.problems.objective import Function
from credo.runtime.differences import Stencil
from credo.runtime.slopes import Slopes
from credo.text import sentence

_STEP = np.finfo(float).eps ** (1 / 3)


@dataclass(frozen=True, eq=False)
class Host:
    """`sign` times a function that takes an array of `shape`, whose elements lie in `box`."""

    function: Function
    shape: tuple[int, ...]
    box: Box
    sign: float
    what: str

    def __call__(self, rows: np.ndarray) -> Slopes:
        values, gradients, errors, both = np.empty(len(rows)), np.empty(rows.shape), {}, self._both
        for at, argument in enumerate(self._arguments(rows)):
            try:
                found = both(argument)
            except InputError:
                raise
            except Exception as error:
                errors[at] = f"{self.what} raised {type(error).__name__}: {error}"
                values[at] = gradients[at] = np.nan
                continue
            try:
                value, gradient = found
                if len(gradient) != rows.shape[1]:  # or one number would fill the row
                    raise ValueError
                values[at], gradients[at] = value, gradient
            except (TypeError, ValueError):
                values[at], gradients[at] = self._checked(found)
        return (
            Slopes(values, gradients, errors)
            if self.sign > 0
            else Slopes(-values, -gradients, errors)
        )

    def hessians(self, rows: np.ndarray) -> np.ndarray:
        size, hess = rows.shape[1], cast(Callable[..., Any], self.function.hess)
        hessians = np.full((len(rows), size, size), np.nan)
        for at, argument in enumerate(self._arguments(rows)):
            try:
                found = np.asarray(hess(argument), float)
            except Exception:  # the step is then taken without it
                continue
            if found.size != size * size:
                raise InputError(
                    f"The Hessian of {self.what} has shape {found.shape}, not {(size, size)}."
                )
            hessians[at] = found.reshape(size, size)
        return self.sign * hessians

    def _arguments(self, rows: np.ndarray) -> np.ndarray:
        """Copies, which the user's code is free to overwrite."""
        return rows.reshape(len(rows), *self.shape).copy()

    @property
    def _both(self) -> Callable[[np.ndarray], Any]:
        fun, grad = self.function.fun, self.function.grad
        if callable(grad):
            return lambda argument: (fun(argument.copy()), grad(argument))
        return fun if grad is True else self._by_differences

    def _by_differences(self, argument: np.ndarray) -> tuple[float, np.ndarray]:
        box, centre = self.box, np.ravel(argument).copy()
        value, gradient = self._number(self.function.fun(argument)), np.zeros(len(centre))
        if np.isfinite(value):
            width = box.upper - box.lower
            linear = np.clip(abs(centre), 0.01 * np.minimum(width, 1), width)
            steps = _STEP * np.where(box.scales.factors > 0, centre, linear)
            stencil = Stencil.around(centre, steps, box.lower, box.upper)
            found = list(map(self._value, self._arguments(stencil.rows(box.free))))
            gradient[box.free] = stencil.derivatives(value, np.array(found), box.free)
        return value, gradient

    def _value(self, argument: np.ndarray) -> float:
        try:
            found = self.function.fun(argument)
        except Exception:  # the other side then serves alone
            return np.nan
        return found if isinstance(found, float) else self._number(found)

    def _number(self, value: Any) -> Any:
        """A log density may be given element by element."""
        if isinstance(value, tuple):
            raise InputError(
                f"{sentence(self.what)} returns a tuple. If it is (value, gradient), pass "
                "grad=True and no other gradient."
            )
        array = np.asarray(value)
        is_elementwise = self.sign < 0 and array.shape == self.shape
        if array.dtype.kind not in "biuf" or not (array.size == 1 or is_elementwise):
            found = f"an array of shape {array.shape}" if array.ndim else repr(value)
            raise InputError(f"{sentence(self.what)} must return one number, not {found}.")
        return array.astype(float).sum()

    def _checked(self, found: Any) -> tuple[Any, np.ndarray]:
        if not isinstance(found, tuple | list) or len(found) != 2:
            raise InputError(
                f"With grad=True, {self.what} must return (value, gradient), not {found!r}. If it "
                "returns a value alone, pass grad='finite'."
            )
        value, size = self._number(found[0]), len(self.box.lower)
        if not np.isfinite(value):
            return value, np.full(size, np.nan)
        gradient = np.asarray(found[1])
        if gradient.dtype.kind not in "biuf" or gradient.size != size:
            given = f"length {gradient.size}" if gradient.ndim else f"the value {found[1]!r}"
            raise InputError(
                f"The gradient of {self.what} has {given}, and it needs length {size}: a number "
                "for each element that the function takes, fixed ones included."
            )
        return value, gradient.ravel()
