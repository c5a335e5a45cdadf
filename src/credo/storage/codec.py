"""Turn results into JSON, arrays and trees, and back. Only the types named here are ever built."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NoReturn

import jax
import numpy as np
import pandas as pd
import xarray as xr

from credo.errors import InputError
from credo.judgements import kinds
from credo.judgements.targets import NAMED, label
from credo.models.hypers import HyperMixture
from credo.results.elicitation import Elicitation
from credo.results.identifiability import Identifiability
from credo.results.optimum import Optimum
from credo.results.panel import Panel
from credo.results.prior_check import PriorCheck
from credo.results.profiles import Profiles
from credo.results.ranking import Ranking
from credo.results.suggestions import Suggestions
from credo.results.trace import Trace
from credo.simulation.code.declarations import Declaration
from credo.simulation.prior import Prior
from credo.simulation.saved_prior import Portrait, SavedPrior

RESULTS = (Elicitation, Panel, Ranking, Suggestions, PriorCheck, Optimum, Profiles)
# Their names and fields are part of the stored format.
_RECORDS: dict[str, Any] = {
    each.__name__: each
    for each in (*RESULTS, *kinds.KINDS, Identifiability, HyperMixture, Declaration, Portrait)
}
_ARRAYS, _MOST_INLINE = "credo_arrays", 16


class Absent:
    """Stands for a function or other object of the user's, of which only the name is saved."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self) -> NoReturn:
        raise InputError(
            f"{self.__name__} was part of your program, and a saved file holds no code. Use the "
            "original judgement."
        )

    def __repr__(self) -> str:
        return self.__name__


class Encoder:
    """Call it on a value for its JSON.

    Attributes:
        groups: The datasets to write, by path. Loose arrays are joined end to end, by type.
    """

    def __init__(self) -> None:
        self._groups: dict[str, xr.Dataset] = {}
        self._arrays: dict[str, list[np.ndarray]] = {}
        self._trees = 0

    @property
    def groups(self) -> dict[str, xr.Dataset]:
        joined = {
            kind: (f"{kind}_at", np.concatenate(parts)) for kind, parts in self._arrays.items()
        }
        return self._groups | ({f"/{_ARRAYS}": xr.Dataset(joined)} if joined else {})

    def __call__(self, value: Any) -> Any:
        match value:
            case np.generic() if value.dtype.kind in "biufU":
                return value.item()
            case None | bool() | int() | float() | str():
                return value
            case list():
                return list(map(self, value))
            case tuple():
                return {"tuple": list(map(self, value))}
            case np.ma.MaskedArray():
                return {"masked": [self(value.data), self(np.ma.getmaskarray(value))]}
            case np.ndarray() | jax.Array():
                return self._array(np.asarray(value))
            case xr.DataTree():
                self._trees += 1
                return self.tree(value, f"/tree_{self._trees}")
            case Mapping():
                return {"mapping": [self(list(value)), self(list(value.values()))]}
            case pd.DataFrame() | pd.Series() | pd.Index():
                return self._table(value)
            case Prior():
                return {"prior": self(Portrait.of(value))}
            case Ranking():
                makers = {family: value[family] for family in value.table.index}
                return self._record(dataclasses.replace(value, _makers=makers))  # type: ignore[arg-type]
            case _ if _RECORDS.get(type(value).__name__) is type(value):
                return self._record(value)
        if any(value is function for function in NAMED.values()):
            return {"named": value.__name__}
        return {"absent": label(value) if callable(value) else repr(value)}

    def tree(self, tree: xr.DataTree, root: str) -> Any:
        """NetCDF does not keep the types of attributes, or the order of groups and variables."""
        nodes = []
        for path, node in tree.subtree_with_keys:
            dataset = node.to_dataset(inherit=node is tree)
            place = (root if path == "." else f"{root}/{path}") or "/"
            own = [[name, self(each.attrs)] for name, each in dataset.variables.items()]
            nodes.append([path, place, self(dataset.attrs), own])
            self._groups[place] = dataset
        return {"tree": [isinstance(tree, Trace), nodes]}

    def _record(self, value: Any) -> Any:
        fields = {f.name: self(getattr(value, f.name)) for f in dataclasses.fields(value)}
        return {"record": [type(value).__name__, fields]}

    def _array(self, array: np.ndarray) -> Any:
        if array.dtype.kind in "mM":
            return {"times": [array.dtype.str, self(array.view(np.int64))]}
        if array.dtype.kind not in "biuf" or array.size <= _MOST_INLINE:
            return {"items": [array.dtype.str, array.shape, self(array.ravel().tolist())]}
        parts = self._arrays.setdefault(array.dtype.name, [])
        parts.append(array.ravel())
        return {"array": [array.dtype.name, array.shape, sum(map(len, parts[:-1]))]}

    def _table(self, table: Any) -> Any:
        if isinstance(table, pd.RangeIndex):
            return {"range": [table.start, table.stop, table.step, table.name]}
        if isinstance(table, pd.MultiIndex):
            return {"levels": [self(table.get_level_values(at)) for at in range(table.nlevels)]}
        if isinstance(table, pd.Index):
            return {"index": [self(table.to_numpy()), str(table.dtype), self(table.name)]}
        if isinstance(table, pd.Series):
            return {"series": [self(pd.Index(table)), self(table.index)]}
        axes = [self(table.index), self(table.columns)]
        if set(table.dtypes) == {np.dtype(float)}:
            return {"matrix": [self(table.to_numpy()), *axes]}
        return {"table": [[self(pd.Index(column)) for _, column in table.items()], *axes]}


class Decoder:
    def __init__(self, groups: Mapping[str, xr.Dataset]) -> None:
        self._groups = groups

    def __call__(self, coded: Any) -> Any:
        if isinstance(coded, list):
            return list(map(self, coded))
        if not isinstance(coded, dict):
            return coded
        ((tag, body),) = coded.items()
        if tag == "record":
            return _record(body[0], {name: self(value) for name, value in body[1].items()})
        match tag, self(body):
            case "tuple", items:
                return tuple(items)
            case "mapping", (keys, values):
                return dict(zip(keys, values, strict=True))
            case "items", (dtype, shape, items):
                return (
                    np.fromiter(items, object) if dtype == "|O" else np.array(items, dtype)
                ).reshape(shape)
            case "array", (dtype, shape, start):
                joined = self._groups[f"/{_ARRAYS}"][dtype].values
                return joined[start : start + np.prod(shape)].reshape(shape)
            case "times", (dtype, ticks):
                return ticks.astype(dtype)
            case "masked", (data, mask):
                return np.ma.array(data, mask=mask)
            case "range", (start, stop, step, name):
                return pd.RangeIndex(start, stop, step, name=name)
            case "levels", levels:
                return pd.MultiIndex.from_arrays(levels)
            case "index", (values, dtype, name):
                return pd.Index(values, dtype, name=name, tupleize_cols=False)
            case "series", (values, index):
                return pd.Series(values, index, dtype=values.dtype)
            case "matrix", (values, index, columns):
                return pd.DataFrame(values, index, columns)
            case "table", (values, index, columns):
                series = {at: pd.Series(v, dtype=v.dtype) for at, v in enumerate(values)}
                table = pd.DataFrame(series, range(len(index)))
                return table.set_axis(index).set_axis(columns, axis=1)
            case "tree", (is_trace, nodes):
                tree = xr.DataTree.from_dict({path: self._node(*node) for path, *node in nodes})
                return Trace(tree.to_dataset(), dict(tree.children)) if is_trace else tree
            case "prior", portrait:
                return SavedPrior(portrait)
            case "named", name:
                return NAMED[name]
            case "absent", name:
                return Absent(name)
        raise ValueError(f"it holds a {tag!r}, which is unknown")

    def _node(self, place: str, attrs: dict[str, Any], own: list[Any]) -> xr.Dataset:
        stored = self._groups[place]
        variables = {
            name: xr.Variable(stored[name].dims, stored[name].values, a) for name, a in own
        }
        coords = {name: variables.pop(name) for name, _ in own if name in stored.coords}
        return xr.Dataset(variables, coords, attrs)


def _record(name: str, fields: dict[str, Any]) -> Any:
    if name == "Ranking":
        priors = fields["_makers"]
        fields["_makers"] = {family: functools.partial(priors.get, family) for family in priors}
    return _RECORDS[name](**fields)
