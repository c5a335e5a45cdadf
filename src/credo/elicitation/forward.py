"""Hyperparameters to draws of every column, as the fitting methods need them."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from credo.elicitation.coordinates import Coordinates, split
from credo.elicitation.scenarios import Scenario, Scenarios
from credo.runtime.devices import Device, placed
from credo.runtime.programs import Code, executable
from credo.simulation.noise import Layout, Noise, width_of
from credo.simulation.simulator import Sampler, over_draws

type Shapes = tuple[tuple[str, tuple[int, ...]], ...]

_MOST_NUMBERS_HELD, _MOST_NUMBERS_COMPUTED, _MOST_NUMBERS_A_CALL = 2**24, 2**28, 2**23
_DENSITY_DRAWS = 1024
_WIDE_NOISE = 32
_DRAWS_A_FIT = 2**20


@dataclass(frozen=True, eq=False)
class Block:
    """Scenarios that differ only in their data, simulated in one call.

    Attributes:
        settings: The arguments of `columns`.
        constants: The data of each scenario, stacked.
        densities: How many of its rows, the last, are log densities.
    """

    settings: tuple[Code, Shapes, tuple[int, ...], int]
    constants: Any
    layout: Layout
    chunk: int
    densities: int


class Forward:
    """All scenarios. The first also gives the log densities of the priors being learned."""

    def __init__(
        self, scenarios: Scenarios, coordinates: Coordinates, fixed: dict[str, Any]
    ) -> None:
        self.coordinates = coordinates
        self.columns = sum(int(np.prod(shape)) for shape in scenarios.shapes)
        self._fixed = np.concatenate([np.zeros(0), *map(np.ravel, fixed.values())])
        examples = coordinates.values(coordinates.start) | fixed
        shapes = tuple((name, value.shape) for name, value in examples.items())
        first, *others = scenarios.each
        counts = _density_counts(first, coordinates)
        lead = first.simulator.sampler(_picker(first, list(counts)))
        samplers = [other.simulator.sampler(_picker(other, [])) for other in others]
        self.device = lead.device_for(_DRAWS_A_FIT)
        self.blocks = [_block([lead], shapes, tuple(counts.values()), self.device)]
        self.blocks += [_block(group, shapes, (), self.device) for group in _alike(samplers)]
        self.densities = self.blocks[0].densities

        width = sum(map(width_of, {block.layout for block in self.blocks}))
        by_memory = _MOST_NUMBERS_HELD // (width + self.columns + 1)
        by_time = _MOST_NUMBERS_COMPUTED // max(sampler.size for sampler in (lead, *samplers))
        self.most_draws = 2 ** int(np.log2(max(min(by_memory, by_time), 1024)))

    def flat(self, free: Any, xp: Any = np) -> Any:
        if not (coordinates := self.coordinates).structures:
            return xp.concatenate([coordinates.natural(free, xp), self._fixed])
        return xp.concatenate([*map(xp.ravel, coordinates.values(free, xp).values()), self._fixed])


class FixedNoise:
    """The forward map under one quasi-random sequence, of which any prefix can be used."""

    def __init__(self, forward: Forward, random: Callable[[], np.random.Generator]) -> None:
        self._forward, self.most_draws = forward, forward.most_draws
        self._runs = [
            executable(columns, *block.settings, device=forward.device) for block in forward.blocks
        ]
        self._sequences: dict[tuple[Layout, int], tuple[Noise, list[Any]]] = {
            key: (Noise(key[0], random(), quasi=True), [])
            for key in {(block.layout, block.chunk) for block in forward.blocks}
        }

    def __call__(self, free: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the (columns, size) draws, and the log densities of the first of them."""
        forward, flat, row = self._forward, self._forward.flat(free), 0
        draws = np.empty((forward.columns, size))
        densities = np.empty((forward.densities, _DENSITY_DRAWS))
        for run, block in zip(self._runs, forward.blocks, strict=True):
            for start, noise in zip(
                range(0, size, block.chunk), self._noise(block, size), strict=False
            ):
                made = np.asarray(run(block.constants, flat, *noise))
                own, span = len(made) - block.densities, slice(start, start + block.chunk)
                draws[row : row + own, span] = made[:own]
                if block.densities and start < _DENSITY_DRAWS:
                    densities[:, span] = made[own:]
            row += own
        return draws, densities

    def _noise(self, block: Block, size: int) -> list[Any]:
        noise, chunks = self._sequences[block.layout, block.chunk]
        if (count := size // block.chunk - len(chunks)) > 0:
            parts = (np.split(array, count) for array in noise.next(count * block.chunk))
            made = list(zip(*parts, strict=True))
            if width_of(block.layout) > _WIDE_NOISE:  # worth moving once, not in every call
                made = placed(made, self._forward.device)
            chunks += made
        return chunks


def columns(
    code: Code, shapes: Shapes, counts: tuple[int, ...], scenarios: int
) -> Callable[..., Any]:
    """A block as a matrix: a row for each column of draws, then one for each log density."""

    def one(constants: Any, flat: jax.Array, numbers: jax.Array, words: jax.Array) -> jax.Array:
        quantities, densities = over_draws(code)(constants, split(flat, shapes), numbers, words)
        rows = [array.reshape(len(array), -1).T for array in (*quantities, *densities)]
        kept = [None] * len(quantities) + list(counts)
        return jnp.concatenate([part[:count] for part, count in zip(rows, kept, strict=True)])

    def several(*arguments: Any) -> jax.Array:
        stacked = jax.vmap(one, (0, None, None, None), axis_size=scenarios)(*arguments)
        return stacked.reshape(-1, stacked.shape[-1])

    return one if scenarios == 1 else several


def _block(
    samplers: list[Sampler], shapes: Shapes, counts: tuple[int, ...], device: Device
) -> Block:
    first, constants = samplers[0], [sampler.program.constants for sampler in samplers]
    stacked = (
        constants[0] if len(samplers) == 1 else tuple(map(np.stack, zip(*constants, strict=True)))
    )
    settings = first.program.code, shapes, counts, len(samplers)
    return Block(settings, placed(stacked, device), first.layout, first.chunk, sum(counts))


def _alike(samplers: list[Sampler]) -> Iterator[list[Sampler]]:
    for _, run in itertools.groupby(samplers, lambda s: (s.program.code, s.layout)):
        group = list(run)
        most = max(_MOST_NUMBERS_A_CALL // (group[0].size * group[0].chunk), 1)
        yield from map(list, itertools.batched(group, most))


def _density_counts(scenario: Scenario, coordinates: Coordinates) -> dict[str, int]:
    """For each site that learned values shape, how many of its elements count.

    Two hundred random effects with one learned scale count once.
    """
    simulator, counts = scenario.simulator, {}
    densities, drawable = simulator.program.outputs["log_densities"], simulator.drawable
    for name, parents in sorted(simulator.graph.parents.items()):
        shapes = [coordinates.shapes[hyper] for hyper in parents.hypers & coordinates.shapes.keys()]
        if shapes and densities[name] is not None and name in drawable:
            counts[name] = int(min(sum(map(np.prod, shapes)), densities[name].aval.size))
    return counts


def _picker(scenario: Scenario, sites: list[str]) -> Callable[[Any], Any]:
    return lambda outputs: (scenario.pick(outputs), [outputs["log_densities"][n] for n in sites])
