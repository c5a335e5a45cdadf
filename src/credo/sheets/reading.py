"""Gather the answers in a sheet into judgements."""

import os
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from credo.errors import InputError
from credo.judgements import kinds
from credo.judgements.base import Judgement
from credo.models.model import Model, inputs_of, source_of
from credo.models.survey import outline
from credo.sheets.answers import Answer, read_answers
from credo.sheets.cells import read_at, read_target, unguarded
from credo.text import listing

_ALONE = ("probability", "interval", "correlation")


def read_judgements(
    path: str | os.PathLike[str],
    *,
    model: Model | None = None,
    unanswered: bool = False,
    sheet: str | None = None,
) -> list[Judgement]:
    """Read a CSV or XLSX sheet: long (`target,probability,value`) or wide (`target,5%,50%,95%`).

    Args:
        model: Check targets and `at` against it, so that they may be in any letter case, and an
            error names the row.
        unanswered: Keep questions that have no answer at all. By default they are left out.
        sheet: Which one, if a workbook has several with judgements.
    """
    sites = None if model is None else list(outline(source_of(model))[0].shapes)
    inputs = None if model is None else [*inputs_of(model), *(sites or ())]
    groups: dict[Any, tuple[dict[str, Any], list[Answer]]] = {}
    experts: dict[str, str] = {}
    for answer in read_answers(path, sheet):
        row, kind = answer.row, "mean" if answer.kind == "sd" else answer.kind
        if not (answer.is_given or unanswered or kind == "chips"):
            continue
        who, name, unit = (unguarded(row[column]) for column in ("expert", "name", "unit"))
        shared: dict[str, Any] = {
            "target": read_target(row, "target", sites),
            **({"other": read_target(row, "other", sites)} if kind == "correlation" else {}),
            "at": dict(sorted(read_at(row, inputs).items())),
            "expert": experts.setdefault(who.casefold(), who) or None,
            "name": name or None,
            "weight": 1.0 if row.is_blank("weight") else row.real("weight"),
        }
        key = kind, repr(shared), row.number if kind in _ALONE else None
        shared, answers = groups.setdefault(key, (shared, []))
        if unit and shared.setdefault("unit", unit).casefold() != unit.casefold():
            raise row.error(f"the unit is {unit!r}, and in an earlier row {shared['unit']!r}.")
        answers.append(answer)
    judgements = [
        _judgement(key[0], shared, answers)
        for key, (shared, answers) in groups.items()
        if unanswered or any(answer.is_given for answer in answers)
    ]
    if not judgements:
        raise InputError(f"{path} has no answers. Fill in its values, and save it.")
    return judgements


def _judgement(kind: str, shared: dict[str, Any], answers: list[Answer]) -> Judgement:
    notes = dict.fromkeys(unguarded(answer.row["note"]) for answer in answers)
    if kind != "chips":
        answers = [answer for answer in answers if answer.is_given] or answers
    made, fields = _FIELDS[kind](answers)
    try:
        return made(**shared, **fields, note="\n".join(filter(None, notes)) or None)
    except InputError as error:
        rows = dict.fromkeys(answer.row.number for answer in answers)
        place = f"{answers[0].row.table.path}, row{'s' * (len(rows) > 1)} {listing(rows)}"
        raise InputError(f"{place}: {error}") from error


def _distinct(answers: list[Answer], key: Callable[[Answer], Any], what: str) -> dict[Any, Answer]:
    found: dict[Any, Answer] = {}
    for answer in answers:
        if (first := found.setdefault(key(answer), answer)) is not answer:
            raise answer.row.error(
                f"this {what} of {answer.row['target']} is also in row {first.row.number}. If both "
                "are meant, tell them apart by expert, name or at."
            )
    return found


def _quantiles(answers: list[Answer]) -> tuple[Any, dict[str, Any]]:
    if answers[0].probability is None:
        raise answers[0].row.error("the quantile has no probability.")
    ordered = sorted(_distinct(answers, lambda each: each.probability, "quantile").items())
    cells = [each.row["value"] for each in answers if each.row["probability"] and each.value]
    if len({cell.endswith("%") for cell in cells}) > 1 and not answers[0].row["unit"]:
        raise answers[0].row.error("some values of this target have a percent sign, and some none.")
    values = [each.value for _, each in ordered] if answers[0].is_given else None
    return kinds.Quantiles, {"probs": [prob for prob, _ in ordered], "values": values}


def _chips(answers: list[Answer]) -> tuple[Any, dict[str, Any]]:
    bins = sorted(answers, key=_ends)
    for before, after in pairwise(bins):
        if _ends(before)[1] != _ends(after)[0]:
            raise after.row.error(
                f"this bin must begin where that in row {before.row.number} ends, at "
                f"{_ends(before)[1]:g}."
            )
    edges = [_ends(bins[0])[0], *(_ends(each)[1] for each in bins)]
    chips = [each.value or 0 for each in bins] if any(each.is_given for each in bins) else None
    return kinds.Histogram, {"edges": edges, "chips": chips}


def _ends(answer: Answer) -> tuple[float, float]:
    lower, upper = answer.lower, answer.upper
    return -np.inf if lower is None else lower, np.inf if upper is None else upper


def _moments(answers: list[Answer]) -> tuple[Any, dict[str, Any]]:
    found = _distinct(answers, lambda each: each.kind, "moment")
    return kinds.Moments, {kind: each.value for kind, each in found.items()}


def _probability(answers: list[Answer]) -> tuple[Any, dict[str, Any]]:
    above, below = _ends(answers[0])
    return kinds.Probability, {"prob": answers[0].value, "above": above, "below": below}


def _interval(answers: list[Answer]) -> tuple[Any, dict[str, Any]]:
    (one,) = answers
    return kinds.Interval, {"lower": one.lower, "upper": one.upper, "prob": one.probability}


_FIELDS: dict[str, Callable[[list[Answer]], tuple[Any, dict[str, Any]]]] = {
    "quantile": _quantiles,
    "probability": _probability,
    "interval": _interval,
    "chips": _chips,
    "mean": _moments,
    "correlation": lambda answers: (kinds.Correlation, {"value": answers[0].value}),
    "draw": lambda answers: (
        kinds.Draws,
        {"values": [each.value for each in answers] if answers[0].is_given else None},
    ),
}
