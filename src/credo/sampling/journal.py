"""Keep every round of draws in a checkpoint, and play them back in place of drawing them again.

All else in a run follows from the draws, so a run that is played back ends as an unbroken one.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from credo.runtime.checkpoints import Checkpoint
from credo.sampling.chains import Chain, Stretch
from credo.sampling.runner import Runner


class JournalledRunner(Runner):
    def __init__(self, checkpoint: Checkpoint, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._checkpoint = checkpoint

    def rounds(
        self, chains: list[Chain], draws: int, with_forces: bool = False
    ) -> Iterator[Stretch]:
        # Filed by where they set out from, rounds can never be played back into another course.
        outset = [np.asarray(each).tobytes() for each in _state(chains).values()]
        key = hashlib.sha256(repr((draws, with_forces, outset)).encode()).hexdigest()
        for entry in self._checkpoint.entries(key):
            part = Stretch(entry["positions"], entry["forces"], entry["table"])
            chains[:] = (_restored(chain, at, entry) for at, chain in enumerate(chains))
            draws -= part.positions.shape[1]
            yield part
        for part in super().rounds(chains, draws, with_forces):
            self._checkpoint.add(key, vars(part) | _state(chains))
            yield part


def _state(chains: list[Chain]) -> dict[str, Any]:
    """All that drawing changes."""
    state = {n: [getattr(chain, n) for chain in chains] for n in ("position", "step_size", "age")}
    return state | {"random": [json.dumps(chain.random.bit_generator.state) for chain in chains]}


def _restored(chain: Chain, at: int, entry: dict[str, np.ndarray]) -> Chain:
    chain.random.bit_generator.state = json.loads(entry["random"][at])
    step_size, age = float(entry["step_size"][at]), int(entry["age"][at])
    return replace(chain, position=entry["position"][at], step_size=step_size, age=age)
