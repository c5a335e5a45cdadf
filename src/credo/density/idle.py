"""Find latent elements that are masked and that nothing uses, as NumPyro's `obs_mask` makes.

With no density at all they would drift without end. They are given a standard normal one in the
sampler's coordinates, which changes no other site's posterior.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from credo.density.placing import Block
from credo.runtime.programs import Program
from credo.runtime.rewriting import value_and_gradient
from credo.runtime.rows import RowMap
from credo.runtime.seeds import stream

_PROBES = 16


def mark_idle(program: Program, blocks: Mapping[str, Block], *rest: Any) -> dict[str, Block]:
    """Return the blocks that have such elements. `rest` is the program's other arguments."""
    hidden = {}
    for name in (name for name, masks in program.outputs["masks"].items() if masks):
        part = program.select(lambda outputs, name=name: outputs["masks"][name])  # type: ignore[misc]
        if not any(map(part.reads, jax.tree.leaves(part.inputs))):
            hidden[name] = ~np.all(np.broadcast_arrays(*part.of_data()), 0)
    if not any(mask.any() for mask in hidden.values()):
        return {}
    # A masked element may still be used: `mask(False)` is also how a flat prior is written.
    terms = program.select(lambda outputs: [v for name, v in outputs["addends"].items() if name])
    size = max(block.span.stop for block in blocks.values())
    slope = value_and_gradient(lambda position: sum(terms(position, *rest)))
    probes = stream(0, "probes").normal(size=(_PROBES, size)) * np.logspace(-1, 1, _PROBES)[:, None]
    gradients = RowMap(Program.trace(slope, probes[0]), (0,), _PROBES)(probes)[1]
    is_unused = (gradients == 0).any(0) & ~(abs(gradients) > 0).any(0)
    marked = {}
    for name, mask in hidden.items():
        idle = mask & is_unused[blocks[name].span].reshape(blocks[name].shape)
        if idle.any():
            marked[name] = replace(blocks[name], idle=idle)
    return marked
