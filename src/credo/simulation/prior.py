"""A learned prior: one joint distribution over named parameters."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import numpyro.distributions as dist
import pandas as pd

from credo.errors import InputError
from credo.models.hypers import HyperMixture
from credo.models.log_joint import log_density
from credo.models.model import Model, source_of
from credo.models.survey import survey
from credo.models.written import written
from credo.runtime.checks import whole_number
from credo.runtime.seeds import resolve_seed, stream
from credo.simulation.code.declarations import Declaration, declarations
from credo.simulation.code.languages import written_in
from credo.simulation.simulator import Simulator
from credo.text import choices, element_names, listing, numbers, with_shape

_SUMMARY_PROBS = (0.05, 0.25, 0.5, 0.75, 0.95)


class Prior:
    """The joint prior of a model whose hyperparameters have values.

    `elicit` returns one, and `Prior(model.with_priors(values))` makes one. Its parameters are the
    model's sample sites other than outcomes.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        source = source_of(model)
        self._simulator = Simulator(source, survey(source))
        self.mixture = source.priors.covering(self._simulator.found.hypers)

    @classmethod
    def learned(cls, model: Model, simulator: Simulator, mixture: HyperMixture) -> "Prior":
        """Give values to a model that has already been traced."""
        prior = cls.__new__(cls)
        prior._model, prior._simulator, prior.mixture = model, simulator, mixture
        return prior

    @classmethod
    def pool(cls, priors: Sequence["Prior"], weights: Sequence[float]) -> "Prior":
        """The weighted mixture of priors of one model."""
        shares = np.hstack([w * prior.weights for prior, w in zip(priors, weights, strict=True)])
        components = [values for prior in priors for values in prior.mixture.components]
        kept = np.flatnonzero(shares)
        mixture = HyperMixture(
            tuple(components[at] for at in kept), tuple((shares[kept] / shares.sum()).tolist())
        )
        return cls.learned(priors[0]._model, priors[0]._simulator, mixture)

    @functools.cached_property
    def parameters(self) -> dict[str, tuple[int, ...]]:
        """The names and shapes of the parameters."""
        graph, values = self._simulator.graph, self._simulator.program.outputs["values"]
        drawable = set(self._simulator.drawable)
        return {
            name: shape
            for name, shape in self._simulator.found.unobserved.items()
            if name in drawable and not graph.ancestors(values[name]).sites & graph.outcomes
        }

    @property
    def weights(self) -> np.ndarray:
        """The weight of each of the `components`."""
        return np.array(self.mixture.weights)

    @property
    def components(self) -> list["Prior"]:
        """The priors that this one averages: itself alone, unless it comes from replicates."""
        mixtures = (HyperMixture((values,)) for values in self.mixture.components)
        return [Prior.learned(self._model, self._simulator, mixture) for mixture in mixtures]

    def sample(self, size: int = 4000, *, seed: int | None = None) -> dict[str, np.ndarray]:
        """Return independent joint draws, along the first axis of each parameter."""
        return self._draw(whole_number(size, "size"), resolve_seed(seed), quasi=False)

    def illustration(self, most_numbers: int) -> dict[str, np.ndarray]:
        """Draws for a plot."""
        count = sum(int(np.prod(shape)) for shape in self.parameters.values())
        return self.sample(int(np.clip(most_numbers // count, 1000, 50_000)), seed=0)

    def log_prob(self, values: Mapping[str, Any]) -> Any:
        """The joint log density, as a pure JAX function. Values may share leading batch axes.

        A parameter that no other depends on may be left out, and is then integrated out.
        """
        graph, found = self._simulator.graph, self._simulator.found
        needed = {parent for name in self.parameters for parent in graph.parents[name].sites}
        is_optional = {n: n not in needed and graph.parents[n].sites for n in self.parameters}
        sites = [name for name in self.parameters if name in values or not is_optional[name]]
        values = {name: value for name, value in values.items() if name not in graph.outcomes}
        return log_density(
            replace(self._simulator.source, priors=self.mixture), found, values, sites
        )

    @property
    def top_level(self) -> list[str]:
        """The parameters whose priors hold a hyperparameter, or depend on no other parameter."""
        parents = self._simulator.graph.parents
        return [name for name in self.parameters if parents[name].hypers or not parents[name].sites]

    @property
    def flowing(self) -> frozenset[str]:
        """The parameters whose prior is a flow."""
        return self._simulator.source.flowing

    def ancestry(self, names: Iterable[str]) -> list[str]:
        """These parameters, and all that their priors depend on."""
        graph, values = self._simulator.graph, self._simulator.program.outputs["values"]
        found = {site for name in names for site in (name, *graph.ancestors(values[name]).sites)}
        return [name for name in self.parameters if name in found]

    def marginal_log_prob(self, values: Mapping[str, Any], names: Sequence[str] = ()) -> Any:
        """As `log_prob`, with every parameter integrated out but those of an `ancestry`.

        If some `names` are given, only their terms count.
        """
        source = replace(self._simulator.source, priors=self.mixture)
        return log_density(source, self._simulator.found, values, list(values), names)

    def families(self, name: str) -> list[dist.Distribution]:
        """A parameter's distribution in each component, at arbitrary values of its parents."""
        return [self._simulator.distribution(name, values) for values in self.mixture.components]

    def has_moving_bounds(self, name: str) -> bool:
        return self._simulator.found.sites[name].has_moving_bounds

    @functools.cached_property
    def marginals(self) -> pd.DataFrame:
        """The mean, standard deviation and quantiles of every element of every parameter."""
        count = sum(np.prod(shape, dtype=int) for shape in self.parameters.values())
        rows: dict[str, np.ndarray] = {}
        for name, draws in self._draw(2**15 if count < 100 else 2**12, 0, quasi=True).items():
            flat = draws.reshape(len(draws), -1).astype(float)
            with np.errstate(all="ignore"):
                table = [flat.mean(0), flat.std(0), *np.quantile(flat, _SUMMARY_PROBS, axis=0)]
            rows |= dict(
                zip(element_names(name, draws.shape[1:]), np.transpose(table), strict=True)
            )
        columns = ["mean", "sd", *(f"{prob:.0%}" for prob in _SUMMARY_PROBS)]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns)

    def __getitem__(self, name: str) -> dist.Distribution:
        """The marginal of a parameter that depends on no other, as a NumPyro distribution."""
        if name not in self.parameters:
            raise InputError(f"There is no parameter {name!r}. {choices(name, self.parameters)}")
        if parents := self._simulator.graph.parents[name].sites:
            raise InputError(
                f"The prior of {name!r} depends on {listing(sorted(parents))}, so its marginal has "
                "no closed form. Use sample or marginals."
            )
        parts = self.families(name)
        if len(parts) == 1:
            return parts[0]
        whole = [part.to_event() for part in parts]
        return dist.MixtureGeneral(dist.Categorical(self.weights), whole, support=whole[0].support)

    def __repr__(self) -> str:
        if len(self.weights) == 1:
            return "\n".join(["Prior", *(f"  {line}" for line in self.describe())])
        lines = [f"Prior, an average of {len(self.weights)}"]
        for weight, component in zip(self.weights, self.components, strict=True):
            lines += [f"  weight {weight:.3f}", *(f"    {line}" for line in component.describe())]
        return "\n".join(lines)

    def describe(self) -> list[str]:
        """A line for each parameter of the heaviest component: "b ~ Normal(loc=5, scale=1)"."""
        lines = []
        for name, shape in self.parameters.items():
            sites, hypers = self._simulator.graph.parents[name]
            if name in (flowing := self.flowing):
                others = [other for other in self.parameters if other in flowing - {name}]
                text = "a flow" + (f", joint with {listing(others)}" if others else "")
            elif sites:
                given = [
                    f"{hyper}={numbers(self.mixture.heaviest[hyper])}" for hyper in sorted(hypers)
                ]
                family = self._simulator.found.sites[name].family
                text = f"{family} given {listing(sorted(sites) + given)}"
            else:
                text = written(self._simulator.distribution(name, self.mixture.heaviest))
            lines.append(f"{with_shape(name, shape)} ~ {text}")
        return lines

    def code(self, language: str) -> str:
        """These priors as "numpyro", "pymc" or "stan" code, in that language's parameterisation."""
        return written_in(language, self.declarations())

    def declarations(self) -> list[Declaration]:
        if len(self.weights) > 1:
            raise InputError(
                f"This prior is an average of {len(self.weights)}, which has no form site by site. "
                "Write out one of its components, or use model.with_priors(...).to_numpyro()."
            )
        if flowing := self.flowing:
            raise InputError(
                f"The prior of {listing(sorted(flowing))} is a flow, which has no family to write. "
                "Use model.with_priors(...).to_numpyro(), or the prior's draws."
            )
        return self.declared()

    def declared(self) -> list[Declaration]:
        """The parameters of the heaviest component, as far as they have families."""
        lines = dict(zip(self.parameters, self.describe(), strict=True))
        return declarations(self._simulator, self.mixture.heaviest, lines)

    def _draw(self, size: int, seed: int, *, quasi: bool) -> dict[str, np.ndarray]:
        names = list(self.parameters)
        sampler = self._simulator.sampler(lambda outputs: [outputs["values"][n] for n in names])
        draws = sampler.draw(self.mixture, size, stream(seed, "prior"), quasi=quasi)
        return dict(zip(names, draws, strict=True))

    def __reduce__(self) -> tuple[type, tuple[Any]]:
        return Prior, (self._model.with_priors(self),)
