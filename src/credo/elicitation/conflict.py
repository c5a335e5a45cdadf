"""The fewest statements to take back, so that one prior meets all the rest.

Any fit gives such a set: the statements that it does not meet. So fits that leave some out are
tried, and the one that misses fewest is kept.
"""

from dataclasses import dataclass

import numpy as np

from credo.elicitation.feedback import MET, Feedback
from credo.elicitation.fit import Run
from credo.elicitation.least_squares.misfit import Misfit
from credo.elicitation.least_squares.search import refit
from credo.elicitation.study import Study

_DRAWS, _MOST_SUSPECTS = 8192, 8
_COORDINATES_REFITTED = 300  # over all trials


@dataclass(frozen=True, eq=False)
class _Trial:
    free: np.ndarray
    severities: np.ndarray

    @property
    def unmet(self) -> list[int]:
        """The worst first."""
        return np.argsort(-self.severities)[: (self.severities > MET).sum()].tolist()

    @property
    def rank(self) -> tuple[int, float]:
        return len(self.unmet), float(np.sum(np.minimum(self.severities, MET) ** 2))


def reconciled(study: Study, free: np.ndarray, run: Run) -> np.ndarray:
    """From a fit that misses some statements, find one that meets as many as can be met."""
    search = _Search(study, free, run)
    first = search.best
    losses = study.by_judgement(first.severities**2, study.claims)
    for suspect in np.argsort(-losses)[: min(_MOST_SUSPECTS, search.budget // 2)]:
        search.without([at for at, c in enumerate(study.claims) if c.origin == suspect], first)
    for trial in dict.fromkeys([search.best, first]):
        dropped: list[int] = []
        while len(dropped) < len(search.best.unmet):
            if not (rest := [at for at in trial.unmet if at not in dropped]):
                break
            dropped.append(rest[0])
            trial = search.without(dropped, trial)
    best = None
    while best is not search.best:
        best = search.best
        search.without(best.unmet, best)
        for kept in best.unmet[::-1] if len(best.unmet) > 1 else ():
            if search.best.rank[0] == best.rank[0]:
                search.without([at for at in best.unmet if at != kept], best)
    return best.free


class _Search:
    def __init__(self, study: Study, free: np.ndarray, run: Run) -> None:
        self._study, self._run = study, run
        self._landscape = study.landscape(run.random("noise"))
        self._is_weighed = np.array([claim.weight > 0 for claim in study.claims])
        self._tried: dict[frozenset[int], _Trial] = {}
        self.budget = int(np.clip(_COORDINATES_REFITTED // len(free), 4, 30))
        self.best = self._judged(free)

    def without(self, dropped: list[int], start: _Trial) -> _Trial:
        key = frozenset(dropped)
        kept = [c for at, c in enumerate(self._study.claims) if c.weight and at not in key]
        if key not in self._tried and len(self._tried) < self.budget and kept and dropped:
            self._run.report("finding what conflicts", len(self._tried), self.budget)
            landscape = self._landscape.with_misfit(Misfit(kept, self._study.forward.columns))
            free = refit(landscape, start.free, is_far=start.severities.max() > 2 * MET)
            self._tried[key] = self._judged(free)
            self.best = min(self.best, self._tried[key], key=lambda trial: trial.rank)
        return self._tried.get(key, start)

    def _judged(self, free: np.ndarray) -> _Trial:
        draws = self._landscape.at(free, min(_DRAWS, self._study.forward.most_draws)).draws
        severities = np.nan_to_num(Feedback(self._study, draws[:, None]).severities, nan=1.0)
        return _Trial(free, severities * self._is_weighed)
