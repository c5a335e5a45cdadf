"""A `Problem` that also knows its measurements."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from credo.errors import InputError
from credo.petab.courses import filled_in
from credo.petab.likelihood import Likelihood, Simulation
from credo.petab.solver import LOOSE, TIGHT, SimulationError
from credo.problems.objective import Draft, Objective
from credo.problems.parameter import Parameter
from credo.problems.problem import Problem
from credo.runtime.checks import interval_level, whole_number
from credo.runtime.seeds import stream

_DRAWS, _NOISES_A_DRAW = 200, 20


class PetabProblem(Problem):
    """What `from_petab` returns.

    Attributes:
        measurements: A row for each, in the files' order: its `observable`, `condition`, `time`
            and `measurement`.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        parameters: list[Parameter],
        nominal: Mapping[str, float],
        measurements: pd.DataFrame,
        name: str,
    ) -> None:
        objective = Objective(likelihood, grad=True, hess=likelihood.information)
        super().__init__(objective, parameters, name=name)
        self.measurements, self._likelihood, self._nominal = measurements, likelihood, nominal
        solved = tuple(self._plain_noises())
        rough = likelihood.at(LOOSE, solved)
        self.draft = Draft(
            Objective(rough, grad=True, hess=rough.information),
            [at for at, *_ in solved],
            likelihood.at(TIGHT, solved).finish,
        )

    @property
    def nominal(self) -> dict[str, Any]:
        return super().nominal | dict(self._nominal)

    def _with(self, parameters: list[Parameter], joint: Any) -> Problem:
        return PetabProblem(
            self._likelihood, parameters, self._nominal, self.measurements, self.name
        )

    def log_likelihood(self, values: Any) -> Any:
        rows, is_one = self._rows(values)
        found = -np.array([self._attempt(self._likelihood.value, row) for row in rows])
        return found.item() if is_one else found

    def simulate(self, values: Any = None, *, points: int | None = None) -> pd.DataFrame:
        """The `measurements`, each with its `simulation` and the scale of its `noise`.

        Args:
            values: The result of `optimize`, or named values; `nominal` by default.
            points: Give each time course at so many even times, in place of the measured ones.
        """
        rows, is_one = self._rows(
            self.nominal if values is None else getattr(values, "best", values)
        )
        if not is_one:
            raise InputError("simulate takes one value of each parameter. For draws, use predict.")
        simulation, table, _ = self._at(points)
        means, noises = self._attempt(simulation, rows[0])[0]
        return table.assign(simulation=means, noise=noises)

    def predict(
        self, trace: xr.DataTree, *, level: float = 0.95, points: int | None = None
    ) -> pd.DataFrame:
        """As `simulate`, over up to 200 draws from `sample`.

        The `simulation` is their median, within `lower` to `upper` at this `level`. A new
        measurement would lie within `predictive_lower` to `predictive_upper`.
        """
        if not isinstance(trace, xr.DataTree) or "posterior" not in trace.children:
            raise InputError(f"predict takes the result of sample, not {type(trace).__name__}.")
        level = interval_level(level)
        rows = self._rows(
            {str(n): a.values.ravel() for n, a in trace["posterior"].data_vars.items()}
        )[0]
        simulation, table, origins = self._at(points)
        chosen = rows[np.unique(np.linspace(0, len(rows) - 1, _DRAWS).astype(int))]
        means, noises = np.stack([self._attempt(simulation, row)[0] for row in chosen], 1)
        repeated = (each.repeat(_NOISES_A_DRAW, 0) for each in (means, noises))
        with np.errstate(all="ignore"):
            noisy = self._likelihood.noisy(*repeated, origins, stream(0, "predict"))  # type: ignore[call-arg]
        ends = [(1 - level) / 2, (1 + level) / 2]
        names = "simulation", "lower", "upper", "predictive_lower", "predictive_upper"
        figures = [*np.quantile(means, [0.5, *ends], axis=0), *np.quantile(noisy, ends, axis=0)]
        return table.assign(**dict(zip(names, figures, strict=True)))

    def _attempt(self, function: Any, vector: np.ndarray) -> Any:
        try:
            with np.errstate(all="ignore"):
                return function(vector)
        except SimulationError as error:
            raise InputError(f"At these values, {error}.") from error

    def _at(self, points: int | None) -> tuple[Simulation, pd.DataFrame, np.ndarray]:
        simulation, table = self._likelihood.simulation, self.measurements
        if points is None:
            return simulation, table, np.arange(len(table))
        return filled_in(simulation, table, whole_number(points, "points", 2, 10_000))

    def _plain_noises(self) -> Any:
        """Noise parameters with flat priors and no other use, which have closed-form optima."""
        simulation, box = self._likelihood.simulation, self.layout.box
        owners, others = np.full(len(simulation.points), -1), set(simulation.solver.free)
        for rows, mean, noise in simulation.readouts:
            is_multiple = (
                not noise.parts and len(noise.slots) == 1 and isinstance(noise.slopes[0], float)
            )
            if is_multiple and noise.tree in ((0,), ("Mul", noise.slopes[0], (0,))):
                owners[rows] = noise.slots[0]
            others.update(*mean.slots, *(noise.slots if owners[rows[0]] < 0 else ()))
        for at in sorted(set(owners) & set(box.free) - others):
            rows, prior = np.flatnonzero(owners == at), self.parameters[at].prior
            is_flat = prior is None or type(prior).__name__ == "Uniform"
            if is_flat and box.lower[at] > 0 and not np.ptp(self._likelihood.is_laplace[rows] * 1):
                yield at, box.lower[at], box.upper[at], rows
