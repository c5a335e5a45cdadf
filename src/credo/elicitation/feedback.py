"""What was said against what the learned prior implies, on draws that the fit never saw."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from credo.elicitation.forward import FixedNoise
from credo.elicitation.least_squares.misfit import Misfit, tail_weight
from credo.elicitation.study import Study
from credo.judgements.statements import (
    Claim,
    Deviation,
    Limit,
    Mass,
    Mean,
    Pearson,
    Quantile,
    Statement,
)
from credo.runtime.seeds import stream

_SETS, _MOST_DRAWS_A_SET = 8, 2**13
_RAREST = 0.00009
MET, FAR, _SHARE_PAST_A_LIMIT = 0.04, 0.1, 0.001


@dataclass(frozen=True, eq=False)
class Feedback:
    """`draws` has the shape (columns, sets, size); the sets are independent of each other."""

    study: Study
    draws: np.ndarray

    @classmethod
    def of(
        cls, study: Study, points: list[np.ndarray], weights: Sequence[float], seed: int
    ) -> "Feedback":
        size = min(max(study.forward.most_draws // _SETS, 1024), _MOST_DRAWS_A_SET)
        draws = np.empty((study.forward.columns, _SETS, size))
        for index in range(_SETS):
            random = functools.partial(stream, seed, "feedback", index)
            noise = FixedNoise(study.forward, random)
            # Each component of an average supplies its share of the draws.
            ends = np.floor(np.cumsum([0, *weights]) * size + random().random()).astype(int)
            for free, start, end in zip(points, ends, ends[1:].clip(max=size), strict=False):
                draws[:, index, start:end] = noise(free, size)[0][:, start:end]
        return cls(study, draws)

    @functools.cached_property
    def gaps(self) -> np.ndarray:
        """Implied less said, as a probability. Other kinds are put on a scale like it."""
        claims = self.study.claims
        gaps = np.array([_gap(claim, self.draws[claim.columns[0]]) for claim in claims])
        if np.isnan(gaps).any():
            misfit = Misfit([replace(claim, weight=1.0) for claim in claims], len(self.draws))
            pooled = self.draws.reshape(len(self.draws), -1)
            residuals = misfit.residuals(pooled[None], misfit.frame(pooled, rough=False))[0]
            gaps = np.where(np.isnan(gaps), residuals[: len(claims)], gaps)
        return gaps

    @functools.cached_property
    def severities(self) -> np.ndarray:
        """The size of each gap, with tails and limits counted for more."""
        statements = [claim.statement for claim in self.study.claims]
        weights = tail_weight(
            np.array([getattr(statement, "prob", 0.5) for statement in statements])
        )
        is_limit = [isinstance(statement, Limit) for statement in statements]
        return np.abs(self.gaps) * np.where(is_limit, MET / _SHARE_PAST_A_LIMIT, weights)

    @property
    def error(self) -> float:
        """The root mean square of the gaps, by the judgements' weights."""
        return float(np.average(self.gaps**2, weights=self._weights) ** 0.5)

    @property
    def _weights(self) -> np.ndarray:
        return np.array([claim.weight for claim in self.study.claims])

    @functools.cached_property
    def table(self) -> pd.DataFrame:
        study = self.study
        estimates = [
            c.statement.implied([self.draws[at] for at in c.columns]) for c in study.claims
        ]
        experts = [study.judgements[claim.origin].expert for claim in study.claims]
        return pd.DataFrame(
            {
                "judgement": [study.labels[claim.origin] for claim in study.claims],
                **({"expert": experts} if any(experts) else {}),
                "statement": [claim.statement.label for claim in study.claims],
                "said": [float(claim.statement.said) for claim in study.claims],
                "implied": np.mean(estimates, axis=-1),
                "mc_error": np.std(estimates, axis=-1, ddof=1) / _SETS**0.5,
                "gap": self.gaps,
                "met": self.severities <= MET,
            }
        )

    def doubts(self) -> list[str]:
        doubts = []
        shares = 1 - np.isfinite(self.draws).mean((1, 2))
        for label, share in zip(self.study.column_labels, shares, strict=True):
            if share:
                doubts.append(
                    f"{share:.3%} of the draws of {label} are NaN or infinite under the learned "
                    "prior. Guard the model against overflow and against values out of range."
                )
        for claim in self.study.claims:
            if reason := _beyond_simulation(claim.statement, self.draws[claim.columns[0]]):
                label = self.study.labels[claim.origin]
                doubts.append(f"The {claim.statement.label} of {label} is unreliable: {reason}.")
        severities = np.nan_to_num(self.severities, nan=np.inf) * (self._weights > 0)
        if severities.max() > FAR:
            worst = self.table.iloc[severities.argmax()]
            doubts.append(
                f"The model is far from {(severities > FAR).sum()} of the statements. The worst "
                f"is the {worst.statement} of {worst.judgement}, said to be {worst.said:.6g} and "
                f"implied to be {worst.implied:.6g}. See .unmet."
            )
        return doubts


def _beyond_simulation(said: Statement, draws: np.ndarray) -> str | None:
    if isinstance(said, Mass | Quantile) and 0 < min(said.prob, 1 - said.prob) < _RAREST:
        return "events rarer than 1 in 10,000 are too seldom simulated. State a commoner one"
    if isinstance(said, Mean | Deviation | Pearson):
        terms = np.abs(draws - np.median(draws[0])) ** (1 if isinstance(said, Mean) else 2)
        if terms.max() > (0.03 if isinstance(said, Mean) else 0.15) * terms.sum():
            return "the tails are so heavy that single draws decide it. State quantiles instead"
    return None


def _gap(claim: Claim, draws: np.ndarray) -> float:
    said = claim.statement

    def share(is_in: np.ndarray) -> float:
        return np.count_nonzero(is_in) / draws.size

    if isinstance(said, Quantile):
        return min(max(said.prob, share(draws < said.said)), share(draws <= said.said)) - said.prob
    if isinstance(said, Mass):
        return said.implied([draws]).mean() - said.said
    return share(said.side * (draws - said.said) > 0) if isinstance(said, Limit) else np.nan
