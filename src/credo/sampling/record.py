"""Put draws into ArviZ's groups."""

import functools
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from credo.density.density import Density
from credo.density.points import Path, Points
from credo.models.axes import Axes, stored_name
from credo.models.summary import observed_sites
from credo.results.trace import Trace
from credo.runtime.lazy import lazy_array
from credo.sampling.job import Drawn, is_small, stored_values

_LIBRARY = {"inference_library": "credo", "inference_library_version": version("credo")}


def record(
    density: Density, drawn: Drawn, axes: Axes, seed: int, log_likelihood: bool, log_prior: bool
) -> Trace:
    found, points = density.found, drawn.points
    points.compute(stored_values(density))
    stats = dict(drawn.stats)
    if density.is_averaged:
        stats["prior_component"] = points.compute([("component",)])[0]
    groups = {
        "posterior": axes.label(_arrays(density, points, "values", density.reported)),
        "sample_stats": axes.label(stats),
        **axes.observed_data(),
    }
    if log_likelihood:
        groups["log_likelihood"] = _log_likelihood(density, points, axes)
    if log_prior:
        groups["log_prior"] = axes.label(_arrays(density, points, "terms", density.prior_terms))
    for group in groups.values():
        group.attrs.update(_LIBRARY)
    attrs = {
        "model": density.name,
        "observed": observed_sites(found),
        "method": drawn.method,
        "seed": seed,
        "verdict": drawn.verdict,
        "doubts": drawn.doubts,
        "adjustments": drawn.adjustments,
    }
    children = {name: xr.DataTree(group) for name, group in groups.items()}
    return Trace(xr.Dataset(attrs=attrs | drawn.attrs), children)


def _arrays(density: Density, points: Points, group: str, names: Iterable[str]) -> dict[str, Any]:
    paths = [(group, name) for name in names]
    small = [path for path in paths if is_small(density, points.outputs.shape(path).shape)]
    stored = dict(zip(small, points.compute(small), strict=True))
    return {path[1]: stored[path] if path in stored else _lazy(points, path) for path in paths}


def _lazy(points: Points, path: Path) -> Any:
    one = points.outputs.shape(path)
    shape = points.chains, points.draws, *one.shape
    return lazy_array(functools.partial(points.rows, path), shape, one.dtype)


def _log_likelihood(density: Density, points: Points, axes: Axes) -> xr.Dataset:
    """Masked outcomes are left out, as if their rows had been deleted."""
    found = density.found
    group = axes.label(_arrays(density, points, "terms", found.observed or found.factors))
    for name, value in found.observed.items():
        if np.ma.is_masked(value):
            terms = group[stored_name(name)]
            hidden = value.mask.reshape(*terms.shape[2:], -1).any(-1)
            axis = f"{stored_name(name)}_observed"
            places = [xr.Variable(axis, index) for index in np.nonzero(~hidden)]
            kept = terms.variable[:, :, *places] if hidden.ndim else terms.variable
            group = group.assign({terms.name: kept}).assign_coords({axis: np.flatnonzero(~hidden)})
    used = {axis for array in group.data_vars.values() for axis in array.dims}
    return group.drop_vars([axis for axis in group.coords if axis not in used])
