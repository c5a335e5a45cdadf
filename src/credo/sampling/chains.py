"""Chains, their draws, and the compiled kernel that takes one to the other."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from credo.density.centring import Centring
from credo.density.density import Density
from credo.runtime.devices import Device
from credo.runtime.programs import executable
from credo.sampling.kernels import DIVERGED, HIT_WALL, RANK_BLOCK, Settings, Stats, chain_loop
from credo.sampling.metric import Metric

_GRADIENTS_A_RUN = 2**15
_DRAWS_A_CALL, _DRAWS_A_CALL_IN_STEP = 256, 32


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


def device_for(density: Density) -> Device:
    return density.total.device_for(_GRADIENTS_A_RUN) if density.is_compiled else None


@dataclass(frozen=True, eq=False)
class Kernel:
    """A density with a kind of transition, for groups of `width` chains that move in step."""

    density: Density
    transition: Callable[..., Any]
    width: int = 1

    def advance(
        self, chains: Sequence[Chain], draws: int, with_forces: bool
    ) -> tuple[list[Chain], Stretch]:
        """Advance one group. How the draws are split between calls changes nothing in them."""
        size, chunk, parts = self.density.size, self._chunk, []
        for done in range(0, draws, chunk):
            count = min(chunk, draws - done)
            noise = np.zeros((len(chains), chunk + 1, size + 1))
            for chain, own in zip(chains, noise, strict=True):
                chain.random.standard_normal(out=own[1 : count + 1])
            rows, step_sizes = self._call(chains, count, noise)
            parts.append(self._unpack(rows[:, 1 : count + 1], with_forces))
            ends = zip(chains, rows[:, count, :size], step_sizes.tolist(), strict=True)
            chains = [replace(c, position=x, step_size=s, age=c.age + count) for c, x, s in ends]
        return list(chains), Stretch.joined(parts)

    def evaluate(self, chain: Chain) -> Stretch:
        """The chain's present point, as a draw."""
        rows, _ = self._call([chain], 0, np.zeros((1, self._chunk + 1, self.density.size + 1)))
        return self._unpack(rows[0, 0], with_forces=True)

    def diverged(self, stretch: Stretch) -> np.ndarray:
        """Meeting a bound that the model sets is a plain rejection, and no sign of trouble."""
        ending = stretch.stats.ending
        return (
            ending == DIVERGED if self.density.has_walls else np.isin(ending, (DIVERGED, HIT_WALL))
        )

    @functools.cached_property
    def _chunk(self) -> int:
        """The most draws in one call."""
        most = _DRAWS_A_CALL if self.width == 1 else _DRAWS_A_CALL_IN_STEP
        return min(max(2**15 // self.density.size, 8), most)

    def _unpack(self, rows: np.ndarray, with_forces: bool) -> Stretch:
        size = self.density.size
        parts = rows[..., :size], rows[..., size : size + size * with_forces], rows[..., 2 * size :]
        return Stretch(*map(np.array, parts))

    def _call(self, chains: Sequence[Chain], draws: int, noise: np.ndarray) -> list[np.ndarray]:
        run, constants = self._compiled
        each = [(*_arguments(chain), own) for chain, own in zip(chains, noise, strict=True)]
        if self.width == 1:
            return [np.asarray(made)[None] for made in run(constants, draws, *each[0])]
        each += each[:1] * (self.width - len(chains))  # a copy keeps no other chain waiting
        stacked = jax.tree.map(lambda *arrays: np.stack(arrays), *each)
        return [np.asarray(made)[: len(chains)] for made in run(constants, draws, *stacked)]

    @functools.cached_property
    def _compiled(self) -> tuple[Callable[..., Any], Any]:
        total, in_step = self.density.total, self.width > 1
        device = device_for(self.density) if in_step else None
        parts = total.code, self.transition, in_step
        return executable(chain_loop, *parts, quick=True, device=device), total.on(device)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Kernel, (self.density, self.transition, self.width)


def _arguments(chain: Chain) -> tuple[Any, ...]:
    settings = Settings(
        chain.step_size,
        chain.gain,
        chain.age,
        chain.acceptance,
        chain.least_depth,
        chain.length,
        -(-chain.metric.rank // RANK_BLOCK),
        chain.greed,
    )
    return chain.centring, chain.metric.padded, np.concatenate([chain.position, settings])
