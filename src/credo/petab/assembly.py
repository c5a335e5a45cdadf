"""From a valid problem to its likelihood, with the model compiled."""

import copy
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import sympy
from amici.importers.petab import PetabImporter
from amici.sim.sundials.petab import ExperimentManager
from petab import v2
from petab.v2.math import petab_math_str

from credo.errors import InputError
from credo.petab.building import built, module_name
from credo.petab.files import Files
from credo.petab.formulas import Splitter
from credo.petab.library import overheard
from credo.petab.likelihood import Likelihood, Simulation
from credo.petab.solver import Experiment, Solver, load

_UNNAMED = "credo_no_experiment"


def likelihood_of(
    files: Files, problem: v2.Problem, labels: list[str], report: Callable[[], None]
) -> Likelihood:
    """`labels` names the condition of each measurement."""
    splitter = Splitter(problem, {row["observableId"]: row for row in files.rows("observable")})
    sources, measured = files.rows("measurement"), problem.measurements
    readouts = [r for each in problem.observables if (r := splitter.readout(each, sources))]
    keys = [(m.experiment_id or _UNNAMED, m.time) for m in measured]
    points = sorted(set(keys))
    inner = _inner_problem(problem, list(splitter.parts) or [sympy.Float(0)], points)
    starts = {
        e.id: max([p.time for p in e.sorted_periods if p.time > -np.inf][:1] or [0])
        for e in inner.experiments
    }
    for row, (name, time) in zip(sources, keys, strict=True):
        if time < starts[name]:
            raise row.error(
                f"the time {time:g} is before the experiment starts, at {starts[name]:g}."
            )
    names = {name: label for (name, _), label in zip(keys, labels, strict=True)}
    with overheard():
        solver = _solver(files, inner, names, report)
    places = {key: at for at, key in enumerate(points)}
    simulation = Simulation(
        solver,
        readouts,
        np.array([places[key] for key in keys]),
        np.array(list(splitter.constants)),
    )
    noises = {each.id: str(each.noise_distribution) for each in problem.observables}
    kinds = np.array([noises[m.observable_id].lower() for m in measured])
    is_log, is_laplace = (np.strings.find(kinds, word) >= 0 for word in ("log", "laplace"))
    return Likelihood(simulation, np.array([m.measurement for m in measured]), is_log, is_laplace)


def _inner_problem(
    problem: v2.Problem, parts: list[Any], points: list[tuple[str, float]]
) -> v2.Problem:
    """The same experiments, which observe the parts at each point. Names would go into C++."""
    inner = copy.copy(problem)
    inner.models = copy.deepcopy(problem.models)
    for element in [inner.model.sbml_model, *inner.model.sbml_model.getListOfAllElements()]:
        if element.isSetName():
            element.unsetName()
    observables = [
        v2.Observable(id=f"credo_part_{at}", formula=part, noise_formula=1)
        for at, part in enumerate(parts)
    ]
    measurements = [
        v2.Measurement(
            observable_id=observables[0].id, experiment_id=name, time=time, measurement=0
        )
        for name, time in points
    ]
    known = {each.id: each for each in problem.experiments if each.periods}
    plain = [v2.ExperimentPeriod(time=0, condition_ids=[])]
    experiments = [
        known.get(name) or v2.Experiment(id=name, periods=plain) for name in dict(points)
    ]
    inner.observable_tables = [v2.ObservableTable(observables)]
    inner.measurement_tables = [v2.MeasurementTable(measurements)]
    inner.experiment_tables = [v2.ExperimentTable(experiments)]
    parameters = [p.model_copy(update={"nominal_value": 1.0}) for p in problem.parameters]
    inner.parameter_tables = [v2.ParameterTable(parameters)]
    return inner


def _solver(
    files: Files, inner: v2.Problem, names: dict[str, str], report: Callable[[], None]
) -> Solver:
    content = [
        inner.model.to_sbml_str(),
        [petab_math_str(each.formula) for each in inner.observables],
        [
            (c.id, [(x.target_id, petab_math_str(x.target_value)) for x in c.changes])
            for c in inner.conditions
        ],
        [(e.id, [(p.time, p.condition_ids) for p in e.periods]) for e in inner.experiments],
        [(each.petab_id, each.model_id) for each in inner.mappings],
        sorted(inner.x_free_ids),
    ]
    module = module_name(repr(content))

    def importer_in(folder: Path | None) -> PetabImporter:
        try:
            return PetabImporter(
                inner, validate=False, module_name=module, output_dir=folder, verbose=logging.ERROR
            )
        except (NotImplementedError, ValueError) as error:
            raise InputError(f"{files.path} cannot be simulated: {error}") from error

    folder = str(built(module, importer_in, report))
    model, places = load(folder, module).get_model(), {n: at for at, n in enumerate(inner.x_ids)}
    free, manager = (
        model.get_free_parameter_ids(),
        ExperimentManager(model, importer_in(None).petab_problem),
    )
    fixed = [(at, places[n]) for at, n in enumerate(model.get_fixed_parameter_ids()) if n in places]
    experiments = []
    for each in inner.experiments:
        data, felt = manager.create_edata(each.id), _felt(inner, each)
        experiments.append(
            Experiment(
                names[each.id],
                np.array(data.fixed_parameters),
                np.array(data.fixed_parameters_pre_equilibration),
                data.t_start,
                np.array(data.get_timepoints()),
                [at for at, name in enumerate(free) if name in felt],
            )
        )
    arrays = np.array([places[name] for name in free], int), np.array(fixed, int).reshape(-1, 2).T
    return Solver(folder, module, experiments, *arrays, len(inner.observables))


def _felt(problem: v2.Problem, experiment: v2.Experiment) -> set[str]:
    """A parameter that is not the model's own acts only where a condition uses it."""
    changes = [c for period in experiment.periods for c in problem.get_changes_for_period(period)]
    used = {str(symbol) for change in changes for symbol in change.target_value.free_symbols}
    return {n for n in problem.x_free_ids if n in used or problem.model.has_entity_with_id(n)}
