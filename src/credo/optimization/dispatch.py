"""Run descents to their ends: here, and once the work is long enough, on every core.

Work goes out in turns of a fraction of a second, between which progress, Ctrl-C and the time limit
are handled. Where and in what company a descent runs changes nothing in it.
"""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from loky import BrokenProcessPool

from credo.optimization.descent import FAILED, RUNNING, Advanced, Descender, Descents
from credo.optimization.shelf import Shelf
from credo.runtime.cores import cores
from credo.runtime.crew import Crew, repeats
from credo.runtime.slopes import values_at

_SECONDS_A_TURN, _SECONDS_A_ROUND, _SECONDS_TO_JUDGE = 0.25, 0.01, 0.03
_WORTH_PROCESSES = 0.4  # seconds of work ahead
_FEWEST_EVALUATIONS = 30  # that a descent is expected to need
_NUMBERS_AT_ONCE, _MOST_AT_ONCE, _ROWS_A_CORE = 2**20, 1024, 10

type Begin = Callable[[np.ndarray], Descents]


class Dispatcher:
    """Runs one `Descender`.

    Attributes:
        stop: "interrupted" or "out of time", once that is so; nothing more is then run.
    """

    def __init__(
        self, descender: Descender, is_compiled: bool, executor: Executor | None, deadline: float
    ) -> None:
        self.descender, self.deadline, self.stop = descender, deadline, ""
        self._is_compiled, self._executor = is_compiled, executor
        self._crew: Crew[Advanced] | None = None
        self._evaluations, self._seconds, self._recent = 0, 0.0, np.inf

    @property
    def cost(self) -> float:
        """Of one evaluation, in seconds."""
        return self._seconds / max(self._evaluations, 1)

    @property
    def obstacle(self) -> str:
        return self._crew.obstacle if self._crew else ""

    def run(
        self, count: int, begin: Begin, report: Callable[[int], None], shelf: Shelf | None = None
    ) -> Descents:
        """`begin` makes descents of given indices. Return those that began, by index."""
        queue = _Queue(count, begin, *(shelf.restore() if shelf else ([], [])))
        away: dict[Future[Advanced], Descents] = {}
        threads = ThreadPoolExecutor(256)  # made only as they are needed
        try:
            while (queue.waiting or away) and not self.stop:
                lanes = self._lanes(queue)
                while lanes and queue.waiting and len(away) < lanes:
                    group = queue.take(min(self._width, -(-queue.waiting // (lanes - len(away)))))
                    turn = self._turn(queue, group)
                    away[threads.submit(_send, self._crew, group, *turn)] = group
                if away:
                    for future in wait(away, _SECONDS_A_TURN, FIRST_COMPLETED).done:
                        self._absorb(queue, future.result())
                        del away[future]
                else:
                    self._run_here(queue)
                report(queue.done)
                if time.monotonic() > self.deadline and (queue.waiting or away):
                    self.stop = self.stop or "out of time"
                is_last = self.stop or not (queue.waiting or away)
                if shelf and (is_last or shelf.is_due) and self.stop != "interrupted":
                    shelf.keep(queue.ended, [*queue.paused, *away.values()])
        except KeyboardInterrupt:
            self.stop = "interrupted"
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
        return queue.gathered([*away.values()])

    def _run_here(self, queue: "_Queue") -> None:
        group = queue.take(self._width)
        try:
            advanced = self.descender.advance(group, *self._turn(queue, group))
        except KeyboardInterrupt:
            queue.ended.append(group.ended())
            raise
        self._absorb(queue, advanced)

    def _turn(self, queue: "_Queue", group: Descents) -> tuple[float, int]:
        """Turns are short while the cost is being learned. A group that has halved is refilled."""
        seconds = min(_SECONDS_A_TURN, 2 * self._seconds, self.deadline - time.monotonic())
        return seconds, len(group) // 2 if queue.waiting else 0

    def _absorb(self, queue: "_Queue", advanced: Advanced) -> None:
        queue.put(advanced)
        if advanced.evaluations:
            self._recent = advanced.seconds / advanced.evaluations
        self._evaluations += advanced.evaluations
        self._seconds += advanced.seconds
        if advanced.is_interrupted:
            self.stop = "interrupted"

    @property
    def _width(self) -> int:
        """Enough descents to spread NumPy's overhead, and no more, so that they end in turn."""
        size, cost = len(self.descender.widths), max(self._recent, 1e-9)
        most = min(_NUMBERS_AT_ONCE // (size * min(size, 200)), _MOST_AT_ONCE)
        fewest = 1
        if self._is_compiled:  # rows share the cores, and each call prepares the data once
            fewest = int(np.clip(_SECONDS_A_TURN / cost, cores(), _ROWS_A_CORE * cores()))
        return max(min(int(_SECONDS_A_ROUND / cost), most), fewest)

    def _lanes(self, queue: "_Queue") -> int:
        """How many groups can be away at once; none while the work is best done here."""
        each = max(_FEWEST_EVALUATIONS, self._evaluations / max(queue.begun, 1))
        ahead = min(self.cost, self._recent) * each * (queue.count - queue.done - 1)
        ahead *= self._seconds > _SECONDS_TO_JUDGE and not self._is_compiled
        if not self._crew and self._evaluations and (self._executor or ahead > _WORTH_PROCESSES):
            witness, function = queue.witness, self.descender.function
            is_intact = repeats(partial(values_at, function, witness.point), witness.value)
            self._crew = Crew(
                self.descender.advance,
                is_intact if len(witness) else None,
                self._executor,
                is_exclusive=not self._is_compiled,
            )
            self._crew.hire()
        return self._crew.size if self._crew and self._crew.is_ready else 0

    def alone(
        self, point: np.ndarray, pinned: np.ndarray, memory: Any, **settings: Any
    ) -> Descents:
        """One descent, here, from a given curvature and with other settings."""
        descender = replace(self.descender, hessians=None, **settings)
        going = descender.begin(np.zeros(1, int), point[None], pinned, memory)
        advanced = descender.advance(going, self.deadline - time.monotonic())
        if advanced.is_interrupted:
            raise KeyboardInterrupt
        return advanced.ended[0] if advanced.ended else advanced.going.ended()


def _send(crew: Any, group: Descents, seconds: float, fewest: int) -> Advanced:
    copy = group[np.arange(len(group))]  # a thread would change the original, which Ctrl-C reads
    try:
        return crew(copy, seconds, fewest)
    except BrokenProcessPool:
        copy.status[:], copy.reason[:] = FAILED, "the process that ran it crashed"
        return Advanced(copy[:0], [copy.ended()], 0, 0.0)


class _Queue:
    """Paused descents go on before new ones begin."""

    def __init__(
        self, count: int, begin: Begin, ended: list[Descents], paused: list[Descents]
    ) -> None:
        self.count, self._begin, self.ended, self.paused = count, begin, ended, deque(paused)
        self.done, self.begun = sum(map(len, ended)), 0
        self._fresh = np.arange(count)
        for part in (*ended, *paused):
            self._fresh = np.setdiff1d(self._fresh, part.index, assume_unique=True)

    @property
    def waiting(self) -> int:
        return len(self._fresh) - self.begun + sum(map(len, self.paused))

    @property
    def witness(self) -> Descents:
        """A descent whose point has been evaluated."""
        group = next(iter([*self.paused, *self.ended]), None) or self._begin(np.arange(0))
        return group[np.flatnonzero(np.isfinite(group.value))[:1]]

    def take(self, most: int) -> Descents:
        parts = []
        while self.paused and most:
            group = self.paused.popleft()
            if len(group) > most:
                self.paused.appendleft(group[most:])
            parts.append(group[:most])
            most -= len(parts[-1])
        if fresh := min(most, len(self._fresh) - self.begun):
            parts.append(self._begin(self._fresh[self.begun : self.begun + fresh].copy()))
            self.begun += fresh
        return Descents.joined(parts) if len(parts) > 1 else parts[0]

    def put(self, advanced: Advanced) -> None:
        self.ended += advanced.ended
        self.done += sum(map(len, advanced.ended))
        if len(advanced.going):
            self.paused.appendleft(advanced.going)

    def gathered(self, away: list[Descents]) -> Descents:
        parts = [*self.ended, *self.paused, *away, self._begin(np.arange(0))]
        every = Descents.joined([part.ended() for part in parts])
        every = every[(every.status != RUNNING) | np.isfinite(every.value)]
        return every[np.unique(every.index, return_index=True)[1]]
