"""The result of `elicit_panel`."""

from dataclasses import dataclass

import pandas as pd

from credo.results.elicitation import Elicitation
from credo.results.sections import Sections, Summarised
from credo.simulation.prior import Prior
from credo.text import counted, listing

DISAGREEMENT = 0.25
_MOST_ROWS = 12


@dataclass(frozen=True, eq=False, repr=False)
class Panel(Summarised):
    """Several experts' priors. `model.with_priors(panel)` takes their pool.

    Attributes:
        experts: Each one's own fit.
        weights: Each one's share, in the pool and in the consensus.
        prior: The linear pool: the weighted mixture of their priors, which keeps disagreement.
        consensus: One fit to all of their statements, which splits the difference.
        disagreement: For each parameter and each shared target, the largest `gap` between two
            experts' distribution functions, and who puts it `lowest` and `highest`.
        doubts: Reasons not to trust this result. Each was raised as a `ConvergenceWarning`.
    """

    experts: dict[str, Elicitation]
    weights: dict[str, float]
    prior: Prior
    consensus: Elicitation
    disagreement: pd.DataFrame
    doubts: list[str]

    @property
    def seed(self) -> int:
        return self.consensus.seed

    def _sections(self) -> Sections:
        attrs, gaps = self.consensus.results.attrs, self.disagreement
        fits = {f"{name}, weight {self.weights[name]:.3g}": f for name, f in self.experts.items()}
        priors = [
            (f"{title} (gap {fit.error:.4f})", "\n".join(fit.prior.describe()))
            for title, fit in (fits | {"Consensus": self.consensus}).items()
        ]
        shown = gaps[:_MOST_ROWS].assign(gap=gaps.gap.map("{:.2f}".format)).reset_index(names="")
        verdict = "The experts broadly agree."
        if len(apart := gaps.index[gaps.gap > DISAGREEMENT]):
            verdict = (
                f"The experts disagree on {listing(apart)}. The pool, .prior, keeps each view."
            )
        if unmet := len(self.consensus.unmet):
            verdict += f" The consensus misses {counted(unmet, 'statement')}."
        return [
            (
                f"Panel of {counted(len(self.experts), 'expert')} on {attrs['model']}",
                f"observed: {attrs['observed']}\nmethod: {attrs['method']}\nseed: {self.seed}",
            ),
            ("Doubts", "\n".join(self.doubts)),
            *priors,
            ("Disagreement", shown),
            ("Verdict", verdict),
        ]
