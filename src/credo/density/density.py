"""The posterior of a model, traced once, as functions of a flat unconstrained vector."""

import functools
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers

from credo.density.centring import Centring
from credo.density.discrete import Enumeration
from credo.density.latents import blocks_of, discrete_sites, refuse_forgotten_data
from credo.density.linear import Sufficient, normal_parts
from credo.density.placing import Block, Placer, frame, log_jacobian
from credo.density.points import Outputs, Points
from credo.density.terms import lean_term
from credo.models.hypers import HyperMixture, lookup
from credo.models.model import Model, source_of
from credo.models.source import Message, Source
from credo.models.survey import Survey, survey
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
        priors = source.priors.covering(found.hypers)
        refuse_forgotten_data(source, found)
        discrete, blocks = discrete_sites(found), blocks_of(found)
        size = sum(prod(block.shape) for block in blocks.values())
        enumeration = Enumeration(found, discrete) if discrete else None
        run = functools.partial(_run, source, priors, blocks, enumeration)
        program = Program.trace(run, *_examples(size))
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
        return np.repeat([b.is_nested for b in blocks], [prod(b.shape) for b in blocks])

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


def _run(
    source: Source,
    priors: HyperMixture,
    blocks: Mapping[str, Block],
    enumeration: Enumeration | None,
    position: jax.Array,
    centring: Centring,
    words: jax.Array,
) -> dict[str, Any]:
    def model(hypers: Mapping[str, Any], given: Mapping[str, Any]) -> Callable[[], Any]:
        supply = lookup(jax.tree.map(jnp.asarray, hypers))
        placer = Placer(blocks, position, centring, given)
        return handlers.substitute(lambda: source.run(supply), substitute_fn=placer)

    def marginal(hypers: Mapping[str, Any]) -> Any:
        if enumeration:
            return enumeration.log_marginal(model(hypers, {}))
        return sum(_terms(handlers.trace(model(hypers, {})).get_trace())[1].values())

    key = jax.random.wrap_key_data(words, impl="threefry2x32")
    hypers, component, total = priors.heaviest, jnp.zeros((), int), None
    if len(priors.weights) > 1:
        totals = jnp.stack(list(map(marginal, priors.components))) + np.log(priors.weights)
        totals = jnp.where(jnp.isnan(totals), -jnp.inf, totals)
        component = jax.random.categorical(jax.random.fold_in(key, 1), totals)
        hypers = jax.tree.map(lambda *each: jnp.stack(each)[component], *priors.components)
        total = jax.nn.logsumexp(totals)
    elif enumeration:
        total = marginal(hypers)
    given = enumeration.draw(model(hypers, {}), key) if enumeration else {}
    trace = handlers.trace(model(hypers, given)).get_trace()
    terms, addends = _terms(trace)
    kept = {n: site for n, site in trace.items() if site["type"] in ("sample", "deterministic")}
    return {
        "total": sum(addends.values()) if total is None else total,
        "addends": addends,
        "normal": normal_parts(trace) if total is None else {},
        "component": component,
        "values": {name: jnp.asarray(site["value"]) for name, site in kept.items()},
        "terms": terms,
        "frame": frame(trace, blocks),
    }


def _terms(trace: Mapping[str, Message]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each site's log density element by element, and summed, with the Jacobians under ""."""
    terms = {name: lean_term(site) for name, site in trace.items() if site["type"] == "sample"}
    return terms, {name: term.sum() for name, term in terms.items()} | {"": log_jacobian(trace)}
