"""Traced functions, and the cache of their executables.

User code is traced afresh on every call, so it always sees current data. Executables are found
by the structure of the trace, with the data as arguments, so equal programs compile once.
"""

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jax.extend import core
from jax.interpreters import partial_eval

from credo.runtime.collector import paused_collector
from credo.runtime.devices import Device, computing, device_for, placed
from credo.runtime.fingerprints import describe
from credo.runtime.precision import tracing

_MOST_ROWS_A_CALL, _NUMBERS_A_CALL = 1024, 2**22
# These compile sooner than XLA's defaults and run no slower. Float64 needs no tree of partial sums.
_QUICK = {
    "xla_backend_optimization_level": 1,
    "xla_cpu_prefer_vector_width": 512,
    "xla_disable_hlo_passes": "tree_reduction_rewriter",
}


@dataclass(frozen=True, eq=False)
class Code:
    """A traced function of (constants, *arguments). Equal when the computations are the same.

    Attributes:
        packed: How many of the jaxpr's inputs are elements of the last constant.
    """

    jaxpr: core.Jaxpr
    outputs: Any
    packed: int | None = None

    def __call__(self, constants: Any, *arguments: Any) -> Any:
        if self.packed is not None:
            *constants, numbers = constants
            slots = self.jaxpr.invars[len(constants) :][: self.packed]
            for at, slot in enumerate(slots):
                number = jax.lax.index_in_dim(numbers, at, keepdims=False)
                constants.append(number.astype(slot.aval.dtype))  # type: ignore[attr-defined]
        flat = jax.core.eval_jaxpr(self.jaxpr, (), *constants, *jax.tree.leaves(arguments))
        return jax.tree.unflatten(self.outputs, flat)

    @functools.cached_property
    def _fingerprint(self) -> Hashable:
        return self.outputs, self.packed, describe(self.jaxpr)

    def __hash__(self) -> int:
        return hash(self._fingerprint)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Code) and self._fingerprint == other._fingerprint


@dataclass(frozen=True, eq=False)
class Program:
    """Code with a snapshot of the arrays that it closed over."""

    code: Code
    constants: tuple[Any, ...]
    arguments: Any
    _copies: dict[Device, Any] = field(default_factory=dict, init=False)

    @classmethod
    def trace(cls, function: Callable[..., Any], *arguments: Any) -> "Program":
        with tracing():
            closed, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        return cls.of_jaxpr(closed, shapes, arguments)

    @classmethod
    def of_jaxpr(cls, closed: core.ClosedJaxpr, outputs: Any, arguments: Any) -> "Program":
        jaxpr = partial_eval.convert_constvars_jaxpr(closed.jaxpr)
        constants = tuple(np.array(c) if isinstance(c, np.ndarray) else c for c in closed.consts)
        return cls(
            Code(jaxpr, jax.tree.structure(outputs)), constants, jax.tree.structure(arguments)
        )

    def __call__(self, *arguments: Any) -> Any:
        """Evaluate step by step, which suits small programs that run once."""
        with computing():
            return self.code(self.constants, *arguments)

    def of_data(self) -> Any:
        """Evaluate a selected program that reads none of its arguments."""
        return self(jax.tree.map(lambda v: np.zeros(v.aval.shape, v.aval.dtype), self.inputs))

    def compiled(self, device: Device = None) -> Callable[..., Any]:
        """Return a fast function of the arguments, compiled unless an equal one has been."""
        return functools.partial(executable(_itself, self.code, device=device), self.on(device))

    @property
    def outputs(self) -> Any:
        """The variable behind each output; its `aval` has the shape and type."""
        return jax.tree.unflatten(self.code.outputs, self.code.jaxpr.outvars)

    @property
    def inputs(self) -> Any:
        """The variable behind each argument."""
        return jax.tree.unflatten(self.arguments, self.code.jaxpr.invars[len(self.constants) :])

    def select(self, pick: Callable[[Any], Any]) -> "Program":
        """Keep the outputs that `pick` returns, and only what they need."""
        variables, outputs = jax.tree.flatten(pick(self.outputs))
        whole = self.code.jaxpr
        jaxpr = whole.replace(outvars=variables, debug_info=whole.debug_info.with_unknown_names())
        keep = [index >= len(self.constants) for index in range(len(jaxpr.invars))]
        jaxpr, used = partial_eval.dce_jaxpr(jaxpr, [True] * len(variables), instantiate=keep)
        constants = tuple(c for c, needed in zip(self.constants, used, strict=False) if needed)
        return Program(Code(jaxpr, outputs), constants, self.arguments)

    def between(self, arguments: list[core.Var], result: core.Var) -> "Program":
        """The part that computes `result` from some inner variables, and from data alone."""
        whole, count = self.code.jaxpr, len(self.constants)
        known, steps = {*whole.invars[:count], *arguments}, []
        for step in whole.eqns:
            inputs = (atom for atom in step.invars if isinstance(atom, core.Var))
            if known.issuperset(inputs) and known.isdisjoint(step.outvars):
                known.update(step.outvars)
                steps.append(step)
        jaxpr = whole.replace(
            invars=[*whole.invars[:count], *arguments],
            eqns=steps,
            outvars=[result],
            debug_info=whole.debug_info.with_unknown_names(),
        )
        code = Code(jaxpr, jax.tree.structure(0))
        return Program(code, self.constants, jax.tree.structure(tuple(arguments))).select(
            lambda o: o
        )

    def generalised(self) -> "Program":
        """Make the plain numbers in the code one more constant, so that they can change freely.

        Exponents stay, since XLA turns the usual ones into products.
        """
        code, count = self.code, len(self.constants)
        variables: list[core.Var] = []
        numbers, steps = [], []
        for step in code.jaxpr.eqns:
            operands = list(step.invars)
            is_power = "pow" in step.params.get("name", step.primitive.name)
            for at, atom in enumerate(() if is_power else operands):
                if _is_plain_number(atom):
                    numbers.append(float(atom.val))  # type: ignore[union-attr]
                    variables.append(core.Var(atom.aval))
                    operands[at] = variables[-1]
            steps.append(step.replace(invars=operands))
        jaxpr = code.jaxpr.replace(
            invars=[*code.jaxpr.invars[:count], *variables, *code.jaxpr.invars[count:]], eqns=steps
        )
        constants = (*self.constants, np.array(numbers))
        return Program(Code(jaxpr, code.outputs, len(numbers)), constants, self.arguments)

    def on(self, device: Device = None) -> Any:
        """The constants, copied once for many calls."""
        if device not in self._copies:
            self._copies[device] = placed(self.constants, device)
        return self._copies[device]

    def device_for(self, evaluations: int) -> Device:
        """A GPU would take a loop's steps one by one, each far more slowly than a CPU does."""
        device = device_for(evaluations * self.traffic)
        return None if device is None or _has_loops(self.code.jaxpr) else device

    @property
    def traffic(self) -> int:
        """The count of numbers read or computed in one call."""
        return self.size + sum(map(np.size, self.constants))

    @functools.cached_property
    def size(self) -> int:
        """The count of numbers computed in one call."""
        steps = self.code.jaxpr.eqns
        return 1 + sum(getattr(out.aval, "size", 0) for step in steps for out in step.outvars)

    @functools.cached_property
    def chunk(self) -> int:
        """The calls to make at once: a power of two, small enough to bound the memory used."""
        fitting = 2 ** int(np.log2(max(_NUMBERS_A_CALL // self.size, 1)))
        return min(fitting, _MOST_ROWS_A_CALL)

    def reads(self, argument: Any) -> bool:
        """Whether a selected program depends on one of its `inputs`."""
        jaxpr = self.code.jaxpr
        read = [*jaxpr.outvars, *(variable for step in jaxpr.eqns for variable in step.invars)]
        return any(variable is argument for variable in read)

    def sources[T](self, variable: Any, labels: Mapping[Any, T]) -> set[T]:
        """The labelled variables that lead to `variable` with no other label in between."""
        found, seen = set(), set()
        pending = list(self._inputs_of(variable))
        while pending:
            if (source := pending.pop()) not in seen:
                seen.add(source)
                if source in labels:
                    found.add(labels[source])
                else:
                    pending.extend(self._inputs_of(source))
        return found

    def depends(self, variable: Any, labels: Mapping[Any, Any]) -> bool:
        """Whether `variable` is one of the labelled variables, or comes from one."""
        is_variable = isinstance(variable, core.Var)
        return is_variable and (variable in labels or bool(self.sources(variable, labels)))

    def _inputs_of(self, variable: Any) -> Iterator[core.Var]:
        step = self._makers.get(variable) if isinstance(variable, core.Var) else None
        return (v for v in (step.invars if step else ()) if isinstance(v, core.Var))

    @functools.cached_property
    def _makers(self) -> dict[core.Var, core.JaxprEqn]:
        return {variable: step for step in self.code.jaxpr.eqns for variable in step.outvars}

    def same_as(self, other: "Program") -> bool:
        """Whether both compute the same thing from the same numbers."""
        return self.code == other.code and describe(self.constants) == describe(other.constants)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Packed:
    """A NumPyro object taken apart, since its own unpacking cannot hold a program's variables."""

    leaves: list[Any]
    structure: Any = field(metadata={"static": True})

    @classmethod
    def of(cls, whole: Any) -> "Packed":
        return cls(*jax.tree.flatten(whole))

    def unpacked(self) -> Any:
        return jax.tree.unflatten(self.structure, [np.array(leaf) for leaf in self.leaves])


@functools.lru_cache(maxsize=64)
def executable(
    build: Callable[..., Callable[..., Any]],
    *parts: Hashable,
    quick: bool = False,
    device: Device = None,
) -> Callable[..., Any]:
    """Compile `build(*parts)` on first use. The parts are `Code` and static settings.

    `quick` uses the compiler settings that suit the loops of sampling on a CPU.
    """
    jitted = jax.jit(build(*parts), compiler_options=_QUICK if quick and not device else None)
    pauses: Iterator[Any] = iter([paused_collector()])

    def run(*arguments: Any) -> Any:
        with computing(device), next(pauses, contextlib.nullcontext()):
            return jitted(*arguments)

    return run


def _itself(code: Code) -> Callable[..., Any]:
    return lambda constants, *arguments: code(constants, *arguments)


def _has_loops(jaxpr: core.Jaxpr) -> bool:
    return any(
        step.primitive.name in ("scan", "while")
        or any(map(_has_loops, core.jaxprs_in_params(step.params)))
        for step in jaxpr.eqns
    )


def _is_plain_number(atom: Any) -> bool:
    if not isinstance(atom, core.Literal) or np.ndim(atom.val):
        return False
    kind = np.dtype(atom.aval.dtype)  # type: ignore[attr-defined]
    return kind in (np.float64, np.int64) and bool(abs(float(atom.val)) < 2**53)
