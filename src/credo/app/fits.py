"""One expert's answers, fitted as they change, and what the fit implies."""

import functools
import threading
from collections import OrderedDict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import credo
from credo import Judgement
from credo.app.curves import curve
from credo.app.forms import form_of, plain
from credo.app.ledger import Contents, Ledger, StaleError, fingerprint, key_of

_MOST_KEPT = 32
_QUICK = credo.LeastSquares(starts=4, draws=8192, steps=4)
_SEARCHING = replace(_QUICK, starts=None)
_NEAR_MISS, _CLEARLY_BETTER = 0.06, 0.8  # an error, and a factor on one
_TAILS = (0.95, 0.05, 0.99, 0.01, 0.9, 0.1)


class Fits:
    """Fits are filed by the answers that they are of, so none can stand in for a newer one.

    Advice takes longer than pictures, so it waits in a queue of its own.
    """

    def __init__(self, model: credo.Model, ledger: Ledger, seed: int) -> None:
        self._model, self._ledger = model, ledger
        self._elicit = functools.partial(credo.elicit, model, seed=seed, progress=False)
        self._kept: OrderedDict[str, credo.Elicitation] = OrderedDict()
        self._latest: dict[str, credo.Elicitation] = {}
        self._searched: dict[str, list[str]] = {}
        self._fitting, self._advising = threading.Lock(), threading.Lock()

    def pictures(self, expert: str, revision: str) -> dict[str, Any]:
        """By key, each of the expert's answers against what the model implies."""
        contents, learned = self._fitted(expert, revision)
        if learned is None:
            return {}
        targets, feedback, pictures = learned.results["targets"], learned.feedback, {}
        for given, named in zip(contents.fitted_for(expert), learned.judgements, strict=True):
            rows = feedback.index[feedback.judgement == named.name]
            if (given.expert or "") == expert and len(rows):
                draws = np.asarray(targets["draws"].sel(target=targets["said_target"][rows[0]]))
                pictures[key_of(given)] = _picture(given, feedback.loc[rows], draws)
        return pictures

    def advice(self, expert: str, revision: str) -> dict[str, Any]:
        """The answers that stand in the way of the others, and the key of what to ask next."""
        with self._advising:
            contents, learned = self._fitted(expert, revision)
            better = learned and len(learned.revisit) and self._better(expert, contents, learned)
            learned = better or learned
            answers, ranked = contents.fitted_for(expert), list(contents.questions.values())
            answered, conflicts = set(map(key_of, answers)), []
            if learned and len(answered) < len(ranked) - 1:
                ranked = credo.suggest(self._model, learned, ranked).questions + ranked
            if learned and len(learned.revisit):
                revisit = self._elicit(learned.judgements, method=_QUICK, start=learned).revisit
                for given, named in zip(answers, learned.judgements, strict=True):
                    if len(odd := revisit[revisit.judgement == named.name]):
                        numbers = {name: plain(odd[name]) for name in ("said", "implied")}
                        is_own = (given.expert or "") == expert
                        conflicts.append({"key": key_of(given), "is_own": is_own, **numbers})
        open_keys = (key for key in map(key_of, ranked) if key not in answered)
        return {"conflicts": conflicts, "next": next(open_keys, None), "is_refitted": bool(better)}

    def _better(
        self, expert: str, contents: Contents, learned: credo.Elicitation
    ) -> credo.Elicitation | None:
        """Before answers are said to conflict, search widely. Once is enough for a near miss."""
        answers = contents.fitted_for(expert)
        keys = list(map(key_of, answers))
        if self._searched.get(expert) == keys and learned.error < _NEAR_MISS:
            return None
        found = self._elicit(learned.judgements, method=_SEARCHING, check=False)
        with self._fitting:
            if self._latest[expert] is not learned:
                raise StaleError
            self._searched[expert] = keys
            if found.error > _CLEARLY_BETTER * learned.error:
                return None
            self._latest[expert] = self._kept[fingerprint(answers, with_notes=False)] = found
        return found

    def _fitted(self, expert: str, revision: str) -> tuple[Contents, credo.Elicitation | None]:
        """A request that was overtaken while it waited its turn is dropped."""
        with self._fitting:
            contents = self._ledger.read()
            if revision != contents.revision(expert):
                raise StaleError
            if not (answers := contents.fitted_for(expert)):
                return contents, None
            if (mark := fingerprint(answers, with_notes=False)) not in self._kept:
                start = self._latest.get(expert)
                named = [replace(each, name=f"answer {at + 1}") for at, each in enumerate(answers)]
                self._kept[mark] = self._elicit(
                    named, method=_QUICK if start else _SEARCHING, start=start, check=False
                )
            self._kept.move_to_end(mark)
            if len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)
            self._latest[expert] = self._kept[mark]
            return contents, self._kept[mark]


def _picture(answer: Judgement, feedback: pd.DataFrame, draws: np.ndarray) -> dict[str, Any]:
    """`implied` has the model's own version of each number in the answer's form."""
    form = form_of(answer)
    if isinstance(answer, credo.Correlation):
        return {"answer": form, "implied": plain(feedback.implied)}
    are_counts = (draws == draws.round()).all()
    if (
        isinstance(answer, credo.Quantiles)
        and len(feedback) == len(answer.probs)
        and not are_counts
    ):
        implied = feedback.implied.to_numpy()  # these rest on more draws
    elif isinstance(answer, credo.Draws):
        implied = np.zeros(0)
    else:
        implied = np.atleast_1d(answer.answer_from([draws]))
    on_axis = {"probability": form["asked"], "chips": form["asked"], "moments": form["said"][:1]}
    marks = [value for value in on_axis.get(form["kind"], form["said"]) if value is not None]
    return {
        "answer": form,
        "implied": plain(implied),
        "curve": curve(draws, marks),
        "consequence": _consequence(answer, draws),
    }


def _consequence(answer: Judgement, draws: np.ndarray) -> dict[str, float] | None:
    """A tail that was not asked about. For counts, `share` is what truly lies beyond the value."""
    asked = np.round(getattr(answer, "probs", ()), 9)
    for prob in (prob for prob in _TAILS if prob not in asked):
        value = float(np.quantile(draws, prob, method="inverted_cdf"))
        share = float(np.mean(draws > value if prob > 0.5 else draws < value))
        if share and np.isfinite(value):
            return {"prob": prob, "value": value, "share": share}
    return None
