"""Prior predictions."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from credo.errors import InputError
from credo.models.hypers import HyperMixture
from credo.models.model import Model, source_of
from credo.models.summary import observed_sites
from credo.models.survey import survey
from credo.runtime.checks import whole_number
from credo.runtime.seeds import resolve_seed, stream
from credo.simulation.simulator import Simulator


def predict(
    model: Model, draws: None = None, *, size: int = 4000, seed: int | None = None
) -> xr.DataTree:
    """Simulate from the model's priors.

    Returns ArviZ's groups: `prior` for parameters and deterministic sites, `prior_predictive` for
    outcomes, and `observed_data` if there is any. Observed sites are simulated too, masked values
    included, in the shape of their observations.
    """
    if draws is not None:
        raise InputError("predict simulates from the priors alone. Set how many draws with size=.")
    source, seed, size = source_of(model), resolve_seed(seed), whole_number(size, "size")
    found = survey(source)
    priors = source.priors.covering(found.hypers)
    names = [*found.sites, *found.deterministic]
    groups = prior_groups(Simulator(source, found), names, priors, size, stream(seed, "predict"))
    if observed := {name: value for name, value in found.observed.items() if value is not None}:
        groups["observed_data"] = labelled(observed, ())
    tree = xr.DataTree.from_dict(groups)
    tree.attrs.update(model=source.name, observed=observed_sites(found), seed=seed)
    return tree


def prior_groups(
    simulator: Simulator,
    names: list[str],
    priors: HyperMixture,
    size: int,
    random: np.random.Generator,
) -> dict[str, xr.Dataset]:
    sampler = simulator.sampler(lambda outputs: [outputs["values"][name] for name in names])
    draws = dict(zip(names, sampler.draw(priors, size, random), strict=True))
    outcomes = simulator.graph.outcomes
    groups = {
        "prior": {name: draws[name][None] for name in names if name not in outcomes},
        "prior_predictive": {name: draws[name][None] for name in names if name in outcomes},
    }
    return {
        group: labelled(arrays, ("chain", "draw")) for group, arrays in groups.items() if arrays
    }


def labelled(arrays: Mapping[str, np.ndarray], leading: tuple[str, ...]) -> xr.Dataset:
    """Name the axes after `leading` as ArviZ does: y_dim_0, y_dim_1 and so on."""
    variables = {}
    sizes: dict[str, int] = {}
    for name, array in arrays.items():
        dims = (*leading, *(f"{name}_dim_{axis}" for axis in range(array.ndim - len(leading))))
        # xarray cannot hold a variable that is named like a dimension.
        variables[f"{name}_" if name in leading else name] = dims, array
        sizes |= dict(zip(dims, array.shape, strict=True))
    return xr.Dataset(variables, {dim: np.arange(size) for dim, size in sizes.items()})
