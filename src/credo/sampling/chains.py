"""Run chains side by side, in short rounds between which progress and Ctrl-C are handled."""

import functools
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from credo.density.centring import Centring
from credo.density.density import Density
from credo.runtime.programs import executable
from credo.runtime.tasks import results_of
from credo.sampling.kernels import DIVERGED, HIT_WALL, RANK_BLOCK, Settings, Stats, chain_loop
from credo.sampling.metric import Metric

_SECONDS_A_ROUND, _TOO_BRIEF_TO_SHARE = 0.4, 0.002


@dataclass(frozen=True, eq=False)
class Chain:
    """Where a chain is, and all that its next transitions depend on. See `kernels.Settings`."""

    position: np.ndarray
    random: np.random.Generator
    centring: Centring
    metric: Metric
    step_size: float
    length: int
    least_depth: int = 0
    acceptance: float = 0.8
    gain: float = 0.0
    age: int = 0
    greed: float = np.inf


@dataclass(frozen=True, eq=False)
class Stretch:
    """Consecutive draws. Arrays have an axis for draws, after one for chains if there are any."""

    positions: np.ndarray
    forces: np.ndarray
    table: np.ndarray

    @property
    def stats(self) -> Stats:
        return Stats(*np.moveaxis(self.table, -1, 0))

    def __getitem__(self, index: Any) -> "Stretch":
        return Stretch(self.positions[index], self.forces[index], self.table[index])

    @staticmethod
    def joined(
        parts: Sequence["Stretch"], join: Callable[..., np.ndarray] = np.hstack
    ) -> "Stretch":
        if len(parts) == 1 and join is not np.stack:
            return parts[0]
        columns = ((part.positions, part.forces, part.table) for part in parts)
        return Stretch(*map(join, zip(*columns, strict=True)))


@dataclass(frozen=True, eq=False)
class Kernel:
    """A density with a kind of transition."""

    density: Density
    transition: Callable[..., Any]

    def advance(self, chain: Chain, draws: int, with_forces: bool) -> tuple[Chain, Stretch]:
        """How the draws are split between calls changes nothing in them."""
        size, parts = self.density.size, []
        chunk = self._chunk
        for done in range(0, draws, chunk):
            count = min(chunk, draws - done)
            noise = np.zeros((chunk + 1, size + 1))
            chain.random.standard_normal(out=noise[1 : count + 1])
            rows, step_size = self._call(chain, count, noise)
            parts.append(self._unpack(rows[1 : count + 1], with_forces))
            position, age = rows[count, :size], chain.age + count
            chain = replace(chain, position=position, step_size=step_size, age=age)
        return chain, Stretch.joined(parts, np.vstack)

    def evaluate(self, chain: Chain) -> Stretch:
        """The chain's present point, as a draw."""
        rows, _ = self._call(chain, 0, np.zeros((self._chunk + 1, self.density.size + 1)))
        return self._unpack(rows[0], with_forces=True)

    def diverged(self, stretch: Stretch) -> np.ndarray:
        """Meeting a bound that the model sets is a plain rejection, and no sign of trouble."""
        ending = stretch.stats.ending
        return (
            ending == DIVERGED if self.density.has_walls else np.isin(ending, (DIVERGED, HIT_WALL))
        )

    @functools.cached_property
    def _chunk(self) -> int:
        """The most draws in one call."""
        return min(max(2**15 // self.density.size, 8), 256)

    def _unpack(self, rows: np.ndarray, with_forces: bool) -> Stretch:
        size = self.density.size
        parts = rows[..., :size], rows[..., size : size + size * with_forces], rows[..., 2 * size :]
        return Stretch(*map(np.array, parts))

    def _call(self, chain: Chain, draws: int, noise: np.ndarray) -> tuple[np.ndarray, float]:
        settings = Settings(
            draws,
            chain.step_size,
            chain.gain,
            chain.age,
            chain.acceptance,
            chain.least_depth,
            chain.length,
            -(-chain.metric.rank // RANK_BLOCK),
            chain.greed,
        )
        start = np.concatenate([chain.position, settings])
        run, constants = self._compiled
        rows, step_size = run(constants, chain.centring, chain.metric.padded, start, noise)
        return np.asarray(rows), float(np.asarray(step_size))

    @functools.cached_property
    def _compiled(self) -> tuple[Callable[..., Any], Any]:
        total = self.density.total
        return executable(chain_loop, total.code, self.transition, quick=True), total.on_device

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Kernel, (self.density, self.transition)


class Runner:
    """Advances chains on an executor. `report` is told the stage, the draws done and the total."""

    def __init__(
        self,
        kernel: Kernel,
        pool: Executor,
        is_local: bool,
        report: Callable[[str, int, int | None], None],
    ) -> None:
        self.kernel, self.report, self._pool, self._is_local = kernel, report, pool, is_local
        self._seconds_a_draw = _SECONDS_A_ROUND / 10

    def rounds(
        self, chains: list[Chain], draws: int, with_forces: bool = False
    ) -> Iterator[Stretch]:
        """Advance `chains` in place, yielding the draws of each round as it ends."""
        while draws > 0:
            count = min(max(int(_SECONDS_A_ROUND / self._seconds_a_draw), 1), draws)
            began = time.perf_counter()
            advance = functools.partial(self.kernel.advance, draws=count, with_forces=with_forces)
            is_brief = count * self._seconds_a_draw < _TOO_BRIEF_TO_SHARE
            stays = self._is_local and (is_brief or not self.kernel.density.gains_from_threads)
            results = (
                list(map(advance, chains)) if stays else results_of(advance, chains, self._pool)
            )
            self._seconds_a_draw, draws = (time.perf_counter() - began) / count, draws - count
            chains[:] = (chain for chain, _ in results)
            yield Stretch.joined([stretch for _, stretch in results], np.stack)
