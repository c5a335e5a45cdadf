"""Draws, as the arguments from which any output of a model's program can be computed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from credo.runtime.programs import Program
from credo.runtime.rows import RowMap

# A group of outputs, and a site in it if the group has any.
type Path = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Outputs:
    """A program, with the axes of `RowMap`, that remembers the selections made from it."""

    program: Program
    axes: tuple[int | None, ...]
    _maps: dict[tuple[Path, ...], RowMap] = field(default_factory=dict)

    def shape(self, path: Path) -> Any:
        return _follow(self.program.outputs, path).aval

    def map(self, paths: Sequence[Path]) -> RowMap:
        if (key := tuple(paths)) not in self._maps:
            part = self.program.select(lambda outputs: [_follow(outputs, path) for path in paths])
            self._maps[key] = RowMap(part, self.axes)
        return self._maps[key]


@dataclass(frozen=True, eq=False)
class Points:
    """The arguments that are mapped over have a row for each draw, one chain after another."""

    outputs: Outputs
    arguments: tuple[Any, ...]
    chains: int
    draws: int
    _known: dict[Path, np.ndarray] = field(default_factory=dict)

    def compute(self, paths: Sequence[Path]) -> list[np.ndarray]:
        """Arrays of shape (chains, draws, ...)."""
        if new := [path for path in paths if path not in self._known]:
            for path, rows in zip(new, self.outputs.map(new)(*self.arguments), strict=True):
                self._known[path] = rows.reshape(self.chains, self.draws, *rows.shape[1:])
        return [self._known[path] for path in paths]

    def rows(self, path: Path, which: np.ndarray) -> np.ndarray:
        pairs = zip(self.arguments, self.outputs.axes, strict=True)
        arguments = (argument if axis is None else argument[which] for argument, axis in pairs)
        return self.outputs.map([path])(*arguments)[0]


def _follow(outputs: Any, path: Path) -> Any:
    return _follow(outputs[path[0]], path[1:]) if path else outputs
