"""Find points from which chains can set out."""

from dataclasses import replace

import numpy as np

from credo.density.centring import Centring
from credo.density.density import Density
from credo.density.failure import explain_failure
from credo.sampling.chains import Chain, Kernel
from credo.sampling.kernels import NOWHERE
from credo.sampling.metric import Metric

_GENERATIONS = 4
_RADII = (2.0, 0.5, 0.05, 0.001, 0.0)
_ABSURD = 1e6  # times the log density at the centre
_FALLBACK_RADII = (2.0, 1.0, 4.0, 8.0, 0.5, 16.0, 0.01)
_ATTEMPTS = 32


def find_starts(kernel: Kernel, randoms: list[np.random.Generator], length: int) -> list[Chain]:
    """Start near the priors' centres, in pairs on opposite sides, so as to find separate modes."""
    density, size = kernel.density, kernel.density.size
    plain, unit = Centring.plain(size), Metric.diagonal(np.ones(size))
    offsets = [random.uniform(-1, 1, size) for random in randoms]
    offsets = [-offsets[at - 1] if at % 2 else offset for at, offset in enumerate(offsets)]
    candidates = _near_priors(density, np.vstack([np.outer(_RADII, each) for each in offsets]))
    chains = [Chain(np.zeros(size), random, plain, unit, 0.25, length) for random in randoms]
    centre = candidates[0][-1]
    level = kernel.evaluate(replace(chains[0], position=centre)).stats.lp
    floor = max(-_ABSURD * (abs(level) + 1), NOWHERE)
    found = []
    for at, chain in enumerate(chains):
        own = slice(at * len(_RADII), (at + 1) * len(_RADII))
        found.append(_first_sound(kernel, chain, candidates[0][own], candidates[1][own], floor))
    for at, chain in enumerate(chains):
        found[at] = found[at] or _search(kernel, chain)
    if (sound := next(filter(None, found), None)) is None:
        raise explain_failure(density, centre)
    return [
        own or replace(sound, random=random) for own, random in zip(found, randoms, strict=True)
    ]


def _near_priors(density: Density, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions at `offsets` from the priors' centres given their parents, and the priors' scales.

    A prior wider than 1 counts as 1 wide, since draws from a vague prior are wild.
    """
    positions, plain = offsets, Centring.plain(density.size)
    has_parents = any(density.found.sites[name].has_parents for name in density.blocks)
    for _ in range(_GENERATIONS if has_parents else 1):
        _, location, scale = density.frames(positions, plain)
        scale = np.where(np.isfinite(scale) & (scale > 0), scale, 1)
        positions = np.where(np.isfinite(location), location, 0) + np.minimum(scale, 1) * offsets
    return positions, scale


def _search(kernel: Kernel, chain: Chain) -> Chain | None:
    """Look closer to the centres, further out, as wide as the priors, and around zero."""
    for radius in _FALLBACK_RADII:
        offsets = radius * chain.random.uniform(-1, 1, (_ATTEMPTS, len(chain.position)))
        positions, scales = _near_priors(kernel.density, offsets)
        for candidates in (positions, offsets, positions + offsets * scales):
            if found := _first_sound(kernel, chain, candidates, scales):
                return found
    return None


def _first_sound(
    kernel: Kernel, chain: Chain, positions: np.ndarray, scales: np.ndarray, floor: float = NOWHERE
) -> Chain | None:
    for position, scale in zip(positions, scales, strict=True):
        point = kernel.evaluate(replace(chain, position=position))
        if point.stats.lp > floor:
            metric = Metric.diagonal(np.minimum(scale, abs(point.forces) ** -0.5))
            return replace(chain, position=position, metric=metric)
    return None
