"""The result of `elicit`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from credo.judgements.base import Judgement
from credo.models.axes import stored_name
from credo.models.flows import WEIGHTS
from credo.results.identifiability import Identifiability
from credo.results.sections import Sections, Summarised
from credo.simulation.prior import Prior
from credo.text import counted, elements, listing, number, numbers

_MOST_ROWS = 40


@dataclass(frozen=True, eq=False, repr=False)
class Elicitation(Summarised):
    """Learned priors, and how well they fit. Pass it to `model.with_priors`.

    Attributes:
        hyperparameters: The learned values; with replicates, those of the best fit.
        prior: The joint prior; with replicates, their weighted average.
        feedback: A row for each stated number: what was `said`, what the prior `implied` on fresh
            draws and its `mc_error`, the `gap` as a probability, and whether it is `met`.
        revisit: The fewest of those rows that were found to stand in the way of all the others,
            with what the others have `implied` for them.
        identifiability: What the answers leave open.
        results: Starts, histories, replicates and draws.
        judgements: What it was learned from.
    """

    hyperparameters: dict[str, Any]
    prior: Prior
    feedback: pd.DataFrame
    revisit: pd.DataFrame
    identifiability: Identifiability
    results: xr.DataTree
    judgements: list[Judgement]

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

    @property
    def draws(self) -> dict[str, np.ndarray]:
        """Prior draws of each element of the `top_level` parameters, and of each target."""
        prior, targets = (self.results.children[name] for name in ("prior", "targets"))
        arrays = {name: np.asarray(prior[stored_name(name)])[0] for name in self.prior.top_level}
        return elements(arrays) | dict(
            zip(np.asarray(targets["target"]).tolist(), np.asarray(targets["draws"]), strict=True)
        )

    def _sections(self) -> Sections:
        attrs, count = self.results.attrs, len(self.prior.weights)
        errors = self.identifiability.table.standard_error
        values = [
            f"{name} = {numbers(value, errors.get(name, 0) * 100)}"
            for name, value in self.hyperparameters.items()
            if not name.endswith(WEIGHTS)
        ]
        priors = "Priors"
        if count > 1 and self.results["replicates"].sizes["replicate"] > 1:
            priors += f" (the best of {count} replicates; .prior averages them)"
        elif count > 1:
            priors += f" (as said; .prior averages {count} fits, to carry the imprecision)"
        unmet = [f"{row.statement} of {row.judgement}" for row in self.unmet.itertuples()]
        verdict = f"The root mean square gap in probability is {self.error:.4f}. " + (
            f"Cannot be met: {listing(unmet)}." if unmet else "Every statement is met."
        )
        revisit = [
            f"{row.statement} of {row.judgement}{f' by {who}' if isinstance(who, str) else ''}: "
            f"said {row.said:.6g}, where the others imply {number(row.implied, 100 * row.mc_error)}"
            for _, row in self.revisit[:_MOST_ROWS].iterrows()
            for who in [row.get("expert")]
        ]
        return [
            (
                f"Elicitation of {attrs['model']} from {counted(len(self.feedback), 'statement')}",
                f"observed: {attrs['observed']}\nmethod: {attrs['method']}\nseed: {self.seed}",
            ),
            ("Doubts", "\n".join(self.doubts)),
            (priors, "\n".join(self.prior.describe())),
            ("Hyperparameters", ", ".join(values)),
            ("Said against implied", self.shown_feedback(_MOST_ROWS)),
            ("To revisit, so that all the others can be met", "\n".join(revisit)),
            ("Verdict", f"{verdict}\n{self.identifiability}"),
        ]

    def shown_feedback(self, most: int) -> pd.DataFrame:
        """The `most` rows with the largest gaps, as text."""
        table = self.feedback
        if len(table) > most:
            table = table.loc[table.gap.abs().nlargest(most).index.sort_values()]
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
