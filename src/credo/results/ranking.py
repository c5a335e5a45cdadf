"""The result of `elicit_quantity`."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pandas as pd
from numpyro.distributions import Distribution

from credo.errors import InputError
from credo.results.sections import Sections, Summarised
from credo.simulation.prior import Prior
from credo.text import choices, number

_MOST_COLUMNS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Summarised):
    """Families fitted to one quantity, best first. `ranking["gamma"]` is that family's `Prior`.

    Attributes:
        table: For each family, its `settings`, its `error` as the root mean square gap in
            probability, and whether every statement is `met`.
        feedback: What was `said`, beside what each family implies.
        doubts: Reasons not to trust this result. Each was raised as a `ConvergenceWarning`.
    """

    name: str
    table: pd.DataFrame
    feedback: pd.DataFrame
    doubts: list[str]
    _makers: Mapping[str, Callable[[], Prior]]

    def __getitem__(self, family: str) -> Prior:
        if family not in self._makers:
            raise InputError(f"No family {family!r} was fitted. {choices(family, self._makers)}")
        return self._makers[family]()

    @property
    def family(self) -> str:
        """The best. Of those that fit equally well, the simplest and most usual."""
        return self.table.index[0]

    @functools.cached_property
    def prior(self) -> Prior:
        return self[self.family]

    @property
    def distribution(self) -> Distribution:
        """The best fit, for NumPyro or for a `Parameter`."""
        return self.prior[self.name]

    def _sections(self) -> Sections:
        rows = [
            (
                family,
                ", ".join(
                    f"{n}={number(v, settings.get('scale', 0))}" for n, v in settings.items()
                ),
                f"{error:.4f}",
                "yes" if met else "NO",
            )
            for family, settings, error, met in self.table.itertuples()
        ]
        shown = self.feedback.iloc[:, : 2 + _MOST_COLUMNS].set_index("statement")
        spread = shown.said.std(ddof=0)
        return [
            (f"Families for {self.name}", self.prior.code("numpyro")),
            ("Doubts", "\n".join(self.doubts)),
            ("Ranking", pd.DataFrame(rows, columns=["family", "settings", "error", "met"])),
            ("Said against implied", shown.map(lambda value: number(value, spread)).reset_index()),
        ]
