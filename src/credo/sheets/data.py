"""A model's data from a table or from JSON."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from credo.errors import InputError
from credo.runtime.collector import paused_collector
from credo.runtime.tables import BLANKS, Row, Table, plain_name, read_table, read_text
from credo.text import listing

_NUMERIC = re.compile(r"[-+\u2212]?[.,]?\d[\d.,\s]*([eE][-+]?\d+)?\s*%?")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")
_WHOLE = re.compile(r"[-+]?\d{1,18}")


@paused_collector()
def read_data(path: Path, names: Collection[str]) -> tuple[dict[str, Any], list[str]]:
    """Return the values for any of `names`, in any letter case, and the columns left over.

    Empty cells and nulls are masked.
    """
    if path.suffix.lower() == ".json":
        found = _json(path)
        chosen = _matched(path, found, names)
        values = {name: _array(path, key, found[key]) for name, key in chosen.items()}
        return values, [key for key in found if key not in chosen.values()]
    plain = set(map(plain_name, names))
    table = read_table(path, (), lambda headings: bool(headings & plain), expected=names)
    if not len(table):
        raise InputError(f"{path} has headings and no data.")
    chosen = _matched(path, table.columns, names)
    values = {name: _column(table, column) for name, column in chosen.items()}
    return values, [column for column in table.columns if column not in chosen.values()]


def _matched(path: Path, keys: Collection[str], names: Collection[str]) -> dict[str, str]:
    chosen = {name: name for name in names if name in keys}
    for name in dict.fromkeys(name for name in names if name not in keys):
        alike = [k for k in keys if plain_name(k) == plain_name(name) and k not in names]
        if len(alike) > 1 or set(alike) & set(chosen.values()):
            raise InputError(f"{path} has {listing(alike)}; write {name!r} exactly, and once.")
        chosen |= {name: alike[0]} if alike else {}
    return chosen


def _column(table: Table, column: str) -> np.ndarray:
    cells = table.texts(column)
    distinct = dict.fromkeys(cells)
    texts = [text for text in distinct if text.casefold() not in BLANKS]
    if all(map(_WHOLE.fullmatch, texts)):
        values = np.array(texts, int)
    elif {text.casefold() for text in texts} <= {"true", "false"}:
        values = np.array([text.casefold() == "true" for text in texts])
    elif all(map(_PLAIN_NUMBER.fullmatch, texts)) and table.marks != {","}:
        values = np.array(texts, float)
    elif any(map(_NUMERIC.fullmatch, texts)):
        first = {row[column]: row for row in reversed(table.rows)}
        values = np.array([_real(first[text], column) for text in texts])
    else:
        return np.array(cells)
    place = dict.fromkeys(distinct, -1) | {text: at for at, text in enumerate(texts)}
    places = np.fromiter(map(place.__getitem__, cells), int)
    whole = np.append(values, np.zeros(1, values.dtype))[places]
    return np.ma.array(whole, mask=places < 0) if (places < 0).any() else whole


def _real(row: Row, column: str) -> Any:
    if (text := row[column]).endswith("%") and len(text) > 1:
        return (row.real(column, text[:-1]) or 0) / 100
    return row.real(column)


def _json(path: Path) -> dict[str, Any]:
    def once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise InputError(f"{path} gives a name twice, among {listing(found)}.")
        return found

    try:
        found = json.loads(read_text(path), object_pairs_hook=once)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error
    if isinstance(found, list) and found and all(isinstance(row, dict) for row in found):
        keys = dict.fromkeys(key for row in found for key in row)
        return {key: [row.get(key) for row in found] for key in keys}
    if not isinstance(found, dict):
        raise InputError(f'{path} must map names to values, as in {{"x": [1, 2]}}, or list rows.')
    return found


def _array(path: Path, name: str, value: Any) -> Any:
    if not isinstance(value, list):
        return value
    items = np.array(value, object)
    kinds = {type(item) for item in items.flat} - {type(None)}
    texts = [item for item in items.flat if isinstance(item, str)]
    if texts and all(map(_PLAIN_NUMBER.fullmatch, texts)):
        raise InputError(
            f"{path}: {name} has numbers in quotes, such as {texts[0]!r}. Remove them."
        )
    if kinds & {list, dict} or (str in kinds and len(kinds) > 1):
        raise InputError(f"{path}: {name} must hold rows of equal length, all numbers or all text.")
    is_missing = np.array([item is None for item in items.flat], bool).reshape(items.shape)
    filled = np.array(np.where(is_missing, "" if str in kinds else False, items).tolist())
    return np.ma.array(filled, mask=is_missing) if is_missing.any() else filled
