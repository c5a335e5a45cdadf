"""Write and read the groups of a netCDF file, without a second copy of any large variable."""

from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np
import xarray as xr

_NUMBERS_A_SLAB = 2**20


def write_groups(path: Path, groups: Mapping[str, xr.Dataset], attrs: Mapping[str, Any]) -> None:
    """Large variables go slab by slab, as some are computed only when they are read."""
    small, large = {"/": xr.Dataset()}, []
    for place, dataset in groups.items():
        names = [
            name
            for name, each in dataset.data_vars.items()
            if each.size > _NUMBERS_A_SLAB and each.dtype.kind in "biuf"
        ]
        large += [(place, str(name), dataset[name].variable) for name in names]
        small[place] = dataset.drop_vars(names).drop_encoding().drop_attrs()
        small[place].attrs = {str(name): _legible(value) for name, value in dataset.attrs.items()}
    small["/"].attrs.update(attrs)
    xr.DataTree.from_dict(small).to_netcdf(path, engine="h5netcdf")
    with h5netcdf.File(path, "a") as file:
        for place, name, variable in large:
            _write_in_slabs(file if place == "/" else file[place], name, variable)


def _write_in_slabs(group: Any, name: str, variable: xr.Variable) -> None:
    for axis, length in variable.sizes.items():
        if axis not in group.dimensions:
            group.dimensions[axis] = length
    is_truth, shape = variable.dtype == bool, variable.shape
    stored = group.create_variable(name, variable.dims, np.int8 if is_truth else variable.dtype)
    if is_truth:
        stored.attrs["dtype"] = "bool"  # xarray's convention
    axis = next(at for at in range(len(shape)) if prod(shape[at + 1 :]) <= _NUMBERS_A_SLAB)
    step = _NUMBERS_A_SLAB // prod(shape[axis + 1 :])
    for outer in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], step):
            slab = (*outer, slice(start, min(start + step, shape[axis])))
            stored[slab] = np.asarray(variable[slab].values, stored.dtype)


def _legible(value: Any) -> Any:
    """For other programs. Credo reads the exact values from its manifest."""
    if isinstance(value, float) or (type(value) is int and abs(value) < 2**63):
        return value
    text = "\n".join(map(str, value)) if isinstance(value, list) else str(value)
    return text.replace("\0", "")


def read_attrs(path: Path) -> dict[str, Any]:
    with h5netcdf.File(path, "r") as file:
        return dict(file.attrs)


def read_groups(path: Path) -> dict[str, xr.Dataset]:
    groups = xr.open_groups(path, engine="h5netcdf")
    try:
        return {place: dataset.load() for place, dataset in groups.items()}
    finally:
        for dataset in groups.values():
            dataset.close()
