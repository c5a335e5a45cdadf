"""The single answers in a sheet, long or wide, with their numbers read."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from credo.errors import InputError
from credo.runtime.tables import Row, Table, plain_name, read_table
from credo.text import choices

MOST_BYTES, MOST_ROWS = 10 * 2**20, 100_000
COLUMNS = (
    *("question", "value", "unit", "note", "expert", "name", "target", "other", "at"),
    *("kind", "probability", "lower", "upper", "weight"),
)
_ALIASES = {
    **dict.fromkeys(("prob", "p", "quantile", "percentile"), "probability"),
    **dict.fromkeys(("notes", "comment", "comments"), "note"),
    "answer": "value",
    "label": "name",
    "units": "unit",
}
_UNCLEAR = ("min", "max", "minimum", "maximum", "mode", "low", "high", "above", "below")
# The cells that each kind reads, besides `value`.
KINDS = {
    "quantile": {"probability"},
    "probability": {"lower", "upper", "probability"},
    "interval": {"lower", "upper", "probability"},
    "chips": {"lower", "upper"},
    "mean": set[str](),
    "sd": set[str](),
    "correlation": {"other"},
    "draw": set[str](),
}
_KIND_ALIASES = {"quantiles": "quantile", "histogram": "chips", "draws": "draw", "": "quantile"}
_HEADING = re.compile(r"(?:[qp]\s*)?(\d*[.,]?\d+\s*%?)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Answer:
    """One number that was asked for; `value` is None if it was not given."""

    row: Row
    kind: str
    probability: float | None
    value: float | None
    lower: float | None = None
    upper: float | None = None

    @property
    def is_given(self) -> bool:
        if self.kind == "interval":
            return self.lower is not None or self.upper is not None
        return self.value is not None


def read_answers(path: Any, sheet: str | None) -> list[Answer]:
    table = read_table(
        path,
        COLUMNS,
        lambda names: "target" in names and len(names - {""}) > 1,
        aliases=_ALIASES,
        expected=("target", "probability", "value"),
        sheet=sheet,
        most_bytes=MOST_BYTES,
        most_rows=MOST_ROWS,
    )
    wide = _wide_columns(table)
    if not wide and not {"value", "lower", "upper"} & set(table.columns):
        raise InputError(f"{path} has no column 'value', and none for a quantile, such as '50%'.")
    answers = [answer for row in table for answer in _answers(row, wide)]
    cells = [(a.row, "probability") for a in answers if a.row["probability"]]
    asked = dict(zip((row for row, _ in cells), _fractions(cells), strict=True))
    cells = [(a.row, "value") for a in answers if a.kind == "probability" and a.value is not None]
    given = dict(zip((row for row, _ in cells), _fractions(cells), strict=True))
    return [_settled(answer, asked.get(answer.row), given.get(answer.row)) for answer in answers]


def _settled(answer: Answer, asked: float | None, given: float | None) -> Answer:
    if answer.kind == "probability":
        if asked is not None and given is not None:
            raise answer.row.error("give the chance under value or under probability, not both.")
        return replace(answer, value=asked if given is None else given)
    return answer if answer.probability is not None else replace(answer, probability=asked)


def _wide_columns(table: Table) -> dict[str, tuple[str, float | None]]:
    """Each one's kind and probability."""
    found: dict[str, tuple[str, float | None]] = {}
    numbered = {}
    for column in (column for column in table.columns if column not in COLUMNS):
        if (name := plain_name(column)) in ("median", "mean", "sd"):
            found[column] = ("quantile", 0.5) if name == "median" else (name, None)
        elif match := _HEADING.fullmatch(column):
            numbered[column] = match[1].replace(",", ".")
        elif name in _UNCLEAR or re.search(r"\d", name.removeprefix("unnamed:").lstrip("0")):
            raise table.heading.error(
                f"the column {column!r} is unclear. Head a quantile like '5%', and a limit that is "
                "never passed '0%' or '100%'; or remove the digits if it holds no answers."
            )
        elif close := difflib.get_close_matches(name, COLUMNS, 1, 0.8):
            raise table.heading.error(
                f"the column {column!r} is unknown. Did you mean {close[0]!r}?"
            )
    heading = replace(table.heading, cells=numbered)
    shares = _fractions([(heading, column) for column in numbered])
    return found | {c: ("quantile", share) for c, share in zip(numbered, shares, strict=True)}


def _answers(row: Row, wide: dict[str, tuple[str, float | None]]) -> Iterator[Answer]:
    if plain_name(row["target"]) == "target" and plain_name(row["value"]) in ("value", "answer"):
        return  # the headings again, as where two sheets were joined
    amounts = [column for column in (*wide, "value", "lower", "upper") if not row.is_blank(column)]
    if not row["target"] and not amounts:
        return
    if len({row[c].endswith("%") for c in wide if not row.is_blank(c)}) > 1 and not _in_percent(
        row
    ):
        raise row.error("some values of this target have a percent sign, and some none.")
    for column, (kind, probability) in wide.items():
        yield Answer(row, kind, probability, _amount(row, column))
    if not any(row[column] for column in ("kind", "probability", "value", "lower", "upper")):
        return
    kind = _KIND_ALIASES.get(kind := row["kind"].casefold(), kind)
    if kind not in KINDS:
        raise row.error(f"there is no kind {row['kind']!r}. {choices(kind, KINDS)}")
    unused = {"probability", "lower", "upper", "other"} - KINDS[kind]
    for column in sorted(unused | ({"value"} if kind == "interval" else set())):
        if not row.is_blank(column):
            raise row.error(f"a row of kind {kind} takes no {column}. Empty it, or set the kind.")
    if kind in ("quantile", "interval") and not row["probability"] and amounts:
        raise row.error(f"the {kind} has no probability.")
    yield Answer(row, kind, None, *(_amount(row, c) for c in ("value", "lower", "upper")))


def _amount(row: Row, column: str) -> float | None:
    """As in a spreadsheet, 9% is 0.09; unless the unit is percent."""
    if row.is_blank(column):
        return None
    text, unit = row[column], row["unit"]
    if unit and text.casefold().endswith(unit.casefold()) and len(text) > len(unit):
        text = text[: -len(unit)]
    is_share = text.endswith("%") and not _in_percent(row)
    if is_share and unit and row["kind"].casefold() != "probability":
        raise row.error(f"{row[column]!r} has a percent sign, and the unit is {unit!r}.")
    value = row.real(column, text.removesuffix("%") or text)
    return float(f"{value / 100:.15g}") if is_share and value else value


def _in_percent(row: Row) -> bool:
    return row["unit"].startswith("%") or plain_name(row["unit"]).startswith("percent")


def _fractions(cells: list[tuple[Row, str]]) -> list[float]:
    """Numbers with no percent sign are percentages if any of them is above 1."""
    signed = np.array([row[column].endswith("%") for row, column in cells], bool)
    values = np.array([row.real(c, row[c].removesuffix("%") or "%") for row, c in cells], float)
    in_percent = (values[~signed] > 1).any()
    is_fraction = ~signed & (values > 0) & (values < 1)
    is_unclear = is_fraction & in_percent
    if not in_percent and not is_fraction.any():
        is_unclear |= ~signed & (values == 1)
    for at in np.flatnonzero(~((values >= 0) & (values <= 100)) | is_unclear)[:1]:
        row, column = cells[at]
        if is_unclear[at]:
            raise row.error(
                f"the probability {row[column]!r} could be a fraction or a percentage. Write it "
                "with a percent sign."
            )
        raise row.error(f"a probability lies from 0 to 100%, and this is {row[column]!r}.")
    return [
        float(f"{value / 100:.15g}") if has_sign or in_percent else float(value)
        for value, has_sign in zip(values, signed, strict=True)
    ]
