"""The default method's residuals, from a family's own distribution function and moments."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from credo.elicitation.least_squares.misfit import SHIFT, tail_weight
from credo.elicitation.single.families import Candidate
from credo.judgements.statements import Claim, Custom, Deviation, Mass, Mean, Quantile

_EXACT, _REACH = 1e-6, 25.0


@dataclass(frozen=True, eq=False)
class ClosedForm:
    """`centre` and `spread` are the quantity's, roughly. Limits are not among the claims."""

    candidate: Candidate
    claims: list[Claim]
    centre: float
    spread: float

    def start(self, widening: float = 1.0) -> np.ndarray:
        (shift, factor), family = self.candidate.placing, self.candidate.family
        mean, sd = (self.centre - shift) / factor, widening * self.spread / abs(factor)
        if family.ends:
            mean = np.clip(mean, 1e-6 * sd, 1 - 1e-9 if family.ends == 2 else np.inf)
        return np.array(family.start(mean, sd), float)

    def fit(self) -> np.ndarray | None:
        """The settings; None if it takes the general tie-break, or simulation, to find them."""
        statements = [claim.statement for claim in self.claims if claim.weight]
        if not self.candidate.family.closed or any(isinstance(s, Custom) for s in statements):
            return None
        size, first = len(self.candidate.family.settings), statements[0]
        is_range = isinstance(first, Mass) and np.isfinite([first.low, first.high]).all()
        is_open = len(set(statements)) < size
        if is_open and not is_range:
            return None
        ends = []
        for widening in (1, 0.25, 4):
            begin = np.clip(self._free(self.start(widening)), 1 - _REACH, _REACH - 1)
            ends.append(
                optimize.least_squares(
                    self._residuals,
                    begin,
                    method="trf",
                    bounds=(-_REACH, _REACH),
                    xtol=1e-12,
                    gtol=1e-12,
                )
            )
            if np.sqrt(2 * ends[-1].cost / len(statements)) < 0.02:
                break
        free = min(ends, key=lambda end: end.cost).x
        return self._settings(self._widest(free) if is_open else free)

    def compare(self, settings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the family implies for each claim, and the gaps, as in an elicitation's feedback."""
        implied = self._implied(settings)
        gaps, (shift, factor) = self._gaps(implied), self.candidate.placing
        for at, claim in enumerate(self.claims):
            if isinstance(said := claim.statement, Quantile):
                prob = said.prob if factor > 0 else 1 - said.prob
                implied[at] = shift + factor * self.candidate.scipy("ppf", settings, prob)
        return implied, gaps

    def _widest(self, free: np.ndarray) -> np.ndarray:
        """By Shannon's entropy, which a range's probability keeps finite."""
        found = optimize.minimize(
            lambda free: -self.candidate.scipy("entropy", self._settings(free)),
            free,
            method="SLSQP",
            bounds=[(-_REACH, _REACH)] * len(free),
            constraints={"type": "eq", "fun": lambda free: self._residuals(free).sum()},
            options={"ftol": 1e-12},
        )
        return (
            found.x
            if np.isfinite(found.fun) and abs(self._residuals(found.x)).max() < _EXACT
            else free
        )

    def _residuals(self, free: np.ndarray) -> np.ndarray:
        probs = np.array([getattr(claim.statement, "prob", 0.5) for claim in self.claims])
        roots = np.sqrt([claim.weight for claim in self.claims]) * tail_weight(probs)
        gaps = self._gaps(self._implied(self._settings(free)))
        return roots * np.nan_to_num(gaps, nan=1e3).clip(-1e3, 1e3)

    def _implied(self, settings: np.ndarray) -> np.ndarray:
        """Moments, and for the other claims, probabilities."""
        candidate, (shift, factor) = self.candidate, self.candidate.placing
        statements = [claim.statement for claim in self.claims]
        ends = [(s.low, s.high) if isinstance(s, Mass) else (-np.inf, s.said) for s in statements]
        shares = candidate.scipy("cdf", settings, (np.array(ends) - shift) / factor)
        implied = abs(shares[:, 1] - shares[:, 0])
        for at, said in enumerate(statements):
            if isinstance(said, Mean):
                implied[at] = shift + factor * candidate.scipy("mean", settings)
            elif isinstance(said, Deviation):
                implied[at] = abs(factor) * candidate.scipy("std", settings)
        return implied

    def _gaps(self, implied: np.ndarray) -> np.ndarray:
        gaps = np.full(len(implied), np.nan)
        for at, claim in enumerate(self.claims):
            if isinstance(said := claim.statement, Mass | Quantile):
                gaps[at] = implied[at] - said.prob
            elif isinstance(said, Mean):
                gaps[at] = SHIFT * (implied[at] - said.said) / self.spread
            elif isinstance(said, Deviation):
                gaps[at] = SHIFT * np.log(implied[at] / said.said)
        return gaps

    def _settings(self, free: np.ndarray) -> np.ndarray:
        """Coordinates are zero at the start: logarithms, or for a location, scales."""
        start = self.start()
        return np.where(self._is_location, start + start[-1] * free, start * np.exp(free))

    def _free(self, settings: np.ndarray) -> np.ndarray:
        start = self.start()
        return np.where(self._is_location, (settings - start) / start[-1], np.log(settings / start))

    @property
    def _is_location(self) -> np.ndarray:
        return np.array(self.candidate.family.settings) == "loc"
