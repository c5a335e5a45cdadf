"""Named arrays as one flat vector."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from credo.errors import InputError
from credo.runtime.checks import one_or_many, real_array
from credo.text import choices, element_names


@dataclass(frozen=True, eq=False)
class Naming:
    shapes: Mapping[str, tuple[int, ...]]

    @functools.cached_property
    def spans(self) -> dict[str, slice]:
        spans, size = {}, 0
        for name, shape in self.shapes.items():
            spans[name] = slice(size, size := size + prod(shape))
        return spans

    @functools.cached_property
    def labels(self) -> list[str]:
        """Of the elements: "a", "b[0]", "b[1]"."""
        return [text for name, shape in self.shapes.items() for text in element_names(name, shape)]

    def columns(self, name: str) -> np.ndarray:
        return np.arange(self.spans[name].start, self.spans[name].stop)

    def chosen(self, names: str | Iterable[str]) -> list[int]:
        """The columns of whole arrays, or of single elements."""
        columns: list[int] = []
        for name in one_or_many(names):
            if name not in self.shapes and name not in self.labels:
                raise InputError(f"There is no parameter {name!r}. {choices(name, self.shapes)}")
            columns.extend(self.columns(name) if name in self.shapes else [self.labels.index(name)])
        return list(dict.fromkeys(map(int, columns)))

    def arrays(self, vector: Any) -> dict[str, Any]:
        return {
            name: vector[self.spans[name]].reshape(shape) for name, shape in self.shapes.items()
        }

    def named(self, vector: np.ndarray) -> dict[str, Any]:
        """Copies, with plain numbers for scalars."""
        return {name: a.copy() if a.ndim else a.item() for name, a in self.arrays(vector).items()}

    def rows(self, values: Mapping[str, Any]) -> np.ndarray:
        """One vector, or one for each entry along a leading axis. What is not given is NaN."""
        parts = []
        for name, value in values.items():
            columns, shape = self.chosen([name]), self.shapes.get(name, ())
            array = real_array(value, f"The value of {name!r}")
            if array.shape != shape and array.shape[1:] != shape:
                raise InputError(f"The value of {name!r} has shape {array.shape}, not {shape}.")
            parts.append((columns, array.reshape(-1, len(columns))))
        if len(counts := {len(array) for _, array in parts} - {1}) > 1:
            raise InputError(f"The parameters are given different numbers of values: {counts}.")
        rows = np.full((max(counts, default=1), len(self.labels)), np.nan)
        for columns, array in parts:
            rows[:, columns] = array
        return rows
