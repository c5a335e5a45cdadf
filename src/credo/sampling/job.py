"""What a method is asked for, and what it gives back."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np

from credo.density.density import Density
from credo.density.points import Path, Points
from credo.runtime.checkpoints import Checkpoint
from credo.runtime.seeds import stream
from credo.sampling.layout import Layout

_ALWAYS_STORED = 256


@dataclass(frozen=True, eq=False)
class Job:
    """The settings of one call of `sample`.

    Attributes:
        start: The position to start near, if the user gave one.
        report: Is told the stage, the count done and the total.
        words: The settings, as they would stand in a call.
    """

    density: Density
    layout: Layout
    max_draws: int
    warmup: int | None
    check: bool
    seed: int
    start: np.ndarray | None
    executor: Executor | None
    report: Callable[[str, int, int | None], None]
    words: str = ""
    checkpoint: Checkpoint | None = None

    @property
    def chains(self) -> int:
        return self.layout.chains

    @property
    def draws(self) -> int:
        return self.layout.draws

    def randoms(self, purpose: str) -> list[np.random.Generator]:
        return [stream(self.seed, purpose, chain) for chain in range(self.chains)]


@dataclass(frozen=True, eq=False)
class Drawn:
    """Draws with their `stats`, and the words and `attrs` that the result is to carry."""

    points: Points
    stats: dict[str, np.ndarray]
    method: str
    verdict: str
    doubts: list[str]
    adjustments: list[str] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)


def is_small(density: Density, shape: tuple[int, ...]) -> bool:
    """Whether an output is stored. Larger ones are computed when read, which bounds the memory."""
    return prod(shape) <= max(3 * density.size, _ALWAYS_STORED)


def stored_values(density: Density) -> list[Path]:
    return [
        ("values", name) for name, shape in density.reported.items() if is_small(density, shape)
    ]
