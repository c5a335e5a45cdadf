"""What the analyst sees and takes away: everyone's answers, fitted as `credo elicit` fits them."""

import tempfile
import threading
from pathlib import Path
from typing import Any

import numpy as np

import credo
from credo.app.curves import curve
from credo.app.forms import plain
from credo.app.ledger import Contents, fingerprint

type Result = credo.Elicitation | credo.Panel

_MOST_PLOTS = 24


class Overview:
    def __init__(self, model: credo.Model, title: str, seed: int) -> None:
        self._model, self._title, self._seed = model, title, seed
        self._last: tuple[str, Result] | None = None
        self._lock = threading.RLock()

    def result(self, contents: Contents) -> Result:
        """By a full search, which owes nothing to the order in which the answers came."""
        if not (answers := contents.answers):
            raise credo.InputError("There are no answers yet.")
        mark, is_panel = fingerprint(answers, with_notes=True), len(_named(contents)) > 1
        with self._lock:
            if self._last is None or self._last[0] != mark:
                verb: Any = credo.elicit_panel if is_panel else credo.elicit
                self._last = mark, verb(self._model, answers, seed=self._seed, progress=False)
            return self._last[1]

    def summary(self, contents: Contents) -> dict[str, Any]:
        result, gaps = self.result(contents), []
        if isinstance(result, credo.Panel):
            fits = result.experts
            gaps = result.disagreement[:_MOST_PLOTS].reset_index(names="label").to_dict("records")
        else:
            fits = {"".join(_named(contents)): result}
        draws = [fit.draws for fit in fits.values()]
        labels = dict.fromkeys(label for each in draws for label in each)
        tops = next(iter(fits.values())).prior.top_level
        groups: dict[str, list[Any]] = {"parameters": [], "targets": []}
        for label in labels:
            group = groups["parameters" if label.partition("[")[0] in tops else "targets"]
            if len(group) < _MOST_PLOTS:
                curves = [curve(each[label]) if label in each else None for each in draws]
                group.append({"label": label, "curves": curves})
        experts = [_expert(name, fit) for name, fit in fits.items()]
        return {"experts": experts, "gaps": gaps, "doubts": result.doubts, **groups}

    def file(self, contents: Contents, suffix: str) -> bytes:
        with tempfile.TemporaryDirectory() as folder, self._lock:
            path, result = Path(folder, "download").with_suffix(suffix), self.result(contents)
            if suffix == ".nc":
                credo.save(result, path)
            else:
                credo.report(result, path, model=self._model, title=self._title)
            return path.read_bytes()


def _named(contents: Contents) -> list[str]:
    return list(dict.fromkeys(answer.expert for answer in contents.answers if answer.expert))


def _expert(name: str, fit: credo.Elicitation) -> dict[str, Any]:
    table = fit.identifiability.table
    numbers = table.select_dtypes(np.number)
    rows = [
        {
            "name": label,
            "status": table.status[label],
            **dict(zip(numbers, plain(row), strict=True)),
        }
        for label, row in numbers.iterrows()
    ]
    # The printed form points to attributes, whose contents the page shows itself.
    verdict = repr(fit.identifiability).replace(".identifiability.table", "the table")
    return {
        "name": name,
        "priors": fit.prior.describe(),
        "open": verdict.splitlines(),
        "hyperparameters": rows,
        "statements": len(fit.feedback),
        "unmet": [f"{row.statement} of {row.judgement}" for row in fit.unmet.itertuples()],
    }
