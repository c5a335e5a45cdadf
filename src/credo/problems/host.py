"""Call code that JAX cannot trace, one row at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from credo.errors import InputError
from credo.problems.box import Box
from credo.problems.objective import Function
from credo.runtime.differences import Stencil, roughness
from credo.runtime.slopes import Slopes
from credo.text import sentence

_STEP, _LONGEST_STEP = np.finfo(float).eps ** (1 / 3), 0.02


@dataclass(frozen=True, eq=False)
class Host:
    """`sign` times a function that takes an array of `shape`, whose elements lie in `box`.

    `step` is that of finite differences, relative to each element.
    """

    function: Function
    shape: tuple[int, ...]
    box: Box
    sign: float
    what: str
    step: float = _STEP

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
        return Slopes(self.sign * values, self.sign * gradients, errors)

    @property
    def is_noisy(self) -> bool:
        return bool(self.step > _STEP)

    def tuned(self, vectors: np.ndarray) -> "Host":
        """Lengthen the step to suit any noise, as from a solver, from float32 or from rounding."""

        def values_at(rows: np.ndarray) -> list[float]:
            return list(map(self._value, self._arguments(rows)))

        noises = []
        for centre in vectors if self.function.grad == "finite" else ():
            for step in (_STEP, 100 * _STEP):
                noise = roughness(values_at, centre, self._steps(centre, step), *self._bounds)
                if noise:
                    break
            noises.append(noise / (abs(values_at(centre[None])[0]) + 1e-300))
        wanted = min(np.nanmax([0, *noises]) ** (1 / 3), _LONGEST_STEP)
        return replace(self, step=wanted) if wanted > 10 * _STEP else self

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
            stencil = Stencil.around(centre, self._steps(centre, self.step), *self._bounds)
            found = list(map(self._value, self._arguments(stencil.rows(box.free))))
            gradient[box.free] = stencil.derivatives(value, np.array(found), box.free)
        return value, gradient

    @property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.box.lower, self.box.upper

    def _steps(self, centre: np.ndarray, step: float) -> np.ndarray:
        width = self.box.upper - self.box.lower
        least = 0.01 * np.minimum(width, 1) if step == _STEP else np.minimum(width / 10, 1)
        return step * np.where(
            self.box.scales.factors > 0, centre, np.clip(abs(centre), least, width)
        )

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
