"""Wording shared by messages and summaries."""

import difflib
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike


def listing(names: Iterable[object], most: int = 12) -> str:
    """Write "a, b and c", cut short after `most` names."""
    words = [str(name) for name in names]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most} more"]
    if len(words) < 2:
        return words[0] if words else "none"
    return f"{', '.join(words[:-1])} and {words[-1]}"


def choices(wrong: object, known: Iterable[str]) -> str:
    """Say what could stand in place of an unknown name."""
    known = list(known)
    close = difflib.get_close_matches(str(wrong), known, n=1)
    return (f"Did you mean {close[0]!r}? " if close else "") + f"There are: {listing(known)}."


def numbered(labels: Iterable[str]) -> list[str]:
    """Make labels distinct by numbering the repeats."""
    seen: Counter[str] = Counter()
    distinct = []
    for label in labels:
        seen[label] += 1
        distinct.append(label if seen[label] == 1 else f"{label} ({seen[label]})")
    return distinct


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def element_names(name: str, shape: tuple[int, ...]) -> list[str]:
    """Name each element as a target would: "b" for a scalar, else "b[0]", "b[1]" and so on."""
    if not shape:
        return [name]
    return [f"{name}[{', '.join(map(str, index))}]" for index in np.ndindex(shape)]


def elements(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Split draws, along the first axis, into a series for each element."""
    return {
        label: series
        for name, array in arrays.items()
        for label, series in zip(
            element_names(name, array.shape[1:]), array.reshape(len(array), -1).T, strict=True
        )
    }


def with_shape(name: str, shape: tuple[int, ...]) -> str:
    return f"{name} ({' x '.join(map(str, shape))})" if shape else name


def number(value: float, spread: float = 0.0) -> str:
    """Write four significant digits, or more where `spread` would be lost beside the value."""
    extra = np.log10(abs(value) / spread) - 1 if 0 < spread < abs(value) < np.inf else 0
    return f"{value:.{4 + int(np.clip(extra, 0, 12))}g}"


def numbers(values: ArrayLike, spread: float = 0.0, most: int = 6) -> str:
    flat = np.ravel(values).astype(float)
    if flat.size and np.all(flat == flat[0]):
        return number(flat[0], spread)
    shown = [number(value, spread) for value in flat[:most]]
    return f"[{', '.join(shown)}{', ...' if flat.size > most else ''}]"


def sentence(words: str) -> str:
    return words[:1].upper() + words[1:]
