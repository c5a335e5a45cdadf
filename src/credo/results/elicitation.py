"""The result of `elicit`."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import xarray as xr

from credo.results.identifiability import Identifiability
from credo.results.sections import Sections, as_html, as_text
from credo.simulation.prior import Prior
from credo.text import counted, listing, number, numbers

_MOST_ROWS = 40


@dataclass(frozen=True, eq=False, repr=False)
class Elicitation:
    """Learned priors, and how well they fit. Pass it to `model.with_priors`.

    Attributes:
        hyperparameters: The learned values; with replicates, those of the best fit.
        prior: The joint prior; with replicates, their weighted average.
        feedback: A row for each stated number: what was `said`, what the prior `implied` on fresh
            draws and its `mc_error`, the `gap` as a probability, and whether it is `met`.
        identifiability: What the answers leave open.
        results: Starts, histories, replicates and draws.
    """

    hyperparameters: dict[str, Any]
    prior: Prior
    feedback: pd.DataFrame
    identifiability: Identifiability
    results: xr.DataTree

    @property
    def unmet(self) -> pd.DataFrame:
        """The rows of `feedback` that the model cannot meet along with the rest, worst first."""
        return self.feedback[~self.feedback.met].sort_values("gap", key=abs, ascending=False)

    @property
    def error(self) -> float:
        """The root mean square of the gaps."""
        return self.results.attrs["error"]

    @property
    def doubts(self) -> list[str]:
        """Reasons not to trust this result. Each was raised as a `ConvergenceWarning`."""
        return self.results.attrs["doubts"]

    @property
    def seed(self) -> int:
        return self.results.attrs["seed"]

    def _sections(self) -> Sections:
        attrs, count = self.results.attrs, len(self.prior.weights)
        errors = self.identifiability.table.standard_error
        values = [
            f"{n} = {numbers(v, errors.get(n, 0) * 100)}" for n, v in self.hyperparameters.items()
        ]
        priors = (
            "Priors"
            if count == 1
            else f"Priors (the best of {count} replicates; .prior averages them)"
        )
        unmet = [f"{row.statement} of {row.judgement}" for row in self.unmet.itertuples()]
        verdict = f"The root mean square gap in probability is {self.error:.4f}. " + (
            f"Cannot be met: {listing(unmet)}." if unmet else "Every statement is met."
        )
        return [
            (
                f"Elicitation of {attrs['model']} from {counted(len(self.feedback), 'statement')}",
                f"observed: {attrs['observed']}\nmethod: {attrs['method']}\nseed: {self.seed}",
            ),
            ("Doubts", "\n".join(self.doubts)),
            (priors, "\n".join(self.prior.describe())),
            ("Hyperparameters", ", ".join(values)),
            ("Said against implied", self._shown_feedback()),
            ("Verdict", f"{verdict}\n{self.identifiability}"),
        ]

    def _shown_feedback(self) -> pd.DataFrame:
        table = self.feedback
        if len(table) > _MOST_ROWS:
            table = table.loc[table.gap.abs().nlargest(_MOST_ROWS).index.sort_values()]
        shown = table.assign(
            said=[
                f"{value:.10g}" if len(f"{value:.10g}") < 10 else number(value, 100 * e)
                for value, e in zip(table.said, table.mc_error, strict=True)
            ],
            implied=[
                number(v, 100 * e) for v, e in zip(table.implied, table.mc_error, strict=True)
            ],
            mc_error=[f"{error:.2g}" for error in table.mc_error],
            gap=[f"{gap:+.3f}" for gap in table.gap],
            met=["yes" if met else "NO" for met in table.met],
        )
        if rest := len(self.feedback) - len(shown):
            shown.attrs["footer"] = f"... and {rest} with smaller gaps; see .feedback"
        return shown

    def __repr__(self) -> str:
        return as_text(self._sections())

    def _repr_html_(self) -> str:
        return as_html(self._sections())
