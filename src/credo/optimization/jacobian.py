"""The slopes of the natural elements by the coordinates, most of which move only their own."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from credo.density.surface import Surface
from credo.runtime.differences import Stencil
from credo.runtime.seeds import stream

_FEW, _NUMBERS_AT_ONCE = 64, 2**20


class _Team(NamedTuple):
    """Runs that share no element, and for each element the one of them that may move it."""

    runs: list[np.ndarray]
    owners: np.ndarray


def jacobian(surface: Surface, point: np.ndarray, steps: np.ndarray) -> sparse.csr_array:
    """A row for each element. Runs of coordinates that move different ones are probed together."""
    stencil = Stencil.around(point, steps, surface.lower, surface.upper)
    centre, moving = surface.vectors(point[None])[0], np.flatnonzero(surface.lower < surface.upper)
    found = sparse.csr_array((len(centre), len(point)))
    for runs, owners in _teams(surface, stencil, centre, moving):
        lengths = np.array(list(map(len, runs)))
        table = np.column_stack([np.resize(run, lengths.max()) for run in runs])
        turns = np.arange(len(table))
        for own in np.array_split(
            turns, min(1 + len(turns) * len(point) // _NUMBERS_AT_ONCE, len(turns))
        ):
            sources = table[own][:, owners]
            slopes = stencil.derivatives(centre, surface.vectors(stencil.rows(table[own])), sources)
            at = np.nonzero((slopes != 0) & (own[:, None] < lengths[owners]))
            found += sparse.csr_array((slopes[at], (at[1], sources[at])), found.shape)
    return found


def _teams(
    surface: Surface, stencil: Stencil, centre: np.ndarray, moving: np.ndarray
) -> list[_Team]:
    if len(moving) <= _FEW:
        return [_Team([moving], np.zeros(len(centre), int))] if moving.size else []
    teams: list[_Team] = []
    # Equal steps could cancel, as in elements that sum to zero.
    shares = stream(0, "probes").uniform(0.5, 1, len(stencil.centre))
    ends = stencil.centre + shares * (np.stack(stencil[1:]) - stencil.centre)
    for run in np.array_split(moving, int(np.sqrt(len(moving)))):
        rows = np.tile(stencil.centre, (2, 1))
        rows[:, run] = ends[:, run]
        is_moved = (surface.vectors(rows) != centre).any(0)
        team = next((each for each in teams if (each.owners[is_moved] < 0).all()), None)
        if team is None:
            teams.append(team := _Team([], np.full(len(centre), -1)))
        team.owners[is_moved] = len(team.runs)
        team.runs.append(run)
    return teams
