"""Put a report's chapters, the model and the record of how they were made on one page."""

import datetime
import hashlib
import inspect
import re
import textwrap
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from credo.errors import InputError
from credo.models.model import Model, inputs_of, plain, source_of
from credo.problems.problem import Problem
from credo.reporting.blocks import Block, code, table, text
from credo.reporting.chapters import chapter
from credo.results.origin import doubts_of, origin
from credo.runtime.provenance import versions
from credo.text import listing

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("credo.reporting", "."), autoescape=True, trim_blocks=True
)


def page(headed: list[tuple[str | None, Any]], model: Any, title: str | None) -> str:
    given = [each for _, each in headed if isinstance(each, Model | Problem)]
    headed = [(name, each) for name, each in headed if not isinstance(each, Model | Problem)]
    model = given[0] if model is None and given else model
    if not isinstance(model, Model | Problem | None):
        raise InputError(f"model must be a credo.Model or a Problem, not {type(model).__name__}.")
    model = _with_priors(model, headed)
    chapters = [] if model is None else [("The model", _model(model))]
    doubted, made = [], []
    for name, result in headed:
        own, blocks = chapter(result, model)
        doubts = [text(doubt, "doubt") for doubt in doubts_of(result)]
        chapters.append((own := str(name or own), doubts + blocks))
        doubted += [own] * bool(doubts)
        made += [(own, origin(result))]
    chapters.append(("How to reproduce this", _reproduction(made, model)))
    return _TEMPLATES.get_template("page.html").render(
        title=title or (f"{_name(model)}: report" if model is not None else "Report"),
        date=datetime.date.today().isoformat(),
        doubted=listing(doubted) if doubted else "",
        chapters=chapters,
    )


def _name(model: Model | Problem) -> str:
    return source_of(model).name if isinstance(model, Model) else model.name


def _with_priors(model: Any, headed: list[tuple[str | None, Any]]) -> Any:
    """A model that has no priors yet takes those of the report's one elicitation."""
    learned = [each for _, each in headed if hasattr(getattr(each, "prior", None), "mixture")]
    is_bare = isinstance(model, Model) and not source_of(model).priors.heaviest
    return model.with_priors(learned[0]) if is_bare and len(learned) == 1 else model


def _model(model: Model | Problem) -> list[Block]:
    blocks = [code(repr(model))]
    if isinstance(model, Model):
        written = getattr(model := plain(model), "function", None) or type(model)
        try:
            blocks.append(code(_code_of(written)))
        except (OSError, TypeError):
            blocks.append(text("Its code was not in a file, and so cannot be shown."))
    return blocks


def _code_of(written: Any) -> str:
    """With the functions from its own file that it calls."""
    parts, module = (
        {written: textwrap.dedent(inspect.getsource(written))},
        inspect.getmodule(written),
    )
    for name, each in list(vars(module).items()) if module else ():
        is_own = inspect.isfunction(each) and inspect.getmodule(each) is module
        if is_own and re.search(rf"\b{re.escape(name)}\(", parts[written]):
            parts = {each: inspect.getsource(each)} | parts
    return "\n\n".join(parts.values())


def _reproduction(made: list[tuple[str, dict[str, Any]]], model: Any) -> list[Block]:
    blocks = [text("The same model, input, settings and seed give the same result.")]
    for name, facts in made:
        lines = [f"{label}: {fact}" for label, fact in facts.items()]
        blocks += [code("\n".join([name, *(f"  {line}" for line in lines)]))] if lines else []
    arrays = {
        name: np.ascontiguousarray(value)
        for name, value in (inputs_of(model) if isinstance(model, Model) else {}).items()
        if isinstance(value, np.ndarray | pd.Series) and np.asarray(value).dtype.kind in "biuf"
    }
    rows = [
        (name, " x ".join(map(str, a.shape)), hashlib.sha256(a.astype("<f8")).hexdigest()[:16])
        for name, a in arrays.items()
    ]
    if rows:
        caption = "The data are not in this page. Each checksum is of the values as 8-byte floats."
        blocks.append(
            table(pd.DataFrame(rows, columns=["data", "shape", "SHA-256 begins"]), caption)
        )
    return [*blocks, text(f"This page was written with {versions()}.")]
