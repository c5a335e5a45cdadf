"""Questions in words for someone who has not seen the model."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

import credo
from credo import Judgement

_ELEMENT = re.compile(r"(.+?)\s*\[\s*(-?\d+)\s*(,.*)?\]")
_MOST_COVARIATES = 4
_FUNCTIONS = {
    credo.r2: "The share of the variation that is explained, from 0 to 1",
    credo.log_r2: "The logarithm of the share of the variation that is explained",
}


class Wording:
    def __init__(self, model: credo.Model, questions: list[Judgement]) -> None:
        plan = credo.dry_run(model, questions)
        self.title, self._model = plan.model, model
        self._shapes, self._outcomes = plan.sites, plan.outcomes
        self._parameters = model.unobserved.keys() - plan.outcomes
        chances = (each for each in credo.questions(model) if isinstance(each, credo.Probability))
        self._binary = {self._site(str(each.target)) for each in chances}

    def of(self, question: Judgement) -> dict[str, Any]:
        """`scope` is "case" for one outcome, "truth" for what lies behind many, or "pair"."""
        heading = question.name or " and ".join(map(self._named, question.targets))
        setting = question.at or self._covariates(question.target)
        site = isinstance(question.target, str) and self._site(question.target)
        is_case = site in self._outcomes
        is_yes = (
            isinstance(question, credo.Probability) and 0 <= question.above < 1 <= question.below
        )
        return {
            "heading": heading,
            "setting": ", ".join(f"{_spaced(n)} is {_shown(v)}" for n, v in setting.items()),
            "scope": "pair" if len(question.targets) > 1 else "case" if is_case else "truth",
            "unit": question.unit or "",
            "help": question.note or "",
            "is_binary": is_yes and site in self._binary,
            "is_named": bool(question.name),
        }

    def _site(self, target: str) -> str:
        return target if target in self._shapes else target.rpartition("[")[0].strip()

    def _named(self, target: str | Callable[..., Any]) -> str:
        if not isinstance(target, str):
            return _FUNCTIONS[target]
        found = _ELEMENT.fullmatch(target)
        if not found or found[3] or found[1] not in self._shapes:
            return _spaced(target)
        return f"{_spaced(found[1])}, number {int(found[2]) % self._shapes[found[1]][0] + 1}"

    def _covariates(self, target: Any) -> dict[str, Any]:
        """A site's row of the model's data, since an expert cannot know what y[2] is."""
        found = isinstance(target, str) and _ELEMENT.fullmatch(target)
        if not found or found[3] or found[1] in self._parameters or found[1] not in self._shapes:
            return {}
        row = {
            name: np.asarray(values)[int(found[2])]
            for name, values in vars(self._model).items()
            if getattr(values, "shape", None) == self._shapes[found[1]][:1]
            and name not in self._shapes
            and not name.startswith("_")
        }
        return row if len(row) <= _MOST_COVARIATES else {}


def _spaced(name: str) -> str:
    return name.replace("_", " ")


def _shown(value: Any) -> str:
    items = np.ravel(value).tolist()
    texts = [f"{item:.6g}" if isinstance(item, float) else str(item) for item in items[:6]]
    return ", ".join(texts) + ", \u2026" * (len(items) > 6)
