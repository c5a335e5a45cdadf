"""Which sites and hyperparameters each site depends on, read from a simulator's program."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
from jax.extend.core import Var

from credo.models.survey import Survey
from credo.runtime.programs import Program


class Sources(NamedTuple):
    sites: set[str]
    hypers: set[str]


@dataclass(frozen=True, eq=False)
class Graph:
    """The sample sites of a model, each with its direct `parents`, and which are `outcomes`."""

    program: Program
    labels: Mapping[Var, tuple[bool, str]]
    parents: dict[str, Sources]
    outcomes: set[str]

    @classmethod
    def of(
        cls, program: Program, found: Survey, data: Mapping[str, Any], returned: Collection[str]
    ) -> "Graph":
        outputs = program.outputs
        values = {name: outputs["values"][name] for name in outputs["log_densities"]}
        labels = {var: (True, name) for name, var in values.items() if isinstance(var, Var)}
        labels |= {var: (False, name) for name, var in program.inputs[0].items()}
        parents = {name: _split(program.sources(var, labels)) for name, var in values.items()}
        graph = cls(program, labels, parents, set())
        unclaimed = any(value is None and name not in values for name, value in data.items())
        for name, sources in parents.items():
            # Without data, only its place in the model tells an outcome from a parameter.
            looks_final = bool(sources.sites) and not sources.hypers and graph._is_leaf(name)
            is_declared = name in found.observed or (name in data and data[name] is None)
            is_imputed = name.removesuffix("_unobserved") + "_observed" in found.observed
            if is_declared or is_imputed or (looks_final and (unclaimed or name in returned)):
                graph.outcomes.add(name)
        # NumPyro's obs_mask joins the two halves of an outcome in a deterministic site.
        graph.outcomes.update(n for n in found.deterministic if f"{n}_observed" in found.observed)
        return graph

    @property
    def of_single_cases(self) -> set[str]:
        """Outcomes, or what may be such, and deterministic sites that follow them row by row."""
        values = self.program.outputs["values"]
        ends = {name for name, own in self.parents.items() if own.sites and self._is_leaf(name)}
        ends = self.outcomes or ends
        return ends | {
            name
            for name in values.keys() - self.parents.keys()
            for end in self.ancestors(values[name]).sites & ends
            if values[name].aval.shape == values[end].aval.shape
        }

    def _is_leaf(self, name: str) -> bool:
        return not any(name in sources.sites for sources in self.parents.values())

    def ancestors(self, variables: Any) -> Sources:
        """All that a tree of the program's variables depends on, themselves included."""
        nearest = set()
        for variable in jax.tree.leaves(variables):
            is_labelled = isinstance(variable, Var) and variable in self.labels
            nearest |= (
                {self.labels[variable]}
                if is_labelled
                else self.program.sources(variable, self.labels)
            )
        found = _split(nearest)
        pending = list(found.sites)
        while pending:
            sites, hypers = self.parents[pending.pop()]
            pending.extend(sites - found.sites)
            found.sites.update(sites)
            found.hypers.update(hypers)
        return found


def _split(labels: set[tuple[bool, str]]) -> Sources:
    sites = {name for is_site, name in labels if is_site}
    return Sources(sites, {name for is_site, name in labels if not is_site})
