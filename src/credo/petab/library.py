"""Hand clean tables to the petab library, which validates them and makes version 1 into 2."""

import logging
import re
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from petab import v1, v2
from petab.v2.lint import ValidationIssueSeverity
from petab.v2.petab1to2 import petab1to2

from credo.errors import InputError
from credo.petab.cells import clean_rows
from credo.petab.files import Files
from credo.runtime.tables import read_text

_WORD = re.compile(r"[A-Za-z_]\w*")


def validated(files: Files) -> v2.Problem:
    """Its measurements are in the order of the files' rows."""
    rows = {kind: each for kind, each in clean_rows(files).items() if each}
    with tempfile.TemporaryDirectory() as folder, overheard() as heard:
        index = _written(Path(folder), files, rows)
        try:
            problem, faults = _loaded(index, files.version)
        except Exception as error:
            problem, faults = None, [str(error.__cause__ or error).replace(f"{folder}/", "")]
    errors = [record.getMessage() for record in heard if record.levelno >= logging.ERROR]
    if errors and (faults or problem is None):
        faults = errors[:1]
    if faults or problem is None:
        raise _located(files, " ".join(faults[0].split()))
    return problem


def _loaded(index: Path, version: int) -> tuple[Any, list[str]]:
    if version == 1:
        if v1.lint_problem(v1.Problem.from_yaml(index)):
            return None, ["The problem is not valid."]
        return petab1to2(index, validate=False), []
    problem = v2.Problem.from_yaml(index)
    issues = problem.validate()
    return problem, [each.message for each in issues if each.level >= ValidationIssueSeverity.ERROR]


def _written(folder: Path, files: Files, rows: dict[str, list[dict[str, str]]]) -> Path:
    text = read_text(files.model)
    if not re.search(r"<(\w+:)?model[\s>]", text):
        raise InputError(f"{files.model} is not an SBML model.")
    (folder / "model.xml").write_text(text, "utf-8")
    for kind, each in rows.items():
        pd.DataFrame(each).to_csv(folder / f"{kind}.tsv", sep="\t", index=False)
    index: dict[str, Any] = {f"{kind}_files": [f"{kind}.tsv"] for kind in rows}
    if files.version == 1:
        problem = index | {"sbml_files": ["model.xml"]}
        index = {"parameter_file": problem.pop("parameter_files")[0], "problems": [problem]}
    else:
        index["model_files"] = {"model": {"language": "sbml", "location": "model.xml"}}
    version = 1 if files.version == 1 else "2.0.0"
    (folder / "problem.yaml").write_text(yaml.safe_dump(index | {"format_version": version}))
    return folder / "problem.yaml"


@contextmanager
def overheard() -> Iterator[list[logging.LogRecord]]:
    """The library reports through its logger, and warns of what is handled here."""
    logger, handler = logging.getLogger("petab"), BufferingHandler(10**6)
    before, logger.propagate = logger.propagate, False
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield handler.buffer
    finally:
        logger.removeHandler(handler)
        logger.propagate = before


def _located(files: Files, fault: str) -> InputError:
    """Name the row that holds most of the rare words in a message."""
    if re.match("libSBML|Model is invalid", fault):
        return InputError(f"{files.model}: {fault}")
    words = set(_WORD.findall(fault)) - {"true", "false", "normal", "lin", "log", "a", "in", "to"}
    rows = [row for kind in files.tables for row in files.rows(kind)]
    shared = [words & set(_WORD.findall(" ".join(row.cells.values()))) for row in rows]
    counts = pd.Series([word for each in shared for word in each]).value_counts()
    scores = [sum(1 / counts[word] for word in each) for each in shared]
    if any(scores):
        return rows[scores.index(max(scores))].error(fault)
    for table in files.tables["condition"]:
        if words & set(table.columns[1:]):
            return InputError(f"{table.path}, in the headings: {fault}")
    return InputError(f"{files.path}: {fault}")
