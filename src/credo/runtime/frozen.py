"""Keep the globals and closures of the user's functions as they were when first seen."""

import copy
import functools
import types
from collections.abc import Collection
from typing import Any, Self


class Frozen:
    """Copies of a snapshot share it. Functions do not pickle, so another process starts afresh."""

    def __init__(self) -> None:
        self._versions: dict[types.FunctionType, types.FunctionType] = {}

    def version_of(
        self, function: types.FunctionType, names: Collection[str]
    ) -> types.FunctionType:
        """`names` has the globals that the function may read."""
        if function not in self._versions:
            scope, empty = function.__globals__, types.CellType()
            used = {name: _copied(scope[name]) for name in names if name in scope}
            cells = tuple(
                cell if cell == empty else types.CellType(_copied(cell.cell_contents))
                for cell in function.__closure__ or ()
            )
            twin = types.FunctionType(function.__code__, scope | used, closure=cells)
            twin.__defaults__, twin.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
            self._versions[function] = functools.update_wrapper(twin, function)  # type: ignore[assignment]
        return self._versions[function]

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Frozen, ()


def _copied(value: Any) -> Any:
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_copied, value))
    return copy.deepcopy(value) if hasattr(type(value), "__array__") else value
