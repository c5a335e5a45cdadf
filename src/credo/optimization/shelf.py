"""Keep one batch of descents in a checkpoint: those that have ended, and those under way."""

import time

import numpy as np

from credo.optimization.descent import Descents
from credo.runtime.checkpoints import Checkpoint

_SECONDS_BETWEEN, _MOST_OF_THE_TIME = 0.5, 0.05


class Shelf:
    def __init__(self, checkpoint: Checkpoint, batch: int) -> None:
        self._checkpoint = checkpoint
        self._ended, self._going = f"ended {batch}", f"going {batch}"
        self._kept, self._due = 0, 0.0

    def restore(self) -> tuple[list[Descents], list[Descents]]:
        ended, going = (
            [Descents(**entry | {"reason": entry["reason"].astype(object)}) for entry in entries]
            for entries in map(self._checkpoint.entries, (self._ended, self._going))
        )
        self._kept = len(ended)
        done = np.hstack([[], *(part.index for part in ended)])
        going = [part[np.flatnonzero(~np.isin(part.index, done))] for part in going]
        return ended, [part for part in going if len(part)]

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def keep(self, ended: list[Descents], going: list[Descents]) -> None:
        """`ended` only ever grows."""
        began = time.monotonic()
        for key, parts in ((self._ended, ended[self._kept :]), (self._going, going)):
            if parts:
                every = Descents.joined(parts)
                arrays = vars(every) | {"reason": every.reason.astype(str)}
                self._checkpoint.add(key, arrays, replacing=key == self._going)
        self._kept, now = len(ended), time.monotonic()
        self._due = now + max(_SECONDS_BETWEEN, (now - began) / _MOST_OF_THE_TIME)
