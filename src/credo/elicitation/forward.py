"""Hyperparameters to draws of every column, as the fitting methods need them."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from credo.elicitation.coordinates import Coordinates, split
from credo.elicitation.scenarios import Scenario, Scenarios
from credo.runtime.programs import Code, executable
from credo.simulation.noise import Layout, Noise, width_of
from credo.simulation.simulator import Sampler, over_draws

type Shapes = tuple[tuple[str, tuple[int, ...]], ...]

_MOST_NUMBERS_HELD, _MOST_NUMBERS_COMPUTED = 2**24, 2**28
_DENSITY_DRAWS = 1024


class Forward:
    """The compiled scenarios. The first also gives log densities of the learned priors."""

    def __init__(
        self, scenarios: Scenarios, coordinates: Coordinates, fixed: dict[str, Any]
    ) -> None:
        self.coordinates = coordinates
        self.columns = sum(int(np.prod(shape)) for shape in scenarios.shapes)
        self._fixed = np.concatenate([np.zeros(0), *map(np.ravel, fixed.values())])
        shapes = (*coordinates.shapes.items(), *((name, v.shape) for name, v in fixed.items()))
        self.samplers: list[Sampler] = []
        self.parts: list[tuple[Code, Shapes, tuple[int, ...]]] = []
        for scenario in scenarios.each:
            counts = self._density_counts(scenario) if not self.samplers else {}
            self.samplers.append(scenario.simulator.sampler(_picker(scenario, list(counts))))
            self.parts.append((self.samplers[-1].program.code, shapes, tuple(counts.values())))
        self.densities = sum(self.parts[0][2])

    def _density_counts(self, scenario: Scenario) -> dict[str, int]:
        """For each site that learned values shape, how many of its elements count.

        Two hundred random effects with one learned scale count once.
        """
        simulator, counts = scenario.simulator, {}
        densities, drawable = simulator.program.outputs["log_densities"], simulator.drawable
        for name, parents in sorted(simulator.graph.parents.items()):
            learned = [
                np.prod(s, dtype=int)
                for n, s in self.coordinates.shapes.items()
                if n in parents.hypers
            ]
            if learned and densities[name] is not None and name in drawable:
                counts[name] = int(min(sum(learned), densities[name].aval.size))
        return counts

    @property
    def most_draws(self) -> int:
        """The most draws that are worth their memory and their time."""
        width = sum(map(width_of, {sampler.layout for sampler in self.samplers}))
        by_memory = _MOST_NUMBERS_HELD // (width + self.columns + 1)
        by_time = _MOST_NUMBERS_COMPUTED // sum(sampler.size for sampler in self.samplers)
        return 2 ** int(np.log2(max(min(by_memory, by_time), 1024)))

    def flat(self, free: Any, xp: Any = np) -> Any:
        return xp.concatenate([self.coordinates.natural(free, xp), self._fixed])


class FixedNoise:
    """The forward map under one quasi-random sequence, of which any prefix can be used."""

    def __init__(self, forward: Forward, random: Callable[[], np.random.Generator]) -> None:
        self._forward = forward
        self.most_draws = forward.most_draws
        self._runs = [executable(columns, *part) for part in forward.parts]
        self._sequences: dict[tuple[Layout, int], tuple[Noise, list[Any]]] = {
            (sampler.layout, sampler.chunk): (Noise(sampler.layout, random(), quasi=True), [])
            for sampler in forward.samplers
        }

    def __call__(self, free: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the (columns, size) draws, and the log densities of the first of them."""
        forward = self._forward
        flat = forward.flat(free)
        draws, row = np.empty((forward.columns, size)), 0
        densities = np.empty((forward.densities, min(size, _DENSITY_DRAWS)))
        for run, sampler, (_, _, counts) in zip(
            self._runs, forward.samplers, forward.parts, strict=True
        ):
            for index, noise in enumerate(self._noise(sampler, size)):
                block = np.asarray(run(sampler.constants, flat, *noise))
                own, span = (
                    len(block) - sum(counts),
                    slice(index * sampler.chunk, (index + 1) * sampler.chunk),
                )
                draws[row : row + own, span] = block[:own]
                if counts and span.stop <= _DENSITY_DRAWS:
                    densities[:, span] = block[own:]
            row += own
        return draws, densities

    def _noise(self, sampler: Sampler, size: int) -> list[Any]:
        noise, chunks = self._sequences[sampler.layout, sampler.chunk]
        while len(chunks) * sampler.chunk < size:
            with jax.enable_x64(True):
                chunks.append(jax.device_put(noise.next(sampler.chunk)))
        return chunks[: size // sampler.chunk]


def columns(code: Code, shapes: Shapes, counts: tuple[int, ...]) -> Callable[..., jax.Array]:
    """One scenario as a matrix: a row for each column of draws, then one for each log density."""

    def matrix(constants: Any, flat: jax.Array, numbers: jax.Array, words: jax.Array) -> jax.Array:
        quantities, densities = over_draws(code)(constants, split(flat, shapes), numbers, words)
        blocks = [array.reshape(len(array), -1).T for array in (*quantities, *densities)]
        kept = [None] * len(quantities) + list(counts)
        return jnp.concatenate([block[:count] for block, count in zip(blocks, kept, strict=True)])

    return matrix


def _picker(scenario: Scenario, sites: list[str]) -> Callable[[Any], Any]:
    return lambda outputs: (scenario.pick(outputs), [outputs["log_densities"][n] for n in sites])
