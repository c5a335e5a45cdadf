"""Find points from which chains can set out."""

from dataclasses import replace

import numpy as np

from credo.density.centring import Centring
from credo.density.density import Density
from credo.errors import InputError
from credo.sampling.chains import Chain, Kernel
from credo.sampling.kernels import NOWHERE
from credo.sampling.metric import Metric

_RADII = (2.0, 1.5, 0.5, 0.05, 0.001, 0.0)
_WIDEST = 20.0
_ABSURD = 1e6  # times the log density at the centre
_FALLBACK_RADII = (2.0, 1.0, 4.0, 8.0, 0.5, 16.0, 0.01)
_ATTEMPTS = 32
_DEPTHS = 1.0, 3.0, 6.0, 10.0, 20.0
_NEAR_RADII = *np.geomspace(1, 1e-8, 17), 0.0


def find_starts(
    kernel: Kernel, randoms: list[np.random.Generator], length: int, near: np.ndarray | None = None
) -> list[Chain]:
    """Start `near` a position, or else around the priors' centres, to find separate modes."""
    size = kernel.density.size
    plain, unit = Centring.plain(size), Metric.diagonal(np.ones(size))
    chains = [Chain(np.zeros(size), random, plain, unit, 0.25, length) for random in randoms]
    if near is not None:
        return _near(kernel, chains, near)
    positions, scales = _candidates(kernel.density, randoms)
    centre = positions[0, -1]
    level = kernel.evaluate(replace(chains[0], position=centre)).stats.lp
    floor = max(-_ABSURD * (abs(level) + 1), NOWHERE)
    found = [
        _first_sound(kernel, chain, own, own_scales, floor) or _search(kernel, chain)
        for chain, own, own_scales in zip(chains, positions, scales, strict=True)
    ]
    if (sound := next(filter(None, found), None)) is None:
        raise kernel.density.explain_failure(centre)
    return [
        own or replace(sound, random=random) for own, random in zip(found, randoms, strict=True)
    ]


def _near(kernel: Kernel, chains: list[Chain], position: np.ndarray) -> list[Chain]:
    """Scatter the chains about a position, no further than its density stays typical."""
    size, on_bound = len(position), np.isinf(position)
    (centre,), (scale,) = kernel.density.near_priors(np.zeros((1, size)))
    inside = [np.where(on_bound, centre + np.sign(position) * depth, position) for depth in _DEPTHS]
    levels = [kernel.evaluate(replace(chains[0], position=each)).stats.lp for each in inside]
    if not (level := max(levels)) > NOWHERE:
        raise InputError("The density or its gradient is not finite at the given start.")
    position, scale, found = inside[levels.index(level)], np.minimum(scale, 1), []
    for chain in chains:
        offsets = np.outer(_NEAR_RADII, scale * chain.random.uniform(-1, 1, size))
        scales = np.broadcast_to(scale, offsets.shape)
        found.append(_first_sound(kernel, chain, position + offsets, scales, level - 4 - size))
    return [chain for chain in found if chain]


def _candidates(density: Density, randoms: list[np.random.Generator]) -> list[np.ndarray]:
    """For each chain, positions that close in on the centre, with the priors' scales there.

    Chains go in pairs, on opposite sides. Every second pair first tries the priors' full width.
    """
    offsets = [random.uniform(-1, 1, density.size) for random in randoms]
    offsets = [-offsets[at - 1] if at % 2 else offset for at, offset in enumerate(offsets)]
    widest = np.ones((len(randoms), len(_RADII)))
    widest[np.arange(len(randoms)) % 4 > 1, 0] = _WIDEST
    rows = np.vstack([np.outer(_RADII, each) for each in offsets])
    found = density.near_priors(rows, widest.reshape(-1, 1))
    return [array.reshape(len(randoms), len(_RADII), -1) for array in found]


def _search(kernel: Kernel, chain: Chain) -> Chain | None:
    """Look closer to the centres, further out, as wide as the priors, and around zero."""
    for radius in _FALLBACK_RADII:
        offsets = radius * chain.random.uniform(-1, 1, (_ATTEMPTS, len(chain.position)))
        positions, scales = kernel.density.near_priors(offsets)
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
