"""Rewrite a traced function so that a compiled loop can call it cheaply."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.extend import core
from jax.interpreters import partial_eval

from credo.errors import InputError
from credo.runtime.blocks import Blocks
from credo.runtime.inline_math import replacement
from credo.runtime.steps import Bind, Values, bind_plainly, read, run_step, variables

_CALLS = {"jit": "jaxpr", "closed_call": "call_jaxpr", "custom_jvp_call": "call_jaxpr"}
_CONTROL_FLOW = ("scan", "while", "cond")
_VIEWS = ("broadcast_in_dim", "reshape", "slice", "squeeze")
_WORTH_KEEPING = 2**13  # numbers


def value_and_gradient(function: Callable[..., Any]) -> Callable[..., Any]:
    """By the first argument; in forward mode if a while loop rules out the reverse."""

    def both(*arguments: Any) -> Any:
        try:
            return jax.value_and_grad(function)(*arguments)
        except (ValueError, NotImplementedError) as error:
            if "while_loop" not in str(error):
                raise InputError(f"JAX cannot differentiate the model. {error}") from error
        return jax.jacfwd(lambda *a: (function(*a),) * 2, has_aux=True)(*arguments)[::-1]

    return both


def for_loop[T](
    function: Callable[[jax.Array], T], example: jax.Array, *, in_blocks: bool = True
) -> Callable[[jax.Array], T]:
    """Compute now whatever does not depend on the argument, and return the rest of `function`.

    Call it outside the loop, on a function that will not be differentiated again. Long data
    are taken `in_blocks`, which suits one argument at a time on a CPU.
    """
    traced, shapes = jax.make_jaxpr(function, return_shape=True)(example)
    flat = _flattened(traced, _bind_inlining)
    jaxpr = partial_eval.convert_constvars_jaxpr(flat.jaxpr)
    jaxpr = partial_eval.dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars), instantiate=True)[0]
    *constants, argument = jaxpr.invars
    known = dict(zip(constants, flat.consts, strict=True))
    varying, data, inside = {argument}, set(constants), []
    for step in jaxpr.eqns:
        inputs = variables(step.invars)
        if step.effects or not varying.isdisjoint(inputs):
            varying.update(step.outvars)
            inside.append(step)
            continue
        run_step(step, known, bind_plainly)
        arrays = [atom for atom in inputs if atom in data and atom.aval.ndim]
        data.update(step.outvars if arrays else ())
        # Views and sums of plain numbers cost less to redo than to keep.
        if not arrays or step.primitive.name in _VIEWS:
            inside.append(step)

    kept, blocks = _forks(inside), Blocks.find(inside, jaxpr.outvars) if in_blocks else None

    def run(step: core.JaxprEqn, values: Values) -> None:
        run_step(step, values, _bind_replacing)
        for variable in kept.intersection(step.outvars):
            values[variable] = jax.lax.optimization_barrier(values[variable])

    def rest(value: jax.Array) -> T:
        values = known | {argument: value}
        if blocks:
            blocks.run(values, run)
        else:
            for step in inside:
                run(step, values)
        return jax.tree.unflatten(jax.tree.structure(shapes), read(jaxpr.outvars, values))

    return rest


def _forks(steps: list[core.JaxprEqn]) -> set[core.Var]:
    """Long arrays at which the ways to different scatters part, as a residual's do to its groups.

    XLA would compute each of them again for every scatter.
    """
    scatters: dict[Any, set[int]] = {}
    forks = set()
    for at, step in reversed(list(enumerate(steps))):
        if step.primitive.name == "scatter-add":
            reached, inputs = {at}, step.invars[2:]
        else:
            reached = set().union(*(scatters.get(result, ()) for result in step.outvars))
            inputs = [] if step.primitive.name == "gather" else step.invars
        for atom in variables(inputs):
            if atom.aval.size >= _WORTH_KEEPING:
                others = scatters.get(atom, set())
                if reached - others and others - reached:
                    forks.add(atom)
                scatters[atom] = others | reached
    return forks


def _flattened(closed: core.ClosedJaxpr, bind: Bind) -> core.ClosedJaxpr:
    return jax.make_jaxpr(lambda *arguments: _interpret(closed, arguments, bind))(*closed.in_avals)


def _interpret(closed: core.ClosedJaxpr, arguments: Sequence[Any], bind: Bind) -> list[Any]:
    jaxpr = closed.jaxpr
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *arguments], strict=True))
    for step in jaxpr.eqns:
        run_step(step, values, bind)
    return read(jaxpr.outvars, values)


def _bind_inlining(step: core.JaxprEqn, operands: list[Any]) -> Any:
    if (name := step.primitive.name) in _CALLS:
        return _interpret(step.params[_CALLS[name]], operands, _bind_inlining)
    return bind_plainly(step, operands)


def _bind_replacing(step: core.JaxprEqn, operands: list[Any]) -> Any:
    """Replace the primitives that would be library calls, at any depth."""
    name = step.primitive.name
    if name in _CALLS:
        return _interpret(step.params[_CALLS[name]], operands, _bind_replacing)
    if name in _CONTROL_FLOW and _calls_a_library(step):
        return bind_plainly(
            step.replace(params=dict(map(_replaced_part, step.params.items()))), operands
        )
    if better := replacement(name, step.invars):
        return better(*map(jax.numpy.asarray, operands), **step.params)
    return bind_plainly(step, operands)


def _replaced_part(setting: tuple[str, Any]) -> tuple[str, Any]:
    name, value = setting
    if name == "branches":
        return name, tuple(_flattened(branch, _bind_replacing) for branch in value)
    return name, _flattened(value, _bind_replacing) if name.endswith("jaxpr") else value


def _calls_a_library(step: core.JaxprEqn) -> bool:
    inner = (each for jaxpr in core.jaxprs_in_params(step.params) for each in jaxpr.eqns)
    found = replacement(step.primitive.name, step.invars)
    return found is not None or any(map(_calls_a_library, inner))
