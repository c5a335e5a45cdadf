"""Run the steps of a traced function one by one."""

from collections.abc import Callable, Sequence
from typing import Any

from jax.extend import core

type Bind = Callable[[core.JaxprEqn, list[Any]], Any]
type Values = dict[Any, Any]


def bind_plainly(step: core.JaxprEqn, operands: list[Any]) -> Any:
    with step.ctx.manager:
        return step.primitive.bind(*operands, **step.primitive.get_bind_params(step.params))


def run_step(step: core.JaxprEqn, values: Values, bind: Bind) -> None:
    result = bind(step, read(step.invars, values))
    results = result if step.primitive.multiple_results else [result]
    values.update(zip(step.outvars, results, strict=True))


def read(atoms: Sequence[Any], values: Values) -> list[Any]:
    return [atom.val if isinstance(atom, core.Literal) else values[atom] for atom in atoms]


def variables(atoms: Sequence[Any]) -> list[Any]:
    return [atom for atom in atoms if isinstance(atom, core.Var)]
