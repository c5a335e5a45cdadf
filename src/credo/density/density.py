"""A posterior, traced once, as functions of a flat unconstrained vector."""

import abc
import functools
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from credo.density.centring import Centring
from credo.density.linear import Sufficient
from credo.density.placing import Block
from credo.density.points import Outputs, Points
from credo.errors import InputError
from credo.models.survey import Survey
from credo.runtime.keys import NO_WORDS, key_words
from credo.runtime.naming import Naming
from credo.runtime.programs import Program
from credo.runtime.rows import RowMap

_GENERATIONS = 4


@dataclass(frozen=True, eq=False)
class Density(abc.ABC):
    """The traced posterior of a model or of a problem.

    Attributes:
        program: Maps (position, centring, key words) to the `total` log density, Jacobians
            included and discrete sites summed over. The key draws those sites, and the `component`
            of an averaged prior. Given them, it also has the `values` of sites, the pointwise log
            density `terms`, and the `frame` of `placing.frame`.
        unknown: Sites that rest on discrete ones which cannot be drawn again.
    """

    name: str
    found: Survey
    blocks: Mapping[str, Block]
    program: Program
    unknown: set[str]

    @abc.abstractmethod
    def locate(self, vectors: np.ndarray) -> np.ndarray:
        """The positions of rows of values; infinite on a bound, and NaN beyond one."""

    @abc.abstractmethod
    def explain_failure(self, position: np.ndarray) -> InputError:
        """Say why the density or its gradient is not finite at a position."""

    @property
    @abc.abstractmethod
    def naming(self) -> Naming:
        """Of the values that a position gives."""

    @property
    def prior_terms(self) -> list[str]:
        return list(self.found.unobserved)

    @property
    def is_averaged(self) -> bool:
        """Whether the prior has several components."""
        return False

    @property
    def is_compiled(self) -> bool:
        """Whether it calls no Python code."""
        return True

    @property
    def gains_from_threads(self) -> bool:
        return True

    @property
    def remarks(self) -> list[str]:
        """On how it has fared so far."""
        return []

    @property
    def cost(self) -> int:
        """Of the log density and its gradient, in multiply-adds, roughly."""
        return 2 * self.total.traffic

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
        return self.cheapest()

    def cheapest(self, names: Collection[str] | None = None) -> Program:
        """The sum of some of the program's `addends`; by default its total."""
        program = self.program
        normal = {n: v for n, v in program.outputs["normal"].items() if names is None or n in names}
        found = {name: Sufficient.find(program, parts[0]) for name, parts in normal.items()}
        if not (short := {name: each for name, each in found.items() if each}) and names is None:
            return program.select(lambda outputs: outputs["total"]).generalised()
        plain = [n for n in program.outputs["addends"] if n not in short]
        parts = program.select(
            lambda outputs: (
                [outputs["addends"][name] for name in plain if names is None or name in names],
                {name: (each.features, normal[name][1]) for name, each in short.items()},
            )
        )

        def total(*arguments: Any) -> Any:
            others, inputs = parts(*arguments)
            return sum(others) + sum(short[name].log_likelihood(*inputs[name]) for name in short)

        return Program.trace(total, *examples(self.size)).generalised()

    @functools.cached_property
    def _frames(self) -> RowMap:
        return RowMap(self.program.select(lambda outputs: outputs["frame"]), (0, None, None), 64)

    def frames(self, positions: np.ndarray, centring: Centring) -> list[np.ndarray]:
        """`placing.frame` for each row of `positions`."""
        return self._frames(positions, centring, NO_WORDS)

    @functools.cached_property
    def outputs(self) -> Outputs:
        return Outputs(self.program, (0, None, 0))

    def points(
        self, positions: np.ndarray, centring: Centring, random: np.random.Generator
    ) -> Points:
        """`positions` has the shape (chains, draws, size)."""
        rows = positions.reshape(-1, self.size)
        words = key_words(random, len(rows))
        return Points(self.outputs, (rows, centring, words), *positions.shape[:2])

    def near_priors(
        self, offsets: np.ndarray, widest: np.ndarray | float = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Positions at `offsets` from the priors' centres given their parents, and their scales.

        A prior counts as no wider than `widest`, since draws from a vague one are wild.
        """
        positions, plain = offsets, Centring.plain(self.size)
        has_parents = any(self.found.sites[name].has_parents for name in self.blocks)
        for _ in range(_GENERATIONS if has_parents else 1):
            _, location, scale = self.frames(positions, plain)
            scale = np.where(np.isfinite(scale) & (scale > 0), scale, 1)
            location = np.where(np.isfinite(location), location, 0)
            positions = location + np.minimum(scale, widest) * offsets
        return positions, scale


def examples(size: int) -> tuple[Any, ...]:
    """Arguments for a density's program: the origin, no centring, and a key."""
    return np.zeros(size), Centring.plain(size), NO_WORDS
