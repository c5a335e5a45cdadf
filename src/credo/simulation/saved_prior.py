"""A prior that has been parted from its model's code, so that a file can hold it."""

import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from numpyro.distributions import constraints

from credo.errors import InputError
from credo.models.flows import flowing_sites
from credo.models.hypers import STRUCTURES, HyperMixture, hyper
from credo.models.model import Model, with_flow, with_mixture
from credo.models.wrappers import element_support
from credo.simulation.code.declarations import ARGUMENTS, Declaration
from credo.simulation.prior import Prior
from credo.text import listing

_FLOW, _MOST_NUMBERS = "flow", 2**20
_DOMAINS = "real", *STRUCTURES


@dataclass(frozen=True, eq=False)
class Portrait:
    """All that is kept of a prior.

    Attributes:
        declared: For each component of the mixture, its parameters.
        draws: For plots, if the declarations do not cover every parameter.
    """

    mixture: HyperMixture
    declared: list[list[Declaration]]
    top_level: list[str]
    marginals: pd.DataFrame | None = None
    draws: dict[str, np.ndarray] | None = None

    @classmethod
    def of(cls, prior: Prior) -> "Portrait":
        if isinstance(prior, SavedPrior):
            return prior.portrait
        declared = [
            list(map(functools.partial(_as_flow, p), p.declared())) for p in prior.components
        ]
        portrait = cls(prior.mixture, declared, prior.top_level)
        if not prior.parameters:
            return portrait
        is_whole = len(portrait.covered) == len(prior.parameters)
        draws = None if is_whole else prior.illustration(_MOST_NUMBERS)
        return replace(portrait, marginals=prior.marginals, draws=draws)

    @functools.cached_property
    def covered(self) -> list[str]:
        """The parameters that are declared in full, and whose parents are."""
        names: list[str] = []
        has_gap_in_flow = False
        for alike in zip(*self.declared, strict=True):
            one = alike[0]
            parents = {v for v in (one.arguments | one.limits).values() if isinstance(v, str)}
            is_known = all(each.family in (*ARGUMENTS, _FLOW) for each in alike)
            if one.name in flowing_sites(self.mixture.heaviest):
                has_gap_in_flow |= not is_known
                is_known, parents = not has_gap_in_flow, set()
            names += [one.name] if is_known and parents <= set(names) else []
        return names


class SavedPrior(Prior):
    """It computes by a stand-in model, which is built from the declarations."""

    def __init__(self, portrait: Portrait) -> None:
        self.portrait, self.mixture = portrait, portrait.mixture
        self.parameters = {each.name: each.shape for each in portrait.declared[0]}

    @property
    def top_level(self) -> list[str]:
        return self.portrait.top_level

    @property
    def flowing(self) -> frozenset[str]:
        return flowing_sites(self.mixture.heaviest)

    @property
    def components(self) -> list[Prior]:
        if len(self.weights) == 1:
            return [self]
        return [
            SavedPrior(Portrait(HyperMixture((values,)), [declared], self.top_level))
            for values, declared in zip(
                self.mixture.components, self.portrait.declared, strict=True
            )
        ]

    @functools.cached_property
    def marginals(self) -> pd.DataFrame:
        kept = self.portrait.marginals
        return self._of(self.parameters).marginals if kept is None else kept

    def declared(self) -> list[Declaration]:
        return self.portrait.declared[int(self.weights.argmax())]

    def describe(self) -> list[str]:
        return [each.words for each in self.declared()]

    def illustration(self, most_numbers: int) -> dict[str, np.ndarray]:
        return self.portrait.draws or super().illustration(most_numbers)

    def sample(self, size: int = 4000, *, seed: int | None = None) -> dict[str, np.ndarray]:
        return self._of(self.parameters).sample(size, seed=seed)

    def log_prob(self, values: Mapping[str, Any]) -> Any:
        needed = [name for name in self.parameters if name in values or name in self.top_level]
        return self._of(needed).log_prob({n: v for n, v in values.items() if n in self.parameters})

    def ancestry(self, names: Iterable[str]) -> list[str]:
        return self._of(names := list(names)).ancestry(names)

    def marginal_log_prob(self, values: Mapping[str, Any], names: Sequence[str] = ()) -> Any:
        return self._of(values).marginal_log_prob(values, names)

    def families(self, name: str) -> list[dist.Distribution]:
        return self._of([name]).families(name)

    def has_moving_bounds(self, name: str) -> bool:
        return self._of([name]).has_moving_bounds(name)

    def __getitem__(self, name: str) -> dist.Distribution:
        return self._of({name} & self.parameters.keys())[name]

    def __reduce__(self) -> tuple[type, tuple[Any]]:
        return SavedPrior, (self.portrait,)

    def _of(self, names: Collection[str]) -> Prior:
        if lost := [name for name in names if name not in self.portrait.covered]:
            raise InputError(
                f"The prior of {listing(lost)} needs the model's code, which a saved file does not "
                "hold. Use credo.Prior(model.with_priors(loaded))."
            )
        return self._stand_in

    @functools.cached_property
    def _stand_in(self) -> Prior:
        portrait = self.portrait
        settings = [
            dict(values) | {name: v for each in declared for name, v in _numbers(each).items()}
            for values, declared in zip(self.mixture.components, portrait.declared, strict=True)
        ]
        varying = {
            name
            for name, value in settings[0].items()
            if any(not np.array_equal(value, own.get(name, value)) for own in settings)
        }
        declared = [each for each in portrait.declared[0] if each.name in portrait.covered]
        model = Model.from_function(functools.partial(_saved_prior, declared, varying))
        flowing = [each.name for each in declared if each.family == _FLOW]
        mixture = HyperMixture(tuple(settings), self.mixture.weights)
        return Prior(with_mixture(with_flow(model, flowing), mixture))


def _as_flow(prior: Prior, each: Declaration) -> Declaration:
    """Of a site in a flow, only the support is needed: the rest is in the hyperparameters."""
    if each.name not in prior.flowing or prior.has_moving_bounds(each.name):
        return each
    support = element_support(prior.families(each.name)[0].support)
    ends = {
        "low": getattr(support, "lower_bound", None),
        "high": getattr(support, "upper_bound", None),
    }
    limits = {end: np.asarray(value) for end, value in ends.items() if value is not None}
    named = [name for name in _DOMAINS if type(getattr(constraints, name)) is type(support)]
    if not named and not limits:
        return each
    return replace(each, family=_FLOW, arguments={"domain": (named or ["real"])[0]}, limits=limits)


def _numbers(each: Declaration) -> dict[str, Any]:
    every = each.arguments | each.limits | {"shift": each.shift, "factor": each.factor}
    return {f"{each.name}: {n}": value for n, value in every.items() if not isinstance(value, str)}


def _saved_prior(declared: list[Declaration], varying: set[str]) -> None:
    values: dict[str, Any] = {}
    for each in declared:
        values[each.name] = numpyro.sample(each.name, _distribution(each, varying, values))


def _distribution(each: Declaration, varying: set[str], parents: dict[str, Any]) -> Any:
    def setting(name: str, value: Any) -> Any:
        if (key := f"{each.name}: {name}") in varying:
            return hyper(key, shape=np.shape(value))
        if isinstance(value, str):
            return parents[value]
        return np.asarray(value).item() if np.ndim(value) == 0 else value

    limits = {end: setting(end, value) for end, value in each.limits.items()}
    if each.family == _FLOW:
        return dist.ImproperUniform(_domain(each.arguments["domain"], **limits), (), each.shape)
    made = getattr(dist, each.family)(**{n: setting(n, v) for n, v in each.arguments.items()})
    made = dist.TruncatedDistribution(made, **limits) if limits else made
    moves = setting("shift", each.shift), setting("factor", each.factor)
    if not all(isinstance(move, float) for move in moves) or moves != (0, 1):
        made = dist.TransformedDistribution(
            made, dist.transforms.AffineTransform(*moves, made.support)
        )
    return made.expand(each.shape[: len(each.shape) - made.event_dim])


def _domain(name: str, low: Any = None, high: Any = None) -> constraints.Constraint:
    if low is None and high is None:
        return getattr(constraints, name if name in _DOMAINS else "real")
    if low is None:
        return constraints.less_than(high)
    return constraints.greater_than(low) if high is None else constraints.interval(low, high)
