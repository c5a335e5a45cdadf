"""Simulate each time course at more times than were measured."""

from dataclasses import replace

import numpy as np
import pandas as pd

from credo.petab.likelihood import Readout, Simulation
from credo.petab.solver import Experiment

_LATEST = 1e300  # stands for the infinite time of a steady state


def filled_in(
    simulation: Simulation, table: pd.DataFrame, points: int
) -> tuple[Simulation, pd.DataFrame, np.ndarray]:
    """Each new row takes its placeholders' values from the nearest measurement, its origin."""
    old = simulation.solver.experiments
    owners = np.repeat(np.arange(len(old)), [len(each.times) for each in old])[simulation.points]
    new = [_with_even_times(each, points) for each in old]
    offsets, made = np.cumsum([0, *(len(each.times) for each in new)]), []
    for (_, owner), own in table.groupby(["observable", owners], sort=False):
        times, finite = new[owner].times, own.time[np.isfinite(own.time)]
        is_between = (finite.nunique() > 1) & (times <= finite.max())
        for at in np.flatnonzero(np.isin(times, own.time) | is_between):
            origin = abs(own.time.clip(upper=_LATEST) - min(times[at], _LATEST)).idxmin()
            made.append((origin, offsets[owner] + at, times[at]))
    origins, places, times = map(np.array, zip(*made, strict=True))
    readouts = [_taken(readout, origins) for readout in simulation.readouts]
    solver = replace(simulation.solver, experiments=new)
    rows = table.iloc[origins, :2].reset_index(drop=True).assign(time=times)
    return Simulation(solver, readouts, places, simulation.constants), rows, origins


def _with_even_times(experiment: Experiment, points: int) -> Experiment:
    start, times = experiment.start, experiment.times
    even = np.linspace(start, times[np.isfinite(times)].max(initial=start), points)
    return replace(experiment, times=np.union1d(times, even))


def _taken(readout: Readout, origins: np.ndarray) -> Readout:
    rows = np.flatnonzero(np.isin(origins, readout.rows))
    own = readout.rows.searchsorted(origins[rows])
    mean, noise = (replace(each, slots=[slot[own] for slot in each.slots]) for each in readout[1:])
    return Readout(rows, mean, noise)
