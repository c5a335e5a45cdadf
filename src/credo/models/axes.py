"""Name the axes of sites, for results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from credo.errors import InputError
from credo.models.survey import Survey
from credo.text import choices

DRAWS = ("chain", "draw")


@dataclass(frozen=True, eq=False)
class Axes:
    """An axis takes its name from `dims`, or else from its plate, or else as in ArviZ: y_dim_0."""

    found: Survey
    dims: Mapping[str, Sequence[str]] = field(default_factory=dict)
    coords: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.dims, Mapping) or not isinstance(self.coords, Mapping):
            raise InputError("dims maps sites to their axes' names, and coords axes to labels.")
        shapes = self.found.shapes if self.dims or self.coords else {}
        for site in self.dims:
            if site not in shapes:
                raise InputError(f"dims names no site: {site!r}. {choices(site, shapes)}")
            names = self.names(site, 0)
            if not len(names) == len(set(names) - {*shapes, *DRAWS}) == len(shapes[site]):
                raise InputError(
                    f"Site {site!r} has shape {shapes[site]}, and dims gives it {list(names)}. "
                    "Each axis needs a name of its own, other than a site's, 'chain' and 'draw'."
                )
        lengths = {axis: len(np.atleast_1d(labels)) for axis, labels in self.coords.items()}
        used = []
        for site, shape in shapes.items():
            for axis, length in zip(self.names(site, len(shape)), shape, strict=True):
                used.append(axis)
                if lengths.setdefault(axis, length) != length:
                    raise InputError(
                        f"Axis {axis!r} of site {site!r} has length {length}, but dims and coords "
                        f"give it {lengths[axis]}."
                    )
        for axis in self.coords.keys() - set(used):
            raise InputError(
                f"coords names no axis: {axis!r}. {choices(axis, dict.fromkeys(used))}"
            )

    def names(self, site: str, count: int) -> tuple[str, ...]:
        if (given := self.dims.get(site)) is not None:
            return (given,) if isinstance(given, str) else tuple(given)
        plates = {at: stored_name(p) for at, p in self.found.plates.get(site, {}).items()}
        return tuple(plates.get(axis, f"{stored_name(site)}_dim_{axis}") for axis in range(count))

    def label(
        self,
        arrays: Mapping[str, Any],
        leading: tuple[str, ...] = DRAWS,
    ) -> xr.Dataset:
        """Name the axes after `leading`."""
        variables = {}
        sizes: dict[str, int] = {}
        for name, array in arrays.items():
            count = array.ndim - len(leading)
            names = self.names(name, count)[:count]
            variables[stored_name(name)] = (*leading, *names), array
            sizes |= dict(zip((*leading, *names), array.shape, strict=True))
        labels = {
            axis: np.atleast_1d(self.coords[axis]) if axis in self.coords else np.arange(size)
            for axis, size in sizes.items()
        }
        return xr.Dataset(variables, labels)

    def observed_data(self) -> dict[str, xr.Dataset]:
        """ArviZ's group, if there are any data. Masked outcomes are NaN."""
        observed = {name: value for name, value in self.found.observed.items() if value is not None}
        return {"observed_data": self.label(observed, ())} if observed else {}


def stored_name(site: str) -> str:
    """A DataTree cannot hold a variable that is named like a path or like an axis of draws."""
    return f"{site}_" if site in DRAWS else site.replace("/", ".")
