"""The result of `suggest`."""

from dataclasses import dataclass

import pandas as pd

from credo.judgements.base import Judgement
from credo.results.sections import Sections, Summarised

_MOST_ROWS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Suggestions(Summarised):
    """Questions, the most useful first. Each is judged as if it alone were asked next.

    Attributes:
        table: For each, the share of the hyperparameters' remaining variance that it `settles`,
            and which of them it `chiefly` bears on.
    """

    questions: list[Judgement]
    table: pd.DataFrame

    def _sections(self) -> Sections:
        shown = self.table[:_MOST_ROWS]
        shown = shown.assign(settles=[f"{share:.0%}" for share in shown.settles])
        if rest := len(self.table) - len(shown):
            shown.attrs["footer"] = f"... and {rest:,} more; see .table"
        return [("What to ask next", shown if len(shown) else "Every question has been asked.")]
