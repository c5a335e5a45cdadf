"""The points that a search sets out from."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from credo.density.placing import EDGE
from credo.density.surface import Surface
from credo.errors import InputError
from credo.results.optimum import Optimum
from credo.runtime.checks import real_array
from credo.runtime.seeds import stream
from credo.text import listing

_JUST_INSIDE = 15.0


def drawn(surface: Surface, count: int, seed: int, batch: int) -> np.ndarray:
    """A Latin hypercube: each coordinate has one start in each of `count` equally likely parts."""
    random = stream(seed, "starts", batch)
    parts = random.permuted(np.tile(np.arange(count)[:, None], len(surface.widths)), axis=0)
    return surface.spread(np.clip((parts + random.random(parts.shape)) / count, 1e-9, 1 - 1e-9))


def given(surface: Surface, starts: Any, seed: int) -> np.ndarray:
    """The user's starts as points. Whatever they leave out is drawn."""
    vectors = _vectors(surface, starts)
    if not len(vectors):
        raise InputError("starts is empty. Give a number of starts, or at least one point.")
    if (is_missing := np.isnan(vectors)).any():
        vectors = np.where(
            is_missing, surface.vectors(drawn(surface, len(vectors), seed, 0)), vectors
        )
    points = located(surface, vectors, "Start")
    return np.where(abs(points) == EDGE, surface.centre + np.sign(points) * _JUST_INSIDE, points)


def located(surface: Surface, vectors: np.ndarray, what: str) -> np.ndarray:
    points = surface.points(vectors)
    for row in np.flatnonzero(np.isnan(points).any(1)):
        names = dict.fromkeys(surface.owners[at] for at in np.flatnonzero(np.isnan(points[row])))
        which = f"{what} {row}" if len(points) > 1 else what
        raise InputError(f"{which} is outside the bounds of {listing(map(repr, names))}.")
    return np.nan_to_num(points, posinf=EDGE, neginf=-EDGE)


def _vectors(surface: Surface, starts: Any) -> np.ndarray:
    naming = surface.naming
    if isinstance(starts, Optimum):
        return naming.rows(starts.best)
    if isinstance(starts, pd.DataFrame):
        return naming.rows({name: starts[name].to_numpy() for name in starts.columns})
    if isinstance(starts, Mapping | pd.Series):
        return naming.rows(dict(starts))
    is_list = isinstance(starts, Sequence) and not isinstance(starts, str)
    if is_list and all(isinstance(each, Mapping | Optimum) for each in starts):
        return np.vstack(
            [np.empty((0, len(naming.labels))), *(_vectors(surface, s) for s in starts)]
        )
    rows = np.atleast_2d(real_array(starts, "starts"))
    if rows.ndim > 2 or rows.shape[1] != len(naming.labels):
        raise InputError(
            "starts must be a whole number, named values, or an array with a column for each of "
            f"{listing(naming.labels)}; not an array of shape {np.shape(starts)}."
        )
    return rows
