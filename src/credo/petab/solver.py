"""Run a compiled model through each experiment. It is light to import, and to send to a worker."""

import functools
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from credo.petab.cache import packed, unpacked


class Tolerance(NamedTuple):
    """`slopes` is both tolerances of the sensitivities, which need less than the states do."""

    relative: float
    absolute: float
    slopes: float
    most_steps: int


TIGHT, LOOSE = Tolerance(1e-10, 1e-14, 1e-6, 50_000), Tolerance(1e-5, 1e-8, 1e-2, 2000)
_FALLBACK = Tolerance(1e-8, 1e-11, 1e-4, 50_000)


class SimulationError(ArithmeticError):
    pass


@dataclass(frozen=True, eq=False)
class Experiment:
    """`constants` are the model's, and `before` those of any pre-equilibration.

    `felt` are the places, among the model's free parameters, of those that can affect it.
    """

    name: str
    constants: np.ndarray
    before: np.ndarray
    start: float
    times: np.ndarray
    felt: list[int]


@dataclass(frozen=True, eq=False)
class Solver:
    """Gives the model's observables, for a problem's vector.

    Attributes:
        free: For each of the model's free parameters, its place in a problem's vector.
        fixed: Places among the model's constants, and the places in the vector that set them.
        parts: The count of the model's observables.
    """

    folder: str
    module: str
    experiments: list[Experiment]
    free: np.ndarray
    fixed: np.ndarray
    parts: int
    _local: threading.local = field(default_factory=threading.local, init=False)

    def __call__(
        self, vector: np.ndarray, tolerance: Tolerance, with_slopes: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The parts at each experiment's times in turn, and their slopes by the free parameters."""
        count = sum(len(each.times) for each in self.experiments)
        values = np.empty((count, self.parts))
        slopes, row = np.zeros((count, len(self.free) * with_slopes, self.parts)), 0
        if not hasattr(self._local, "engine"):  # AMICI's objects are not for two threads at once
            self._local.engine = _Engine(self)
        for at, each in enumerate(self.experiments):
            felt, rows = each.felt if with_slopes else [], slice(row, row := row + len(each.times))
            values[rows], slopes[rows, felt] = self._local.engine.run(
                at, vector, tolerance, bool(felt)
            )
        return values, slopes

    def __reduce__(self) -> tuple[Any, ...]:
        fields = self.experiments, self.free, self.fixed, self.parts
        return _received, (self.module, packed(Path(self.folder), self.module), *fields)


def _received(module: str, files: dict[str, bytes], *fields: Any) -> Solver:
    return Solver(str(unpacked(module, files)), module, *fields)


@functools.cache
def load(folder: str, module: str) -> Any:
    import amici

    return amici.import_model_module(module, folder)


class _Engine:
    def __init__(self, own: Solver) -> None:
        from amici._installation.amici import run_simulation
        from amici.sim import sundials

        self._own, self._amici, self._run = own, sundials, run_simulation
        self._model = load(own.folder, own.module).get_model()
        self._model.set_steady_state_computation_mode(
            sundials.SteadyStateComputationMode.integrationOnly
        )
        self._model.set_steady_state_sensitivity_mode(
            sundials.SteadyStateSensitivityMode.integrationOnly
        )
        self._data = [self._prepared(each) for each in own.experiments]
        self._solver = functools.cache(self._new_solver)

    def _prepared(self, each: Experiment) -> Any:
        data = self._amici.ExpData(self._model)
        data.set_timepoints(each.times)
        data.t_start, data.t_start_preeq, data.plist = each.start, 0, each.felt
        return data

    def _new_solver(self, tolerance: Tolerance, with_slopes: bool) -> Any:
        solver, amici = self._model.create_solver(), self._amici
        solver.set_relative_tolerance(tolerance.relative)
        solver.set_absolute_tolerance(tolerance.absolute)
        solver.set_relative_tolerance_fsa(tolerance.slopes)
        solver.set_absolute_tolerance_fsa(tolerance.slopes)
        solver.set_internal_sensitivity_method(amici.InternalSensitivityMethod.staggered)
        solver.set_steady_state_tolerance_factor(1 if tolerance == LOOSE else 100)
        solver.set_max_steps(tolerance.most_steps)
        solver.set_sensitivity_method(amici.SensitivityMethod.forward)
        solver.set_sensitivity_order(amici.SensitivityOrder(int(with_slopes)))
        solver.set_return_data_reporting_mode(amici.RDataReporting.observables_likelihood)
        return solver

    def run(self, at: int, vector: np.ndarray, tolerance: Tolerance, with_slopes: bool) -> Any:
        own, data, each = self._own, self._data[at], self._own.experiments[at]
        for name, given in (("", each.constants), ("_pre_equilibration", each.before)):
            if len(constants := given.copy()):
                constants[own.fixed[0]] = vector[own.fixed[1]]
                setattr(data, f"fixed_parameters{name}", constants.tolist())
        data.free_parameters = vector[own.free].tolist()
        for attempt in (tolerance, _FALLBACK)[: 1 + (tolerance == TIGHT)]:
            # The plain binding logs nothing.
            result = self._run(self._solver(attempt, with_slopes).get(), data, self._model.get())
            if result.status == self._amici.AMICI_SUCCESS:
                values = np.array(result.y).reshape(-1, own.parts)
                if not with_slopes:
                    return values, 0
                return values, np.array(result.sy).reshape(len(values), -1, own.parts)
        status = self._amici.simulation_status_to_str(result.status)
        raise SimulationError(f"the integration of {each.name} failed ({status})")
