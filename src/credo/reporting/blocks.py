"""What a page is made of. All text in them is plain, and is escaped when it is written."""

import base64
import io
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from credo.errors import InputError
from credo.text import number

_MOST_ROWS = 200
# Summaries point to attributes, which a reader of the page does not have.
_POINTER = re.compile(r"; see \.[\w.]*\w| ?See (\.|arviz\.)[\w.]*\w\.|, \.prior,(?= keeps)")


@dataclass(frozen=True)
class Block:
    """`kind` is "heading", "text", "doubt", "code", "table" or "figure"."""

    kind: str
    text: str = ""
    columns: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    is_numeric: list[bool] = field(default_factory=list)
    image: str = ""
    width: int = 0


def heading(words: str) -> Block:
    return Block("heading", words)


def text(words: str, kind: str = "text") -> Block:
    return Block(kind, _POINTER.sub("", words).replace(".prior averages", "the prior averages"))


def code(lines: str) -> Block:
    return Block("code", lines)


def table(frame: pd.DataFrame, caption: str = "") -> Block:
    rest = len(frame) - _MOST_ROWS
    footer = f"There are {rest:,} more rows." if rest > 0 else frame.attrs.get("footer", "")
    rows = [list(map(_cell, row)) for row in frame[:_MOST_ROWS].itertuples(index=False)]
    is_numeric = [all(map(_is_number, column)) for column in zip(*rows, strict=True)]
    columns = [str(column).replace("_", " ") for column in frame.columns]
    return Block("table", text(f"{caption} {footer}".strip()).text, columns, rows, is_numeric)


def figure(caption: str, draw: Callable[..., Any], *arguments: Any) -> Block:
    try:
        made = draw(*arguments)
    except InputError as error:
        return text(f"A plot is left out. {error}")
    made.savefig(buffer := io.BytesIO(), format="png", dpi=150, metadata={"Software": None})
    image = base64.b64encode(buffer.getvalue()).decode()
    return Block("figure", caption, image=image, width=round(100 * made.get_figwidth()))


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return ""
    return number(value) if isinstance(value, float) else str(value)


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"([-+]?([\d.,]+(e[-+]?\d+)?%?|inf))?", cell))
