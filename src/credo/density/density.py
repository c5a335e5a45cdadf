"""The posterior of a model, traced once, as functions of a flat unconstrained vector."""

import functools
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np

from credo.density.centring import Centring
from credo.density.discrete import Enumeration
from credo.density.idle import mark_idle
from credo.density.latents import blocks_of, discrete_sites, refuse_forgotten_data
from credo.density.linear import Sufficient
from credo.density.placing import Block
from credo.density.points import Outputs, Points
from credo.density.tracing import run_model
from credo.models.model import Model, source_of
from credo.models.source import Source
from credo.models.survey import Survey, learned_priors, survey
from credo.runtime.programs import Program
from credo.runtime.rows import RowMap


@dataclass(frozen=True, eq=False)
class Density:
    """A traced posterior.

    Attributes:
        program: Maps (position, centring, key words) to the `total` log density, Jacobians
            included and discrete sites summed over. The key draws those sites, and the `component`
            of an averaged prior. Given them, it also has the `values` of sites, the pointwise log
            density `terms`, and the `frame` of `placing.frame`.
        unknown: Sites that rest on discrete ones which cannot be drawn again.
        token: Lets a worker that is sent this density many times trace it once.
    """

    model: Model
    source: Source
    found: Survey
    blocks: Mapping[str, Block]
    program: Program
    unknown: set[str]
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def of(cls, model: Model) -> "Density":
        source = source_of(model)
        found = survey(source, strict=True)
        priors = learned_priors(source, found)
        refuse_forgotten_data(source, found)
        discrete, blocks = discrete_sites(found), blocks_of(found)
        size = sum(prod(block.shape) for block in blocks.values())
        enumeration = Enumeration(found, discrete) if discrete else None

        def trace(blocks: Mapping[str, Block]) -> Program:
            run = functools.partial(run_model, source, priors, blocks, enumeration)
            return Program.trace(run, *_examples(size))

        program = trace(blocks)
        if marked := mark_idle(program, blocks, *_examples(size)[1:]):
            program = trace(blocks := blocks | marked)
        unknown = set()
        if enumeration and not enumeration.can_draw:
            values, words = program.outputs["values"], {program.inputs[2]: True}
            unknown = {
                name for name in values.keys() - blocks if program.depends(values[name], words)
            }
        return cls(model, source, found, blocks, program, unknown)

    @functools.cached_property
    def size(self) -> int:
        return max(block.span.stop for block in self.blocks.values())

    @property
    def reported(self) -> dict[str, tuple[int, ...]]:
        """The sites that a result holds, with their shapes."""
        shapes = self.found.unobserved | self.found.deterministic
        return {name: shape for name, shape in shapes.items() if name not in self.unknown}

    @property
    def has_walls(self) -> bool:
        """Whether the model itself may rule out some positions."""
        moving = (site.has_moving_bounds and site.is_observed for site in self.found.sites.values())
        return bool(self.found.factors) or any(moving)

    @functools.cached_property
    def is_nested(self) -> np.ndarray:
        """For each coordinate, whether centring applies to it."""
        blocks = self.blocks.values()
        return np.hstack(
            [np.full(b.shape, b.is_nested & ~np.bool_(b.idle)).ravel() for b in blocks]
        )

    @functools.cached_property
    def total(self) -> Program:
        """The log density alone, in its cheapest form."""
        program = self.program
        normal = program.outputs["normal"]
        found = {name: Sufficient.find(program, parts[0]) for name, parts in normal.items()}
        if not (short := {name: each for name, each in found.items() if each}):
            return program.select(lambda outputs: outputs["total"]).generalised()
        parts = program.select(
            lambda outputs: (
                [term for name, term in outputs["addends"].items() if name not in short],
                {name: (each.features, normal[name][1]) for name, each in short.items()},
            )
        )

        def total(*arguments: Any) -> Any:
            others, inputs = parts(*arguments)
            return sum(others) + sum(short[name].log_likelihood(*inputs[name]) for name in short)

        return Program.trace(total, *_examples(self.size)).generalised()

    @functools.cached_property
    def _frames(self) -> RowMap:
        return RowMap(self.program.select(lambda outputs: outputs["frame"]), (0, None, None), 64)

    def frames(self, positions: np.ndarray, centring: Centring) -> list[np.ndarray]:
        """`placing.frame` for each row of `positions`."""
        return self._frames(positions, centring, _examples(0)[2])

    @functools.cached_property
    def outputs(self) -> Outputs:
        return Outputs(self.program, (0, None, 0))

    def points(
        self, positions: np.ndarray, centring: Centring, random: np.random.Generator
    ) -> Points:
        """`positions` has the shape (chains, draws, size)."""
        rows = positions.reshape(-1, self.size)
        words = random.integers(2**32, size=(len(rows), 2), dtype=np.uint32)
        return Points(self.outputs, (rows, centring, words), *positions.shape[:2])

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (_Sent(self.token, self.model),)


@dataclass(frozen=True)
class _Sent:
    token: str
    model: Model = field(compare=False)


@functools.lru_cache(maxsize=4)
def _received(sent: _Sent) -> Density:
    return Density.of(sent.model)


def _examples(size: int) -> tuple[Any, ...]:
    return np.zeros(size), Centring.plain(size), np.zeros(2, np.uint32)
