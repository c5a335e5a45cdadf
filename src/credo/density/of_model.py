"""The density of a model."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.distributions import biject_to

from credo.density.density import Density, examples
from credo.density.discrete import Enumeration
from credo.density.failure import explain_failure
from credo.density.idle import mark_idle
from credo.density.latents import blocks_of, discrete_sites, refuse_forgotten_data
from credo.density.placing import Block, edges_of
from credo.density.tracing import run_model
from credo.errors import InputError
from credo.models.hypers import lookup
from credo.models.model import Model, source_of
from credo.models.source import Message, Source
from credo.models.survey import Survey, learned_priors, stand_in, survey
from credo.runtime.naming import Naming
from credo.runtime.programs import Program
from credo.runtime.rows import RowMap


@dataclass(frozen=True, eq=False)
class ModelDensity(Density):
    model: Model
    source: Source
    is_for_modes: bool

    @classmethod
    def of(cls, model: Model, is_for_modes: bool = False) -> Self:
        """A density for modes is the one declared, with no Jacobians and no centring."""
        source = source_of(model)
        found = survey(source, strict=True)
        learned_priors(source, found)
        refuse_forgotten_data(source, found)
        discrete, blocks = discrete_sites(found), blocks_of(found)
        if is_for_modes:
            blocks = {n: replace(b, is_nested=False, is_for_modes=True) for n, b in blocks.items()}
        program = traced(source, found, blocks)
        if marked := mark_idle(program, blocks, *examples(_size(blocks))[1:]):
            program = traced(source, found, blocks := blocks | marked)
        unknown = set()
        if discrete and not Enumeration(found, discrete).can_draw:
            values, words = program.outputs["values"], {program.inputs[2]: True}
            unknown = {
                name for name in values.keys() - blocks if program.depends(values[name], words)
            }
        return cls(source.name, found, blocks, program, unknown, model, source, is_for_modes)

    @functools.cached_property
    def naming(self) -> Naming:
        return Naming({name: self.found.sites[name].shape for name in self.blocks})

    @property
    def is_averaged(self) -> bool:
        return len(self.source.priors.weights) > 1

    def locate(self, vectors: np.ndarray) -> np.ndarray:
        return self._locator(vectors)

    @functools.cached_property
    def _locator(self) -> RowMap:
        hypers = learned_priors(self.source, self.found).heaviest

        def fill(site: Message) -> Any:
            is_summed_over = site["type"] == "sample" and site["value"] is None
            return stand_in(site, jnp.zeros(())) if is_summed_over else None

        def position(vector: jax.Array) -> jax.Array:
            with handlers.trace() as trace, handlers.substitute(substitute_fn=fill):
                with handlers.substitute(data=self.naming.arrays(vector)):
                    self.source.run(lookup(hypers))
            return jnp.concatenate([_unconstrained(trace[name]).ravel() for name in self.blocks])

        return RowMap(Program.trace(position, np.zeros(len(self.naming.labels))), (0,), 16)

    def explain_failure(self, position: np.ndarray) -> InputError:
        return explain_failure(self, self.source, position)

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelDensity.of, (self.model, self.is_for_modes)


def traced(
    source: Source, found: Survey, blocks: Mapping[str, Block], has_outcomes: bool = True
) -> Program:
    priors, discrete = learned_priors(source, found), discrete_sites(found)
    enumeration = Enumeration(found, discrete) if discrete else None
    run = functools.partial(run_model, source, priors, blocks, enumeration, has_outcomes)
    return Program.trace(run, *examples(_size(blocks)))


def _size(blocks: Mapping[str, Block]) -> int:
    return sum(prod(block.shape) for block in blocks.values())


def _unconstrained(site: Message) -> jax.Array:
    transform = biject_to(site["fn"].support)
    free = transform.inv(site["value"])
    for sign, edge in edges_of(site["fn"].support).items():
        free = jnp.where(site["value"] == edge, sign * np.inf, free)
    # The inverse of a simplex or a correlation reads only part of the value.
    is_faithful = jnp.allclose(transform(free), site["value"], 1e-6, 1e-9)
    return jnp.where(is_faithful | ~jnp.isfinite(free).all(), free, jnp.nan)
