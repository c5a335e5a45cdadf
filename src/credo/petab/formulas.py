"""Split observables into the parts that AMICI computes and the rest, which differs by measurement.

So a scale, an offset or a noise parameter costs the solver nothing, and may change from row to row.
"""

from typing import Any

import numpy as np
import sympy
from petab import v2

from credo.petab.likelihood import Formula, Readout
from credo.petab.trees import FUNCTIONS, Tree
from credo.runtime.tables import Row


class Splitter:
    """Makes the readout of each observable.

    Attributes:
        parts: The expressions of the model's own symbols, each with its symbol in what is left.
        constants: The numbers among the overrides, each with its place after the parameters.
    """

    def __init__(self, problem: v2.Problem, observables: dict[str, Row]) -> None:
        self._problem, self._rows = problem, observables
        self._places = {name: at for at, name in enumerate(problem.x_ids)}
        self._aliases = {m.petab_id: m.model_id for m in problem.mappings if m.model_id}
        targets = {change.target_id for each in problem.conditions for change in each.changes}
        self._outer = set(problem.get_output_parameters()) - targets
        self.parts: dict[sympy.Expr, sympy.Symbol] = {}
        self.constants: dict[float, int] = {}

    def readout(self, observable: v2.Observable, sources: list[Row]) -> Readout | None:
        """`sources` has the table's row for each of the problem's measurements."""
        rows = [
            at
            for at, m in enumerate(self._problem.measurements)
            if m.observable_id == observable.id
        ]
        if not rows:
            return None
        slots = {
            str(name): [self._places[str(name)]] * len(rows)
            for name in self._outer & self._places.keys()
        }
        for use in ("observable", "noise"):
            names = list(map(str, getattr(observable, f"{use}_placeholders")))
            given = [getattr(self._problem.measurements[at], f"{use}_parameters") for at in rows]
            for at in (at for at, own in zip(rows, given, strict=True) if len(own) != len(names)):
                raise sources[at].error(f"{use}Parameters needs one entry for each of {names}.")
            slots |= {n: [self._place(own[at]) for own in given] for at, n in enumerate(names)}
        own_name = {
            s: observable.formula
            for s in observable.noise_formula.free_symbols
            if str(s) == observable.id
        }
        both = observable.formula, observable.noise_formula.xreplace(own_name)
        mean, noise = (self._formula(self._rows[observable.id], each, slots) for each in both)
        return Readout(np.array(rows), mean, noise)

    def _place(self, override: sympy.Expr) -> int:
        if not override.is_number:
            return self._places[str(override)]
        return self.constants.setdefault(float(override), len(self._places) + len(self.constants))

    def _formula(self, row: Row, expression: sympy.Expr, slots: dict[str, list[int]]) -> Formula:
        aliased = [s for s in expression.free_symbols if str(s) in self._aliases]
        expression = expression.xreplace(
            {s: sympy.Symbol(self._aliases[str(s)], real=True) for s in aliased}
        )
        for name in {str(s) for s in expression.free_symbols} & self._outer - slots.keys():
            raise row.error(f"{name!r} is in neither the model nor the parameter table.")
        outer = self._split(expression, set(slots))
        parts = [symbol for symbol in self.parts.values() if symbol in outer.free_symbols]
        own = sorted(outer.free_symbols - set(parts), key=str)
        inputs = [*parts, *own]
        return Formula(
            _tree(row, outer, inputs),
            [_tree(row, outer.diff(symbol), inputs) for symbol in inputs],
            [list(self.parts.values()).index(symbol) for symbol in parts],
            [np.array(slots[str(symbol)]) for symbol in own],
        )

    def _split(self, expression: Any, outer: set[str]) -> Any:
        def is_inner(each: Any) -> bool:
            return isinstance(each, sympy.Expr) and not outer & set(map(str, each.free_symbols))

        if not expression.free_symbols or str(expression) in outer:
            return expression
        if is_inner(expression):
            return self.parts.setdefault(expression, sympy.Dummy(real=True))
        branches = list(expression.args)
        if isinstance(expression, sympy.Add | sympy.Mul):
            inner = expression.func(*filter(is_inner, branches))
            branches = [inner, *(each for each in branches if not is_inner(each))]
        return expression.func(*(self._split(each, outer) for each in branches))


def _tree(row: Row, expression: Any, inputs: list[sympy.Symbol]) -> Tree:
    if expression in inputs:
        return (inputs.index(expression),)
    if isinstance(expression, sympy.logic.boolalg.BooleanAtom):
        return float(bool(expression))
    if getattr(expression, "is_number", False) and expression.is_extended_real:
        return float(expression)
    if (name := type(expression).__name__) not in FUNCTIONS:
        raise row.error(f"{name} cannot be applied to a placeholder or an output parameter.")
    return name, *(_tree(row, branch, inputs) for branch in expression.args)
