"""The result of `profile`."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from credo.results.sections import Sections, Summarised
from credo.runtime.provenance import versions
from credo.text import listing, number

_MOST_ROWS = 40


@dataclass(frozen=True, eq=False, repr=False)
class Profiles(Summarised):
    """Profiles, and the confidence intervals that they give.

    Attributes:
        value: At the mode.
        threshold: The rise above it at which an interval ends.
        intervals: A row for each element: its `estimate`, `lower` and `upper`; whether the data
            make it `bounded_below` and `bounded_above`; and their `data_share` in the rise. An end
            that the profile does not reach is the parameter's own bound, or infinite.
        curves: For each element, the `rise` at each `value` that was tried.
        doubts: Reasons not to trust this result. Each was raised as a `ConvergenceWarning`.
    """

    name: str
    observed: str
    maximum_likelihood: bool
    value: float
    level: float
    threshold: float
    intervals: pd.DataFrame
    curves: dict[str, pd.DataFrame]
    doubts: list[str]
    versions: str = field(default_factory=versions)

    @property
    def unbounded(self) -> list[str]:
        """The elements that the data leave open on one side or both."""
        table = self.intervals
        below, above = table.bounded_below, table.bounded_above
        return list(table.index[(~below & table.lower.notna()) | (~above & table.upper.notna())])

    @property
    def _is_lost(self) -> pd.Series:
        return self.intervals.lower.isna() | self.intervals.upper.isna()

    def _sections(self) -> Sections:
        kind = "likelihood" if self.maximum_likelihood else "posterior density"
        facts = [f"observed: {self.observed}"] if self.observed else []
        facts.append(f"{100 * self.level:g}% intervals, from the {kind}")
        verdict = "" if self._is_lost.any() else "The data bound every parameter."
        if self.unbounded:
            verdict = f"The data do not bound {listing(self.unbounded)}."
        return [
            (f"Profiles of {self.name}", "\n".join(facts)),
            ("Doubts", "\n".join(self.doubts)),
            ("Intervals", self._shown()),
            ("Verdict", verdict),
        ]

    def _shown(self) -> pd.DataFrame:
        rows = []
        for row in self.intervals[:_MOST_ROWS].itertuples():
            sides = np.compress([row.bounded_below, row.bounded_above], ["below", "above"])
            held = "no, the prior does" if np.isfinite(row.data_share) else "no"
            bounded = (held, f"only {''.join(sides)}", "yes")[len(sides)]
            bounded = "unknown" if self._is_lost[row.Index] else bounded
            figures = (
                number(f, row.upper - row.lower) for f in (row.estimate, row.lower, row.upper)
            )
            rows.append((row.Index, *figures, bounded))
        shown = pd.DataFrame(rows, columns=["", "estimate", "lower", "upper", "data bound it"])
        if rest := len(self.intervals) - len(shown):
            shown.attrs["footer"] = f"... and {rest:,} more; see .intervals"
        return shown
