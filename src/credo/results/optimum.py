"""The result of `optimize`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from credo.results.sections import Sections, Summarised
from credo.runtime.provenance import versions
from credo.text import counted, listing, number

_MOST_ROWS = 40


@dataclass(frozen=True, eq=False, repr=False)
class Optimum(Summarised):
    """The best point found, and how every start fared.

    Attributes:
        best: Each parameter's natural value, fixed ones included.
        deterministic: A model's deterministic sites there.
        value: What was minimised: less `log_likelihood`, and unless `maximum_likelihood`, less
            `log_prior` as well.
        standard_errors, covariance: By the Laplace approximation, on the natural scale. An error is
            NaN for an element that is fixed or on a bound, and infinite for one undetermined.
        at_bounds: The elements that lie on a bound.
        unbounded: Those along which the density rises without end.
        starts: A row for each start, best first: its `value`, whether it `reached` the best, its
            `status`, its `evaluations`, its number as a `start`, and the `reason` for a failure.
        initial, final: Where each of them began and ended.
        rivals: The rows of `final` for other modes whose value is within 3 of the best.
        histories: The value of each of them, at most so many evaluations on.
        doubts: Reasons not to trust this result. Each was raised as a `ConvergenceWarning`.
    """

    name: str
    observed: str
    best: dict[str, Any]
    deterministic: dict[str, Any]
    value: float
    log_likelihood: float
    log_prior: float
    maximum_likelihood: bool
    standard_errors: dict[str, Any]
    covariance: pd.DataFrame | None
    at_bounds: list[str]
    unbounded: list[str]
    starts: pd.DataFrame
    initial: pd.DataFrame
    final: pd.DataFrame
    rivals: pd.DataFrame
    histories: pd.DataFrame
    doubts: list[str]
    notes: list[str]
    seed: int
    settings: str
    versions: str = field(default_factory=versions)

    @property
    def reached(self) -> int:
        """How many starts reached the best value."""
        return int(self.starts.reached.sum())

    @property
    def table(self) -> pd.DataFrame:
        """The `value` and `standard_error` of each element."""
        errors = np.hstack([np.ravel(each) for each in self.standard_errors.values()])
        return pd.DataFrame({"value": self.final.iloc[0], "standard_error": errors})

    def _sections(self) -> Sections:
        kind = "Maximum likelihood" if self.maximum_likelihood else "Mode"
        parts = "-log_likelihood" + ("" if self.maximum_likelihood else " - log_prior")
        facts = [
            *([f"observed: {self.observed}"] if self.observed else []),
            f"value: {self.value:.10g}, which is {parts}",
            f"log_likelihood: {self.log_likelihood:.10g}",
            f"log_prior: {self.log_prior:.10g}",
            f"seed: {self.seed}",
        ]
        verdict = [
            f"{self.reached:,} of {counted(len(self.starts), 'start')} reached the best value."
        ]
        if len(failed := self.starts[self.starts.status == "failed"]):
            verdict.append(f"{len(failed):,} failed; in the first, {failed.reason.iloc[0]}")
        if count := len(self.rivals):
            verdict.append(
                f"About as high as the best: {counted(count, 'other mode')}; see .rivals."
            )
        if self.at_bounds:
            verdict.append(f"On a bound: {listing(self.at_bounds)}.")
        return [
            (f"{kind} of {self.name}", "\n".join(facts)),
            ("Doubts", "\n".join(self.doubts)),
            ("Parameters", self._shown()),
            ("Verdict", "\n".join([*verdict, *self.notes])),
        ]

    def _shown(self) -> pd.DataFrame:
        table = self.table
        rows = [
            (
                label,
                number(value, error if error > 0 else 0),
                "" if np.isnan(error) else f"{error:.3g}",
            )
            for label, value, error in table[:_MOST_ROWS].itertuples()
        ]
        shown = pd.DataFrame(rows, columns=["", "value", "standard error"])
        if rest := len(table) - len(shown):
            shown.attrs["footer"] = f"... and {rest:,} more; see .table"
        return shown
