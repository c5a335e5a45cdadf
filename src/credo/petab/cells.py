"""Check the tables cell by cell, since the petab library's own messages name no row."""

import functools
from collections.abc import Collection

import numpy as np
from petab.v2.math import sympify_petab

from credo.petab.files import Files
from credo.petab.parameters import chosen, is_estimated
from credo.runtime.tables import Row
from credo.text import choices

_LONGEST_FORMULA = 20_000
_NOISES = "normal", "laplace", "log-normal", "log-laplace"
_NEEDED = {
    "observable": ("observableFormula", "noiseFormula"),
    "measurement": ("time", "measurement"),
    "experiment": ("time", "conditionId"),
}


def clean_rows(files: Files) -> dict[str, list[dict[str, str]]]:
    """Each kind's rows with numbers and words in standard form, and without any display names."""
    for kind, tables in files.tables.items():
        for table in tables:
            table.require(*_NEEDED.get(kind, ()))
    is_old = files.version == 1
    observables = _identifiers(files.rows("observable"), "observableId", True)
    conditions = _identifiers(files.rows("condition"), "conditionId", is_old)
    experiments = _identifiers(files.rows("experiment"), "experimentId", False)
    parameters = _identifiers(files.rows("parameter"), "parameterId", True)
    for row in files.rows("experiment"):
        _refer(row, "conditionId", conditions)
    for row in files.rows("measurement"):
        _refer(row, "observableId", observables, is_needed=True)
        if is_old:
            _refer(row, "simulationConditionId", conditions, is_needed=True)
            _refer(row, "preequilibrationConditionId", conditions)
        else:
            _refer(row, "experimentId", experiments)
    return {
        "parameter": [_parameter(row, is_old) for row in parameters.values()],
        "observable": [_observable(row, is_old) for row in observables.values()],
        "condition": [_condition(row, is_old) for row in files.rows("condition")],
        "experiment": [
            row.cells | {"time": _number(row, "time")} for row in files.rows("experiment")
        ],
        "measurement": [
            _measurement(row, observables[row["observableId"]], parameters, is_old)
            for row in files.rows("measurement")
        ],
        "mapping": [row.cells for row in files.rows("mapping")],
    }


def _identifiers(rows: list[Row], column: str, are_distinct: bool) -> dict[str, Row]:
    found: dict[str, Row] = {}
    for row in rows:
        if not (row[column].isascii() and row[column].isidentifier()):
            raise row.error(
                f"{column} must be letters, digits and underscores, not {row[column]!r}."
            )
        if are_distinct and row[column] in found:
            raise row.error(f"{column} {row[column]!r} has a row already.")
        found[row[column]] = row
    return found


def _refer(row: Row, column: str, known: Collection[str], is_needed: bool = False) -> None:
    if row[column] not in known and (is_needed or row[column].lower() not in ("", "nan")):
        raise row.error(f"{column} {row[column]!r} is not defined. {choices(row[column], known)}")


def _number(row: Row, column: str) -> str:
    if (value := row.real(column)) is None or np.isnan(value):
        raise row.error(f"{column} needs a number. Delete the row if there is none.")
    return repr(value)


def _formula(row: Row, column: str) -> str:
    """It is parsed by PEtab's grammar, which has only numbers, names and a few functions."""
    if len(text := row.pointed(column, row[column])) > _LONGEST_FORMULA:
        raise row.error(f"{column} is longer than the limit of {_LONGEST_FORMULA:,} characters.")
    if fault := _fault(text):
        raise row.error(f"{column} is no PEtab formula. {fault}")
    return text


@functools.lru_cache(maxsize=1024)
def _fault(text: str) -> str:
    try:
        sympify_petab(text, evaluate=False)
    except Exception as error:
        return str(error)[:300] or type(error).__name__
    return ""


def _parameter(row: Row, is_old: bool) -> dict[str, str]:
    """Scales and priors are read elsewhere, so the library is shown none."""
    cells = {
        c: _number(row, c) if row[c] else "" for c in ("lowerBound", "upperBound", "nominalValue")
    }
    estimate = str(int(is_estimated(row))) if is_old else str(is_estimated(row)).lower()
    scale = {"parameterScale": "lin"} if is_old else {}
    return {"parameterId": row["parameterId"], "estimate": estimate, **scale, **cells}


def _observable(row: Row, is_old: bool) -> dict[str, str]:
    cells = {column: _formula(row, column) for column in _NEEDED["observable"]}
    cells["noiseDistribution"] = chosen(
        row, "noiseDistribution", _NOISES[: 4 - 2 * is_old], "normal"
    )
    if is_old:
        column = "observableTransformation"
        cells[column] = chosen(row, column, ("lin", "log", "log10"), "lin")
    else:
        cells |= {column: row[column] for column in ("observablePlaceholders", "noisePlaceholders")}
    return {"observableId": row["observableId"], **cells}


def _condition(row: Row, is_old: bool) -> dict[str, str]:
    kept = {column: row[column] for column in row.table.columns if column != "conditionName"}
    if not is_old:
        row.table.require("targetId", "targetValue")
        return kept | {"targetValue": _formula(row, "targetValue")}
    given = [c for c in kept if c != "conditionId" and kept[c].lower() not in ("", "nan")]
    return kept | {column: _formula(row, column) for column in given}


def _measurement(
    row: Row, observable: Row, parameters: Collection[str], is_old: bool
) -> dict[str, str]:
    cells = {column: _number(row, column) for column in _NEEDED["measurement"]}
    noise = observable["observableTransformation"] + observable["noiseDistribution"]
    if np.isinf(value := float(cells["measurement"])) or (value <= 0 and "log" in noise.lower()):
        need = "finite" if np.isinf(value) else "above zero, as its noise is on a log scale"
        raise row.error(f"the measurement must be {need}; found {value:g}.")
    for column in ("observableParameters", "noiseParameters"):
        parts = [
            part.strip()
            for part in row[column].split(";")
            if part.strip().lower() not in ("", "nan")
        ]
        for part in parts:
            if part.isidentifier() and part not in parameters:
                raise row.error(f"{column} names {part!r}, which is not in the parameter table.")
        cells[column] = ";".join(p if p in parameters else repr(row.real(column, p)) for p in parts)
    places = (
        ("preequilibrationConditionId", "simulationConditionId") if is_old else ("experimentId",)
    )
    return {c: row[c] for c in ("observableId", *places) if c in row.table.columns} | cells
