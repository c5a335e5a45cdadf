"""Find the model and the questions that a command names, and give the model its data."""

import contextlib
import functools
import inspect
import sys
import types
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

import credo
from credo.errors import InputError
from credo.judgements.base import Judgement, as_judgements
from credo.judgements.targets import parse
from credo.models.blame import blame
from credo.models.model import Model, inputs_of, source_of
from credo.models.survey import outline
from credo.problems.problem import Problem
from credo.runtime.tables import read_text
from credo.sheets.data import read_data
from credo.text import choices, listing


def load_model(
    address: str, data: Path | None, priors: Path | None = None, *, needs_outcomes: bool = False
) -> Any:
    learned = priors and credo.load(priors)
    if priors and not isinstance(getattr(learned, "prior", learned), credo.Prior):
        raise InputError(f"--priors takes a result of elicit, and {priors} is not one.")
    is_petab = address.lower().endswith((".yaml", ".yml"))
    if is_petab and data:
        raise InputError("A PEtab problem has its own measurements, so --data does not apply.")
    model, unused = _with_data(credo.from_petab(address) if is_petab else _named(address), data)
    if unused:
        print(f"Not used from {data}: {listing(unused)}.", file=sys.stderr)
    if isinstance(model, Problem):
        return model.with_priors(learned) if priors else model
    found = outline(source_of(model))[0]
    is_informed = found.factors or any(site.is_observed for site in found.sites.values())
    if needs_outcomes and data and not is_informed:
        raise InputError(
            f"{data} observes no site, so the result would only be the prior. Name a column after "
            f"an outcome; the sites are {listing(found.sites)}."
        )
    if (
        needs_outcomes
        and not priors
        and found.hypers.keys() - source_of(model).priors.heaviest.keys()
    ):
        raise InputError(
            f"The hyperparameters {listing(found.hypers)} have no values. Run credo elicit, and "
            "pass its result as --priors."
        )
    return model.with_priors(learned) if priors else model


def load_questions(
    address: str | None, model: Model, home: str, is_for_lay_people: bool = False
) -> list[Judgement]:
    """By default, a list called `questions` in the file of `home`, or else generated ones."""
    if not isinstance(model, Model):
        raise InputError("Questions are about a model with hyperparameters, and this is a Problem.")
    if address is None:
        file = home.rpartition(":")[0]
        own = vars(_module(Path(file).resolve())).get("questions")
        if not (isinstance(own, list | tuple) and own and isinstance(own[0], Judgement)):
            return _lay_questions(model) if is_for_lay_people else credo.questions(model)
        address = f"{file}:questions"
    if ".py:" not in address:
        return credo.read_judgements(address, model=model, unanswered=True)
    return credo.dry_run(model, as_judgements(_named(address))).judgements


def _lay_questions(model: Model) -> list[Judgement]:
    """Lay people can speak of what is seen, and of its averages, but not of coefficients."""
    every = credo.questions(model)
    hidden = model.unobserved.keys() - credo.dry_run(model, every).outcomes
    seen = [each for each in every if parse(str(each.target), hidden)[0] not in hidden]
    return seen or every


def _named(address: str) -> Any:
    file, _, name = address.rpartition(":")
    if not file.endswith(".py") or not name:
        raise InputError(f"Write {address!r} as file.py:name, or give a PEtab problem's YAML file.")
    names = vars(_module(Path(file).resolve()))
    if name not in names:
        offered = [n for n, v in names.items() if n[0] != "_" and not inspect.ismodule(v)]
        raise InputError(f"{file} has no {name!r}. {choices(name, offered)}")
    return names[name]


@functools.cache
def _module(path: Path) -> types.ModuleType:
    source, module = read_text(path), types.ModuleType(f"_credo_model_{path.stem}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    sys.path.insert(0, str(path.parent))  # as for a script
    cloudpickle.register_pickle_by_value(module)  # workers could not import it
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except SyntaxError as error:
        raise InputError(f"{path.name}, line {error.lineno}: {error.msg}.") from error
    except Exception as error:
        raise blame(f"Running {path.name}", error) from error
    return module


def _with_data(given: Any, data: Path | None) -> tuple[Any, list[str]]:
    if isinstance(given, Problem):
        if data:
            raise InputError(
                "--data cannot reach a Problem. Name a function that makes one from it."
            )
        return given, []
    if isinstance(given, Model):
        names = [*inputs_of(given), *_sites(given)]
        values, unused = read_data(data, names) if data else ({}, [])
        return given.with_data(**values), unused
    if not callable(given):
        raise InputError(f"Expected a model, a problem or a function, not {type(given).__name__}.")
    is_class = isinstance(given, type)
    taken = list(inspect.signature(given.__init__ if is_class else given).parameters.values())
    taken = [p for p in taken[is_class:] if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    names, required = [p.name for p in taken], [p.name for p in taken if p.default is p.empty]
    sites = _sites(_made(given, {})) if data and not required else []
    values, unused = read_data(data, [*names, *sites]) if data else ({}, [])
    if missing := [name for name in required if name not in values]:
        advice = f"{data} has only {listing([*values, *unused])}" if data else "Give it with --data"
        raise InputError(f"The model needs {listing(missing)}. {advice}.")
    made = _made(given, {name: values[name] for name in names if name in values})
    if not data or not isinstance(made, Model):
        return made, unused
    if unused and (more := [name for name in _sites(made) if name not in (*names, *sites)]):
        values, unused = read_data(data, [*values, *more])
    return made.with_data(**{n: value for n, value in values.items() if n not in names}), unused


def _sites(model: Any) -> list[str]:
    with contextlib.suppress(InputError):  # it may not run until it has its data
        return list(outline(source_of(model))[0].sites)
    return []


def _made(given: Any, values: dict[str, np.ndarray]) -> Any:
    """A function makes a model or a problem; or else it is a NumPyro model, which fails alone."""
    try:
        made = given(**values)
    except Exception as error:
        if isinstance(given, type):
            raise blame(f"Building {given.__name__}", error) from error
        made = None
    return made if isinstance(made, Model | Problem) else Model.from_function(given, **values)
