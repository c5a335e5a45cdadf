"""Write questions and judgements as a sheet that reads back."""

import csv
import os
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from credo.errors import InputError
from credo.judgements import kinds
from credo.judgements.base import Judgement, as_judgements
from credo.runtime.files import replacing
from credo.runtime.workbooks import number_text, write_workbook
from credo.sheets.answers import COLUMNS
from credo.sheets.cells import at_text, guarded, target_text
from credo.sheets.reading import read_judgements

_ALWAYS = ("question", "value", "unit", "note", "expert", "target", "kind", "probability")


def write_judgements(
    judgements: Judgement | Iterable[Judgement],
    path: str | os.PathLike[str],
    *,
    overwrite: bool = False,
) -> None:
    """Write a CSV or XLSX sheet with a row for each number. Questions make a blank questionnaire.

    Args:
        overwrite: Replace a file that exists. By default it is kept, as it may hold answers.
    """
    if (suffix := Path(path).suffix.lower()) not in (".csv", ".xlsx"):
        raise InputError(f"A sheet's name must end in .csv or .xlsx, unlike {path}.")
    if Path(path).exists() and not overwrite:
        raise InputError(
            f"{path} exists, and may hold answers. To replace it, pass overwrite=True."
        )
    rows = [row for judgement in as_judgements(judgements) for row in _rows(judgement)]
    columns = [c for c in COLUMNS if c in _ALWAYS or any(row.get(c) is not None for row in rows)]
    if any(row["kind"] == "interval" for row in rows):
        columns = [c for c in COLUMNS if c in (*columns, "lower", "upper")]
    grid = [columns, *([_cell(row.get(column)) for column in columns] for row in rows)]
    with replacing(path) as draft:
        if suffix == ".xlsx":
            to_fill = [
                (at, columns.index(column))
                for at, row in enumerate(rows, 1)
                for column in (("lower", "upper") if row["kind"] == "interval" else ("value",))
            ]
            write_workbook(draft, grid, to_fill)
        else:
            with draft.open("w", encoding="utf-8-sig", newline="") as file:
                texts = ([number_text(c) if type(c) is float else c for c in row] for row in grid)
                csv.writer(file).writerows(texts)
        try:
            read_judgements(draft, unanswered=True)
        except InputError as error:
            cause = str(error).replace(str(draft), str(path))
            raise InputError(f"These judgements would not read back. {cause}") from error


def _cell(value: Any) -> Any:
    if value is None or isinstance(value, str):
        return guarded(value.strip()) if value else None
    return float(value) if np.isfinite(value) else None


def _rows(judgement: Judgement) -> Iterator[dict[str, Any]]:
    shared = {
        "target": target_text(judgement.target, judgement.title),
        "at": at_text(judgement.at, judgement.title) or None,
        "weight": None if judgement.weight == 1 else judgement.weight,
        **{n: v and str(v) for n in ("name", "unit", "expert") for v in [getattr(judgement, n)]},
    }
    for at, (words, own) in enumerate(_parts(judgement)):
        question = f"{judgement.label}: {words}"
        yield {**shared, **own, "question": question, "note": None if at else judgement.note}


def _parts(judgement: Judgement) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each number's question in words, and its cells."""
    match judgement:
        case kinds.Quantiles(probs=probs, values=values):
            for prob, value in zip(probs, _or_blanks(values, len(probs)), strict=True):
                cells = {"kind": "quantile", "probability": _percent(prob), "value": value}
                yield _quantile_words(prob), cells
        case kinds.Probability(prob=prob, above=above, below=below):
            cells = {"kind": "probability", "lower": above, "upper": below}
            words = f"what is the chance, in %, that it is {_range(above, below)}?"
            yield words, cells | {"value": None if prob is None else _percent(prob)}
        case kinds.Interval(lower=lower, upper=upper, prob=prob):
            cells = {"kind": "interval", "lower": lower, "upper": upper}
            words = f"what range holds it with a {_percent(prob)} chance? Fill in lower and upper."
            yield words, cells | {"probability": _percent(prob)}
        case kinds.Histogram(edges=edges, chips=chips):
            for ends, count in zip(pairwise(edges), _or_blanks(chips, len(edges) - 1), strict=True):
                span = f"{ends[0]:g} to {ends[1]:g}".replace("-inf to", "under").replace(
                    "to inf", "up"
                )
                words = f"how many of your chips go on {span}?"
                yield words, {"kind": "chips", "lower": ends[0], "upper": ends[1], "value": count}
        case kinds.Moments(mean=mean, sd=sd):
            yield "what is its average?", {"kind": "mean", "value": mean}
            yield "what is its standard deviation?", {"kind": "sd", "value": sd}
        case kinds.Correlation(other=other, value=value):
            cells = {"kind": "correlation", "other": target_text(other, judgement.title)}
            yield "what is their correlation, from -1 to 1?", cells | {"value": value}
        case kinds.Draws(values=values):
            for value in _or_blanks(values, 10):
                yield "name a value that it could take.", {"kind": "draw", "value": value}
        case _:
            raise InputError(f"{judgement.title} has a function in it, which a sheet cannot hold.")


def _or_blanks(values: Any, count: int) -> Any:
    return [None] * count if values is None else values


def _percent(prob: float) -> str:
    return f"{number_text(float(f'{100 * prob:.15g}'))}%"


def _quantile_words(prob: float) -> str:
    if prob in (0, 1):
        return f"what value is it never {'above' if prob else 'below'}?"
    if prob == 0.5:
        return "what value is it as likely to be above as below?"
    side = "above" if prob > 0.5 else "at or below"
    return f"there is only a {100 * min(prob, 1 - prob):.6g}% chance that it is {side} what value?"


def _range(above: float, below: float) -> str:
    ends = (("above", above), ("at most", below))
    return " and ".join(f"{word} {end:g}" for word, end in ends if np.isfinite(end))
