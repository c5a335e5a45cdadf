"""Float64 for Credo, beside whatever precision the user's own JAX code runs in.

JAX remembers, by identity, the precision in which it last saw a NumPy array, and fails when the
same array comes back in the other. So Credo never shows JAX an array object that the user holds.
"""

import copy
import functools
import inspect
import site
import sys
import sysconfig
import threading
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from credo.runtime.collector import paused_collector
from credo.runtime.devices import computing
from credo.runtime.frozen import Frozen

# A cluster's modules, or pip's --target, can put a library anywhere on the path.
_LIBRARIES = "jax", "jaxlib", "numpy", "numpyro", "funsor", "optax", "scipy"
LIBRARY_FOLDERS = (
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
    *(
        spec.origin.removesuffix("__init__.py")
        for spec in map(find_spec, _LIBRARIES)
        if spec and spec.origin
    ),
)
_TRACING = threading.RLock()


@contextmanager
def tracing() -> Iterator[None]:
    """Run user code in float64, on one thread at a time: NumPyro's handler stack is global."""
    with _TRACING, computing(), paused_collector():
        yield


def isolated[T](
    value: T, swap: Callable[[Any], Any] = lambda array: array, frozen: Frozen | None = None
) -> T:
    """Return a stand-in whose arrays are new objects, with floats in the current precision.

    It follows containers, objects, and the closures and globals of the user's functions. Whatever
    holds no array is returned as it is, and the data itself is not copied. `swap` sees each array
    first, and may return another. `frozen` stands in for each of the user's functions.
    """
    home = getattr(value, "__module__", None) if callable(value) else None
    return _Isolation(home, swap, frozen).visit(value)


class _Isolation:
    def __init__(self, home: str | None, swap: Callable[[Any], Any], frozen: Frozen | None) -> None:
        self._home, self._swap, self._frozen = home, swap, frozen
        self._seen: dict[int, tuple[Any, Any]] = {}

    def visit(self, value: Any) -> Any:
        if value is None or isinstance(value, int | float | str | type | jax.core.Tracer):
            return value
        if id(value) not in self._seen:
            self._seen[id(value)] = value, value  # ends cycles, and keeps the id from being reused
            self._seen[id(value)] = value, self._rebuild(value)
        return self._seen[id(value)][1]

    def _changes(self, items: dict[Any, Any]) -> dict[Any, Any]:
        return {key: new for key, old in items.items() if (new := self.visit(old)) is not old}

    def _is_users(self, module_name: str | None) -> bool:
        if (module_name or "").partition(".")[0] == "credo":
            return False
        if module_name == self._home or module_name not in sys.modules:
            return True
        file = getattr(sys.modules[module_name], "__file__", None)
        return not file.startswith(LIBRARY_FOLDERS) if file else module_name == "__main__"

    def _rebuild(self, value: Any) -> Any:
        if isinstance(value, np.ndarray | jax.Array):
            value = self._swap(value)
        if isinstance(value, np.floating):
            return value.astype(float)
        if isinstance(value, np.ndarray):
            return (
                value.astype(float, copy=False).view() if value.dtype.kind == "f" else value.view()
            )
        if isinstance(value, jax.Array):
            return jnp.asarray(value, float) if jnp.issubdtype(value.dtype, jnp.floating) else value
        if isinstance(value, dict):
            changes = self._changes(value)
            return _updated(value, changes) if changes else value
        if isinstance(value, list | tuple):
            changes = self._changes(dict(enumerate(value)))
            items = [changes.get(index, item) for index, item in enumerate(value)]
            return getattr(value, "_make", type(value))(items) if changes else value
        if isinstance(value, functools.partial):
            return functools.partial(
                self.visit(value.func), *self.visit(value.args), **self.visit(value.keywords)
            )
        if isinstance(value, types.MethodType):
            return types.MethodType(self.visit(value.__func__), self.visit(value.__self__))
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, jax.stages.Wrapped) and hasattr(value, "__wrapped__"):
            inner = self.visit(value.__wrapped__)
            return value if inner is value.__wrapped__ else inner
        return self._object(value)

    def _function(self, function: types.FunctionType) -> types.FunctionType:
        if not self._is_users(function.__module__):
            return function
        names = set(_names_in(function.__code__))
        function = self._frozen.version_of(function, names) if self._frozen else function
        used = {name: function.__globals__[name] for name in names & function.__globals__.keys()}
        new_globals = self._changes(used)
        for name, module in used.items():
            if isinstance(module, types.ModuleType) and self._is_users(module.__name__):
                members = vars(module)
                if changes := self._changes({key: members[key] for key in names & members.keys()}):
                    new_globals[name] = types.SimpleNamespace(**members | changes)
        cells = function.__closure__ or ()
        empty = types.CellType()
        filled = {at: cell.cell_contents for at, cell in enumerate(cells) if cell != empty}
        new_cells = self._changes(filled)
        defaults = function.__defaults__, function.__kwdefaults__
        new_defaults = self.visit(defaults)
        if not new_globals and not new_cells and new_defaults is defaults:
            return function
        rebuilt = types.FunctionType(
            function.__code__,
            function.__globals__ | new_globals if new_globals else function.__globals__,
            closure=tuple(
                types.CellType(new_cells[at]) if at in new_cells else cell
                for at, cell in enumerate(cells)
            ),
        )
        rebuilt.__defaults__, rebuilt.__kwdefaults__ = new_defaults
        return functools.update_wrapper(rebuilt, function)  # type: ignore[return-value]

    def _object(self, value: Any) -> Any:
        classes = [owner for owner in type(value).__mro__ if self._is_users(owner.__module__)]
        holds_arrays = type(value).__module__.startswith(("numpyro.", "types"))
        if not (classes or holds_arrays) or not hasattr(value, "__dict__"):
            return value
        members = {name: member for owner in classes[::-1] for name, member in vars(owner).items()}
        slots = {
            name: getattr(value, name, None)
            for name, member in members.items()
            if inspect.ismemberdescriptor(member)
        }
        own = vars(value) | slots
        public = {name: member for name, member in (members | own).items() if name[:2] != "__"}
        if not (changes := self._changes(public)):
            return value
        twin = copy.copy(value)
        for name, member in changes.items():
            is_method = name not in own and isinstance(member, types.FunctionType)
            object.__setattr__(twin, name, types.MethodType(member, twin) if is_method else member)
        return twin


def _updated(mapping: dict[Any, Any], changes: dict[Any, Any]) -> dict[Any, Any]:
    twin = copy.copy(mapping)
    twin.update(changes)
    return twin


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)
