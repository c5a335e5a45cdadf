"""`from_petab` and `to_petab`. The libraries of the `petab` extra are imported only when needed."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from credo.errors import InputError
from credo.problems.objective import Objective
from credo.problems.problem import Problem
from credo.runtime.checks import one_or_many
from credo.runtime.extras import require_extra
from credo.runtime.progress import Progress
from credo.simulation.prior import Prior

type PathLike = str | os.PathLike[str]


def from_petab(
    path: PathLike,
    objective: Objective | Callable[..., Any] | None = None,
    *,
    progress: bool | None = None,
) -> Problem:
    """Read a PEtab problem of version 1 or 2, with the priors of its parameter table.

    The model is compiled the first time, and kept in the user's cache folder, or in `CREDO_CACHE`.

    Args:
        path: The problem's YAML file; or with an `objective`, a parameter table alone.
        objective: Your own, in place of the SBML model. It takes the table's parameters in order,
            fixed ones included, on the natural scale. This needs no extra.
        progress: By default, compiling is shown after a second, in a terminal or a notebook.
    """
    from credo.petab import files, parameters

    if (path := Path(path)).suffix.lower() not in (".yaml", ".yml"):
        if objective is None:
            raise InputError(
                f"from_petab takes a problem's YAML file, not {path}. A parameter table alone "
                "needs an objective too."
            )
        table = files.read_kind(path, "parameter")
        version = 1 if "parameterScale" in table.columns else 2
        return Problem(objective, parameters.parameters_of(table.rows, version)[0])
    found = files.read_files(path)
    name = path.resolve().parent.name if path.stem == "problem" else path.stem
    declared, nominal = parameters.parameters_of(found.rows("parameter"), found.version)
    if objective is not None:
        return Problem(objective, declared, name=name)
    require_extra("petab")
    from credo.petab import assembly, library, problem

    valid, rows = library.validated(found), found.rows("measurement")
    conditions = [_condition(row, found.version) for row in rows]
    with Progress(progress) as bars:
        likelihood = assembly.likelihood_of(
            found, valid, conditions, lambda: bars.update(name, "compiling the model")
        )
    columns = {
        "observable": [row["observableId"] for row in rows],
        "condition": conditions,
        "time": [each.time for each in valid.measurements],
        "measurement": likelihood.measurements,
    }
    return problem.PetabProblem(likelihood, declared, nominal, pd.DataFrame(columns), name)


def to_petab(
    learned: Any,
    path: PathLike,
    *,
    table: PathLike | None = None,
    names: str | Iterable[str] | None = None,
) -> None:
    """Write learned priors as a parameter table of PEtab version 2.

    Args:
        learned: A `Prior`, or a result that has one.
        table: A table to start from. Its other rows and columns are kept, and so are its bounds,
            as far as they lie within a prior's support.
        names: The parameters to write. By default all; or with a `table`, those that it has.
    """
    from credo.petab.export import write_priors

    if not isinstance(prior := getattr(learned, "prior", learned), Prior):
        raise InputError(f"to_petab takes learned priors, not {type(learned).__name__}.")
    if table is None and Path(path).exists():
        raise InputError(f"{path} exists. To put the priors into it, pass it as table= too.")
    chosen = None if names is None else one_or_many(names)
    write_priors(prior, Path(path), None if table is None else Path(table), chosen)


def _condition(row: Any, version: int) -> str:
    if version == 2:
        return row["experimentId"] or "the model"
    before = row["preequilibrationConditionId"]
    return row["simulationConditionId"] + f" after {before}" * (before.lower() not in ("", "nan"))
