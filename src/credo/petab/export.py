"""Write learned priors into a parameter table of version 2."""

import csv
from pathlib import Path

import numpy as np

from credo.errors import InputError
from credo.petab.files import read_kind
from credo.petab.parameters import parameters_of
from credo.petab.priors import WRITTEN
from credo.runtime.files import replacing
from credo.simulation.code.declarations import Declaration
from credo.simulation.prior import Prior
from credo.text import choices

_COLUMNS = (
    "parameterId lowerBound upperBound nominalValue estimate priorDistribution priorParameters"
)


def write_priors(prior: Prior, path: Path, table: Path | None, names: list[str] | None) -> None:
    declared = {each.name: each for each in prior.declarations()}
    columns, rows = _COLUMNS.split(), {}
    if table is not None:
        old = read_kind(table, "parameter")
        if "parameterScale" in old.columns:
            raise InputError(f"{table} is of PEtab version 1, and priors are written to version 2.")
        parameters_of(old.rows, 2)
        columns = list(dict.fromkeys([*old.columns, *columns]))
        rows = {
            row["parameterId"]: {
                c: ";".join(row.pointed(c, p) for p in row[c].split(";")) for c in columns
            }
            for row in old
        }
    for name in names or ():
        if name not in declared:
            raise InputError(f"The prior has no parameter {name!r}. {choices(name, declared)}")
    wanted = names or [name for name in declared if table is None or name in rows]
    if not wanted:
        raise InputError(f"{table} has none of the prior's parameters. {choices('', declared)}")
    for name in wanted:
        rows[name] = _row(declared[name], rows.get(name, {"parameterId": name}))
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, delimiter="\t", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows.values())


def _row(each: Declaration, row: dict[str, str]) -> dict[str, str]:
    """The bounds are narrowed to the prior's support, which also carries any truncation."""
    given = [*each.arguments.values(), *each.support]
    obstacles = {
        "its name is no PEtab identifier": not (each.name.isascii() and each.name.isidentifier()),
        "it is an array": bool(each.shape),
        "it depends on another parameter": any(isinstance(value, str) for value in given),
        f"the format has no {each.family or 'such'} prior": each.family not in WRITTEN,
        f"the format has no shifted or stretched {each.family}": (each.shift, each.factor)
        != (0, 1),
    }
    for obstacle in (text for text, holds in obstacles.items() if holds):
        raise InputError(f"PEtab cannot hold {each.words}: {obstacle}. Leave it out with names=.")
    kind, *numbers = WRITTEN[each.family](**each.arguments)
    low, high = (
        sign * np.inf if e is None else float(e)
        for sign, e in zip((-1, 1), each.support, strict=True)
    )
    lower, upper = (
        max(float(row.get("lowerBound") or low), low),
        min(float(row.get("upperBound") or high), high),
    )
    if not lower < upper:
        raise InputError(f"{each.words} has no mass inside the table's bounds.")
    changes = {"lowerBound": repr(lower), "upperBound": repr(upper), "estimate": "true"}
    listed = ";".join(repr(float(number)) for number in numbers)
    return row | changes | {"priorDistribution": kind, "priorParameters": listed}
