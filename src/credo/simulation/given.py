"""Read the draws that posterior predictions start from."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from credo.errors import InputError
from credo.models.axes import DRAWS, Axes, stored_name
from credo.models.survey import Survey
from credo.runtime.checks import real_array
from credo.text import choices, listing


@dataclass(frozen=True, eq=False)
class Given:
    """Values of sites, with a row for each draw.

    Attributes:
        labels: Of the chains and of the draws.
        origin: Each draw's component of an averaged prior.
        outcomes: The sites that were observed when the draws were made.
        is_typed_in: Whether the values are the user's own, and so may be impossible.
    """

    values: dict[str, np.ndarray]
    labels: tuple[np.ndarray, np.ndarray]
    origin: np.ndarray | None
    outcomes: set[str]
    redrawn: Collection[str]
    is_typed_in: bool
    axes: Axes

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.labels[0]), len(self.labels[1])


def read_draws(
    found: Survey, draws: Any, size: int, redraw: Collection[str], keep: Collection[str]
) -> Given:
    """One point is repeated `size` times."""
    for name in set(redraw) - found.sites.keys():
        raise InputError(
            f"redraw names no sample site: {name!r}. {choices(name, found.unobserved)}"
        )
    groups = dict(draws.children) if isinstance(draws, xr.DataTree) else {}
    if groups and "posterior" not in groups:
        raise InputError(f"The draws have no posterior group, only {listing(groups)}.")
    posterior = _posterior(found, groups.get("posterior", draws))
    if "sample" in posterior.dims:  # as from arviz.extract
        posterior = posterior.drop_vars(["sample", *DRAWS], errors="ignore").rename(sample="draw")
    is_point = not set(DRAWS) & set(posterior.dims)
    sizes = {"chain": 1, "draw": size if is_point else 1}
    posterior = posterior.drop_vars(
        [axis for axis in DRAWS if axis not in posterior.dims], errors="ignore"
    )
    posterior = posterior.expand_dims({a: n for a, n in sizes.items() if a not in posterior.dims})
    if not posterior.sizes["chain"] * posterior.sizes["draw"]:
        raise InputError("There are no draws to predict from.")
    values = {}
    for name, site in found.sites.items():
        if site.is_observed or name in redraw or stored_name(name) not in posterior:
            continue
        array = posterior[stored_name(name)].transpose(*DRAWS, ...).values
        rows = real_array(array.reshape(-1, *array.shape[2:]), f"The draws of {name!r}")
        _check_shape(found, name, rows.shape[1:])
        if site.is_discrete and (rows != rows.round()).any():
            raise InputError(f"Site {name!r} is discrete, so its values must be whole numbers.")
        values[name] = rows.astype(int) if site.is_discrete else rows
    origin = groups.get("sample_stats", xr.DataTree()).get("prior_component")
    is_matched = origin is not None and origin.shape == (
        posterior.sizes["chain"],
        posterior.sizes["draw"],
    )
    observed = groups.get("observed_data", xr.DataTree()).to_dataset()
    for name in keep:
        data = found.observed.get(name)
        if data is None and name in found.sites and stored_name(name) in observed:
            data = np.ma.masked_invalid(observed[stored_name(name)].values)
        if data is None:
            raise InputError(
                f"keep takes observed sites, not {name!r}. {choices(name, found.observed)}"
            )
        _check_shape(found, name, data.shape)
        data = np.ma.filled(data, 0).astype(int if found.sites[name].is_discrete else float)
        values[name] = np.broadcast_to(
            data, (posterior.sizes["chain"] * posterior.sizes["draw"], *data.shape)
        )
    return Given(
        values,
        (posterior["chain"].values, posterior["draw"].values),
        np.ravel(origin) if is_matched else None,  # type: ignore[arg-type]
        {name for name in found.sites if stored_name(name) in observed},
        redraw,
        not isinstance(draws, xr.DataTree | xr.Dataset),
        _axes(found, posterior, observed),
    )


def _posterior(found: Survey, draws: Any) -> xr.Dataset:
    if isinstance(draws, xr.DataTree | xr.Dataset):
        return draws.to_dataset() if isinstance(draws, xr.DataTree) else draws
    if not isinstance(draws, Mapping):
        raise InputError(
            "draws must be the result of sample, or a mapping from sites to values, not "
            f"{type(draws).__name__}. Set the number of prior predictions with size=."
        )
    variables = {}
    for name, value in draws.items():
        if name not in found.shapes:
            raise InputError(f"The model has no site {name!r}. {choices(name, found.unobserved)}")
        if name in found.unobserved:
            array, count = real_array(value, f"The value of {name!r}"), len(found.shapes[name])
            leading = DRAWS[max(2 - (array.ndim - count), 0) :]
            own = Axes(found).names(name, array.ndim - len(leading))
            variables[stored_name(name)] = (*leading, *own), array
    if len({array.shape[: len(set(dims) & set(DRAWS))] for dims, array in variables.values()}) > 1:
        shapes = {name: array.shape for name, (_, array) in variables.items()}
        raise InputError(
            f"The values have shapes {shapes}, and the sites have {found.unobserved}. Give one "
            "point, or the same number of draws of each site."
        )
    return xr.Dataset(variables)


def _check_shape(found: Survey, name: str, shape: tuple[int, ...]) -> None:
    site = found.sites[name]
    # A scan that runs on past the given steps simulates the rest, which is a forecast.
    is_forecast = (
        site.is_scanned and shape[1:] == site.shape[1:] and () < shape[:1] < site.shape[:1]
    )
    if shape != site.shape and not is_forecast:
        raise InputError(
            f"The draws of {name!r} have shape {shape}, but with this data the site has shape "
            f"{site.shape}. To draw it afresh, as for new groups, pass redraw={name!r}."
        )


def _axes(found: Survey, posterior: xr.Dataset, observed: xr.Dataset) -> Axes:
    """Keep the names and labels of the draws' axes, unless the data have changed in shape."""
    dims: dict[str, list[str]] = {}
    coords: dict[str, np.ndarray] = {}
    for group in (posterior, observed):
        for name, shape in found.shapes.items():
            if stored_name(name) in group:
                dims[name] = [
                    str(axis) for axis in group[stored_name(name)].dims if axis not in DRAWS
                ]
                coords |= {axis: group[axis].values for axis in dims[name] if axis in group.coords}
                if tuple(group.sizes[axis] for axis in dims[name]) != shape:
                    return Axes(found)
    return Axes(found, dims, coords)
