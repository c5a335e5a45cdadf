"""How text, targets and `at` are written in a cell, and read from one."""

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from credo.errors import InputError
from credo.judgements.targets import NAMED, Target, parse
from credo.runtime.tables import Row
from credo.runtime.workbooks import number_text
from credo.text import choices

# Where a spreadsheet could see a formula begin, whichever separator it assumes.
_RISKY = re.compile(r"((?:^|[;\t\r\n])[ \"]*)(?='*[=+\-@])")
_GUARDED = re.compile(r"((?:^|[;\t\r\n])[ \"]*)'(?='*[=+\-@])")
_SETTING = re.compile(
    r'\s*(\w+)\s*=\s*("(?:[^"\\]|\\.)*"|[^=]*?)(?:[;,]\s*+(?=\w++\s*=)|;?$)', re.DOTALL
)
_WORDS = {"true": True, "false": False, "none": None}
_MOST_IN_A_CELL = 32_000


def guarded(text: str) -> str:
    return _RISKY.sub(r"\1'", text)


def unguarded(text: str) -> str:
    return _GUARDED.sub(r"\1", text)


def target_text(target: Target, title: str) -> str:
    if isinstance(target, str):
        return target
    if not any(target is function for function in NAMED.values()):
        raise InputError(
            f"{title} has a function in it, which a sheet cannot hold. Make it a site of the model "
            "with numpyro.deterministic."
        )
    return f"{target.__name__}()"


def read_target(row: Row, column: str, sites: Collection[str] | None) -> Target:
    """With the model's `sites`, a name is checked, and may be in any letter case."""
    text = unguarded(row[column])
    if not text:
        raise row.error(f"there is an answer, and no {column}. Name it in every row.")
    word = text.casefold().replace(" ", "")
    if word.endswith("()") and word[:-2] in NAMED:
        return NAMED[word[:-2]]
    if sites is None:
        return text
    if word in NAMED and not any(site.casefold() == word for site in sites):
        return NAMED[word]
    name = parse(text, sites)[0]
    return spelled(row, name, sites, "site") + text[len(name) :]


def spelled(row: Row, name: str, known: Collection[str], what: str) -> str:
    alike = [name] if name in known else [k for k in known if k.casefold() == name.casefold()]
    if len(alike) != 1:
        raise row.error(f"the model has no {what} {name!r}. {choices(name, known)}")
    return alike[0]


def at_text(at: Mapping[str, Any] | None, title: str) -> str:
    parts = []
    for name, value in (at or {}).items():
        plain = np.asarray(value)
        if value is not None and (plain.dtype.kind not in "biufU" or hasattr(value, "columns")):
            raise InputError(f"A sheet cannot hold the {name!r} of {title}: it is no plain array.")
        if type(item := plain.tolist()) is float:
            text = number_text(item) + ".0" * (item.is_integer() and abs(item) < 1e16)
        else:
            is_word = isinstance(item, str) and item.isalpha() and item.lower() not in _WORDS
            text = "none" if item is None else item if is_word else json.dumps(item)
        parts.append(f"{name}={text}")
    return "; ".join(parts)


def read_at(row: Row, inputs: Collection[str] | None) -> dict[str, Any]:
    text, at, place = unguarded(row["at"]), dict[str, Any](), 0
    if len(text) > _MOST_IN_A_CELL:
        raise row.error(f"at has {len(text):,} characters, and the limit is {_MOST_IN_A_CELL:,}.")
    while place < len(text):
        if not (found := _SETTING.match(text, place)) or not found[2].strip():
            raise row.error(f"at must be written like 'age=2.5; group=b', not {text!r}.")
        name = found[1] if inputs is None else spelled(row, found[1], inputs, "data")
        if name in at:
            raise row.error(f"at gives {name} twice.")
        at[name], place = _setting(row, found[2].strip()), found.end()
    return at


def _setting(row: Row, text: str) -> Any:
    if text[0] in '["':
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise row.error(f"at has {text!r}; write a list as [1, 2.5, 4].") from error
    if re.fullmatch(r"[-+]?\d{1,18}", text):
        return int(text)
    if re.match(r"[-+\u2212]?[.,]?\d", text):
        return row.real("at", text)
    return _WORDS.get(text.casefold(), text)
