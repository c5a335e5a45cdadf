"""Formulas as nested tuples, which NumPy evaluates. No code is made from them.

A tree is a number, the position of an input in a tuple of its own, or a name and some trees.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

type Tree = float | tuple[Any, ...]


def _folded(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: functools.reduce(function, operands)


def _piecewise(*pairs: Any) -> Any:
    return np.select([np.asarray(holds, bool) for _, holds in pairs], [v for v, _ in pairs], np.nan)


# By SymPy's names.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": _folded(operator.add),
    "Mul": _folded(operator.mul),
    "Pow": np.power,
    "Min": _folded(np.minimum),
    "Max": _folded(np.maximum),
    "And": _folded(np.logical_and),
    "Or": _folded(np.logical_or),
    "Not": np.logical_not,
    "Abs": np.abs,
    "Heaviside": np.heaviside,
    "DiracDelta": np.zeros_like,
    "Piecewise": _piecewise,
    "ExprCondPair": lambda value, holds: (value, holds),
    "Equality": np.equal,
    "Unequality": np.not_equal,
    "LessThan": np.less_equal,
    "StrictLessThan": np.less,
    "GreaterThan": np.greater_equal,
    "StrictGreaterThan": np.greater,
    **{
        n: getattr(np, n)
        for n in ("exp", "log", "sign", "sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    **{n: getattr(np, n) for n in ("asin", "acos", "atan", "asinh", "acosh", "atanh")},
}


def evaluate(tree: Tree, inputs: Sequence[np.ndarray]) -> Any:
    if isinstance(tree, float):
        return tree
    if len(tree) == 1:
        return inputs[tree[0]]
    return FUNCTIONS[tree[0]](*[evaluate(branch, inputs) for branch in tree[1:]])
