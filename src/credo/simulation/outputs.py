"""Simulated sites as arrays of (chains, draws, ...). Huge ones are computed when they are read."""

import functools
from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from credo.models.hypers import HyperMixture
from credo.runtime.lazy import lazy_array
from credo.simulation.noise import Noise
from credo.simulation.simulator import Sampler, Simulator, origins

_MOST_STORED = 2**26  # numbers of one site


def simulated(
    simulator: Simulator,
    names: list[str],
    priors: HyperMixture,
    shape: tuple[int, int],
    random: np.random.Generator,
    *,
    scored: list[str] | None = None,
    given: Mapping[str, np.ndarray] | None = None,
    origin: np.ndarray | None = None,
    **how: Any,
) -> tuple[dict[str, Any], dict[str, np.ndarray | None]]:
    """Also return the log densities of the `scored` sites. `how` is for `Sampler.draw`."""
    count, values, noise = prod(shape), simulator.program.outputs["values"], None
    stored = [name for name in names if count * values[name].aval.size <= _MOST_STORED]
    if len(stored) < len(names):
        origin = origins(priors, count, random, origin)
        noise = Noise(simulator.layout, random, quasi=False).next(count)
    sampler = simulator.sampler(
        lambda outputs: (
            [outputs["values"][name] for name in stored],
            {name: outputs["log_densities"][name] for name in scored or ()},
        )
    )
    rows = {"given": given or {}, "origin": origin, "noise": noise}
    made, densities = sampler.draw(priors, count, random, **rows, **how)  # type: ignore[arg-type]
    arrays = {name: a.reshape(*shape, *a.shape[1:]) for name, a in zip(stored, made, strict=True)}

    def deferred(name: str) -> Any:
        own, one = simulator.sampler(lambda outputs: outputs["values"][name]), values[name].aval
        compute = functools.partial(_again, own, priors, random, rows)
        return lazy_array(compute, (*shape, *one.shape), one.dtype)

    return {name: arrays[name] if name in arrays else deferred(name) for name in names}, densities


def _again(
    sampler: Sampler,
    priors: HyperMixture,
    random: np.random.Generator,
    rows: Any,
    which: np.ndarray,
) -> np.ndarray:
    given = {name: values[which] for name, values in rows["given"].items()}
    numbers, words = (part[which] for part in rows["noise"])
    origin = rows["origin"][which]
    return sampler.draw(
        priors, len(which), random, given=given, origin=origin, noise=(numbers, words)
    )
