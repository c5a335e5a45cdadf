"""Answers as the page sends and shows them. Only numbers and text come from the browser."""

import math
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

import credo
from credo import InputError, Judgement
from credo.app.ledger import blank

_MOST_NUMBERS = 200
Numbers = Annotated[list[float | None], Field(max_length=_MOST_NUMBERS)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=80, pattern=r"^\P{Cc}*$")]
Note = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=4000, pattern=r"^[\P{Cc}\n\t]*$")
]


class Form(BaseModel):
    """What was `asked`, and what was `said`. None is an open end, or a number not given.

    | kind | asked | said |
    |---|---|---|
    | quantiles | probabilities | values |
    | probability | above, at most | the chance |
    | chips | edges | chips |
    | interval | the chance | lower, upper |
    | moments | | mean, sd |
    | correlation | | its value |
    | draws | | values |
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True)
    kind: Literal[
        "quantiles", "probability", "chips", "interval", "moments", "correlation", "draws"
    ]
    asked: Numbers
    said: Numbers


class Change(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    expert: Name
    key: str
    revision: str
    answer: Form | None
    note: Note = ""


def form_of(judgement: Judgement) -> dict[str, Any]:
    asked: Any = []
    match judgement:
        case credo.Quantiles(probs=asked, values=said):
            kind = "quantiles"
        case credo.Probability(prob=prob, above=above, below=below):
            kind, asked, said = "probability", [above, below], [prob]
        case credo.Histogram(edges=asked, chips=said):
            kind = "chips"
        case credo.Interval(lower=lower, upper=upper, prob=prob):
            kind, asked, said = "interval", [prob], [lower, upper]
        case credo.Moments(mean=mean, sd=sd):
            kind, said = "moments", [mean, sd]
        case credo.Correlation(value=value):
            kind, said = "correlation", [value]
        case credo.Draws(values=said):
            kind = "draws"
    return {
        "kind": kind,
        "asked": plain(asked),
        "said": [] if judgement.is_question else plain(said),
    }


def plain(numbers: Any) -> list[float | None]:
    """For JSON, which has no infinity."""
    return [n if math.isfinite(n) else None for n in np.asarray(numbers, float).tolist()]


def entry_of(change: Change, question: Judgement, earlier: Judgement | None) -> Judgement | None:
    """What the sheet is to hold after a change; None if nothing."""
    if change.answer is None:
        if change.note and not change.expert:
            raise InputError("A note needs an answer, or your name, to go with it.")
        return replace(blank(question), note=change.note) if change.note else None
    shared = {name: getattr(earlier or question, name) for name in ("at", "weight", "name", "unit")}
    shared["note"], target = change.note or None, question.target
    made: Judgement
    match change.answer, question:
        case Form(kind="correlation", said=[value]), credo.Correlation(other=other):
            made = credo.Correlation(target, other, value, **shared)
        case _, credo.Correlation():
            raise InputError("This question takes one correlation.")
        case Form(kind="quantiles", asked=probs, said=values), _:
            made = credo.Quantiles(target, probs, values, **shared)
        case Form(kind="probability", asked=[_, _] as ends, said=[prob]), _:
            above, below = _opened(ends)
            made = credo.Probability(target, prob, above=above, below=below, **shared)
        case Form(kind="chips", asked=[_, _, *_] as edges, said=chips), _:
            made = credo.Histogram(target, _opened(edges), chips, **shared)
        case Form(kind="interval", asked=[prob], said=[_, _] as ends), _:
            lower, upper = _opened(ends)
            made = credo.Interval(target, lower, upper, prob, **shared)
        case Form(kind="moments", said=[mean, sd]), _:
            made = credo.Moments(target, mean, sd, **shared)
        case Form(kind="draws", said=values), _:
            made = credo.Draws(target, values, **shared)
        case _:
            raise InputError(f"These numbers make no answer of the kind {change.answer.kind}.")
    if made.is_question:
        raise InputError("The answer holds no number.")
    return made


def _opened(ends: list[float | None]) -> list[Any]:
    first, *inner, last = ends
    return [-math.inf if first is None else first, *inner, math.inf if last is None else last]
