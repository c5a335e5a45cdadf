"""Where a problem's parameters lie in its vector, and which priors go with them."""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from credo.errors import InputError
from credo.problems.box import Box
from credo.problems.marginals import Standard, support_of
from credo.problems.parameter import Parameter
from credo.problems.scales import FACTORS, Scales
from credo.runtime.naming import Naming
from credo.simulation.prior import Prior
from credo.text import choices, listing


@dataclass(frozen=True, eq=False)
class Layout:
    """`joint` is the problem's own prior, if it has one."""

    parameters: Sequence[Parameter]
    joint: Any

    def __post_init__(self) -> None:
        for name, count in Counter(parameter.name for parameter in self.parameters).items():
            if count > 1:
                raise InputError(f"There are {count} parameters named {name!r}. Names must differ.")
        _ = self.box  # refuses a learned prior that does not fit

    @functools.cached_property
    def naming(self) -> Naming:
        return Naming({parameter.name: parameter.dimensions for parameter in self.parameters})

    @functools.cached_property
    def box(self) -> Box:
        owners = {name: prior for prior, names in self.learned for name in names}
        bounds = [
            _within_learned(p, owners[p.name]) if p.name in owners else p.bounds
            for p in self.parameters
        ]
        lower, upper = np.hstack(bounds)
        return Box(lower, upper, self._scales("scale"))

    @functools.cached_property
    def prior_scales(self) -> Scales:
        return self._scales("prior_scale")

    @functools.cached_property
    def nominal(self) -> np.ndarray:
        """NaN where none is given."""
        return np.hstack([parameter.flat(parameter.nominal) for parameter in self.parameters])

    @functools.cached_property
    def estimated(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if np.less(*parameter.bounds).any()]

    @functools.cached_property
    def standard(self) -> list[tuple[Standard, np.ndarray]]:
        """Each family that has a closed form, with the free columns that follow it."""
        families: dict[Any, list[tuple[Standard, np.ndarray]]] = {}
        for parameter in self.estimated:
            if standard := parameter.standard:
                free = np.less(*parameter.bounds)
                own = standard[free], self.naming.columns(parameter.name)[free]
                families.setdefault(standard.family, []).append(own)
        return [
            (Standard.joined([each for each, _ in own]), np.hstack([at for _, at in own]))
            for own in families.values()
        ]

    @functools.cached_property
    def learned(self) -> list[tuple[Prior, list[str]]]:
        """Each learned prior, with the names that its density takes."""
        users: dict[Prior, list[str]] = {}
        for parameter in self.estimated:
            name, prior = parameter.name, parameter.prior
            if isinstance(self.joint, Prior) and name in self.joint.parameters:
                if prior not in (None, self.joint):
                    raise InputError(
                        f"Parameter {name!r} has two priors: its own, and the problem's. Drop one."
                    )
                prior = self.joint
            if isinstance(prior, Prior):
                if name not in prior.parameters:
                    raise InputError(
                        f"The learned prior has no parameter {name!r}. "
                        + choices(name, prior.parameters)
                    )
                users.setdefault(prior, []).append(name)
        if isinstance(self.joint, Prior) and not self.joint.parameters.keys() & self.naming.shapes:
            raise InputError(
                f"The learned prior is over {listing(self.joint.parameters)}, and the problem has "
                f"none of these, only {listing(self.naming.shapes)}."
            )
        return [(prior, self._with_parents(prior, names)) for prior, names in users.items()]

    def _with_parents(self, prior: Prior, names: list[str]) -> list[str]:
        needed = prior.ancestry(names)
        fixed = self.naming.shapes.keys() - {parameter.name for parameter in self.estimated}
        for name in needed:
            if name not in names and name not in fixed:
                raise InputError(
                    f"The learned prior of {listing(names)} depends on {name!r}. Add a Parameter "
                    "of that name, with the same prior."
                )
            if (shape := self.naming.shapes[name]) != prior.parameters[name]:
                raise InputError(
                    f"Parameter {name!r} has shape {shape}, and its learned prior has shape "
                    f"{prior.parameters[name]}."
                )
        return needed

    def _scales(self, setting: str) -> Scales:
        factors = [
            p.flat(FACTORS[getattr(p, setting)] * (p.fixed is None)) for p in self.parameters
        ]
        return Scales(np.hstack(factors))


def _within_learned(parameter: Parameter, prior: Prior) -> tuple[np.ndarray, np.ndarray]:
    if prior.has_moving_bounds(parameter.name):
        return parameter.bounds
    what = f"The learned prior of parameter {parameter.name!r}"
    lows, highs = zip(*(support_of(d, what) for d in prior.families(parameter.name)), strict=True)
    return parameter.within(*parameter.bounds, np.array(lows).min(0), np.array(highs).max(0))
