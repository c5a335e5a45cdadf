"""Read each parameter's prior as a family with arguments, whatever language it is to be put in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpyro.distributions as dist
from numpyro.distributions.transforms import AffineTransform

from credo.models.wrappers import unwrapped
from credo.runtime.devices import computing
from credo.simulation.noise import NOISE_WIDTH
from credo.simulation.simulator import Simulator

_TRUNCATED = (
    dist.LeftTruncatedDistribution,
    dist.RightTruncatedDistribution,
    dist.TwoSidedTruncatedDistribution,
)
# NumPyro's own arguments, in the order that it takes them.
ARGUMENTS = {
    **dict.fromkeys(("Normal", "LogNormal", "Cauchy"), ("loc", "scale")),
    **dict.fromkeys(("Laplace", "Logistic", "Gumbel"), ("loc", "scale")),
    **dict.fromkeys(("HalfNormal", "HalfCauchy"), ("scale",)),
    **dict.fromkeys(("Gamma", "InverseGamma", "GammaPoisson"), ("concentration", "rate")),
    **dict.fromkeys(("Exponential", "Poisson"), ("rate",)),
    "StudentT": ("df", "loc", "scale"),
    "Beta": ("concentration1", "concentration0"),
    "Weibull": ("scale", "concentration"),
    **dict.fromkeys(("Uniform", "LogUniform"), ("low", "high")),
    "Pareto": ("scale", "alpha"),
    "Dirichlet": ("concentration",),
    "MultivariateNormal": ("loc", "scale_tril"),
    "LKJCholesky": ("dimension", "concentration"),
}
_SAME_AS = {"BetaProportion": "Beta", "Chi2": "Gamma", "NegativeBinomial2": "GammaPoisson"}


@dataclass(frozen=True, eq=False)
class Declaration:
    """A parameter is `shift` plus `factor` times a draw from a `family`, within any `limits`.

    Attributes:
        words: A description, which is all there is if it has no `family` that can be written.
        arguments: Each is numbers, or the name of another parameter.
        limits: The "low" and "high" ends of a truncation, as far as it has them.
        support: The parameter's own lower and upper bounds; None where it has none.
    """

    name: str
    shape: tuple[int, ...]
    words: str
    family: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    limits: dict[str, Any] = field(default_factory=dict)
    support: tuple[Any, Any] = (None, None)
    shift: float = 0.0
    factor: float = 1.0


class _UnwritableError(Exception):
    pass


def declarations(
    simulator: Simulator, hypers: Mapping[str, np.ndarray], words: Mapping[str, str]
) -> list[Declaration]:
    """Two runs tell the arguments that are constant from those that are other parameters."""
    names = list(words)
    part = simulator.program.select(
        lambda outputs: [
            {n: outputs[group][n] for n in names} for group in ("values", "distributions")
        ]
    )
    random = np.random.default_rng(0)
    runs = [
        part(hypers, random.uniform(0.1, 0.9, NOISE_WIDTH), np.array([0, at], np.uint32))
        for at in range(2)
    ]
    found = []
    for name in names:
        shape = np.shape(runs[0][0][name])
        parents = {n: [run[0][n] for run in runs] for n in simulator.graph.parents[name].sites}
        try:
            with computing():
                settings = _read([run[1][name].unpacked() for run in runs], parents)
        except _UnwritableError:
            settings = {}
        found.append(Declaration(name, shape, words[name], **settings))
    return found


def _read(pair: list[Any], parents: Mapping[str, list[Any]]) -> dict[str, Any]:
    def argument(owners: list[Any], name: str) -> Any:
        one, other = (np.asarray(getattr(owner, name)) for owner in owners)
        if np.array_equal(one, other):
            return one
        for parent, (first, second) in parents.items():
            if (
                np.shape(first) in ((), one.shape)
                and (one == first).all()
                and (other == second).all()
            ):
                return parent
        raise _UnwritableError

    settings: dict[str, Any] = {}
    pair = list(map(unwrapped, pair))
    if type(pair[0]) is dist.TransformedDistribution:
        if [type(transform) for transform in pair[0].transforms] != [AffineTransform]:
            raise _UnwritableError
        for key, name in (("shift", "loc"), ("factor", "scale")):
            value = argument([each.transforms[0] for each in pair], name)
            if isinstance(value, str) or np.ptp(value):
                raise _UnwritableError
            settings[key] = float(value.flat[0])
        pair = [unwrapped(each.base_dist) for each in pair]
    supports = [each.support for each in pair]
    settings["support"] = tuple(
        argument(supports, end) if hasattr(supports[0], end) else None
        for end in ("lower_bound", "upper_bound")
    )
    if isinstance(pair[0], _TRUNCATED):
        ends = {end: argument(pair, end) for end in ("low", "high") if hasattr(pair[0], end)}
        settings["limits"] = {
            e: v for e, v in ends.items() if isinstance(v, str) or np.isfinite(v).all()
        }
        pair = [each.base_dist for each in pair]
    family = _SAME_AS.get(type(pair[0]).__name__, type(pair[0]).__name__)
    if family not in ARGUMENTS or not type(pair[0]).__module__.startswith("numpyro."):
        raise _UnwritableError
    return settings | {
        "family": family,
        "arguments": {n: argument(pair, n) for n in ARGUMENTS[family]},
    }
