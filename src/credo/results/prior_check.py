"""The result of `check_priors`."""

from dataclasses import dataclass

import pandas as pd
import xarray as xr

from credo.results.sections import Sections, Summarised
from credo.text import listing, number

_RARE, _SENSITIVE = 0.01, 0.05
_MOST_ROWS = 20


@dataclass(frozen=True, eq=False, repr=False)
class PriorCheck(Summarised):
    """Each expert's prior against the data. A lone prior goes by the name "prior".

    Attributes:
        table: By expert and parameter: the `prior_median`; the posterior's `mean` and `sd`;
            `conflict_p`, the chance under the prior of data that move it so far; and ArviZ's
            `prior_sensitivity` and `likelihood_sensitivity`, which count from 0.05 up.
        conflict_p: For each expert, that chance for all parameters together.
        traces: The posterior under each.
    """

    table: pd.DataFrame
    conflict_p: dict[str, float]
    traces: dict[str, xr.DataTree]

    @property
    def conflicts(self) -> list[str]:
        """The experts whose priors gave such data under one chance in a hundred."""
        return [name for name, chance in self.conflict_p.items() if chance < _RARE]

    @property
    def sensitive(self) -> dict[str, list[str]]:
        """For each expert, the parameters whose posteriors depend on their prior."""
        rows = self.table.index[self.table.prior_sensitivity >= _SENSITIVE]
        return {name: [label for own, label in rows if own == name] for name in self.conflict_p}

    @property
    def doubts(self) -> list[str]:
        return [f"For {n}: {d}" for n, trace in self.traces.items() for d in trace.attrs["doubts"]]

    def _sections(self) -> Sections:
        attrs = next(iter(self.traces.values())).attrs
        facts = f"observed: {attrs['observed']}\nseed: {attrs['seed']}"
        sections: Sections = [(f"Priors of {attrs['model']} against the data", facts)]
        sections += [
            ("Doubts", "\n".join(self.doubts)),
            *((n, self._shown(n)) for n in self.traces),
        ]
        verdicts = [*map(self._verdict, self.traces), *self._comparison()]
        return [*sections, ("Verdict", "\n".join(verdicts))]

    def _shown(self, name: str) -> pd.DataFrame:
        table = self.table.loc[name]
        kept = table[table.index.isin(table.conflict_p.nsmallest(_MOST_ROWS).index)]
        rows = [
            (
                label,
                *(number(v, sd) for v in (median, mean, sd)),
                f"{p:.2g}",
                f"{a:.2f}",
                f"{b:.2f}",
            )
            for label, median, mean, sd, p, a, b in kept.itertuples()
        ]
        shown = pd.DataFrame(rows, columns=["", *table.columns])
        if rest := len(table) - len(kept):
            shown.attrs["footer"] = f"... and {rest:,} more; see .table"
        return shown

    def _verdict(self, name: str) -> str:
        chances, chance = self.table.loc[name].conflict_p, self.conflict_p[name]
        text = f"no conflict with the data (p = {chance:.2g})."
        if name in self.conflicts:
            worst = listing(chances.index[chances <= max(chances.min(), _RARE)])
            text = f"in conflict with the data (p = {chance:.2g}), most in {worst}."
        leaning = self.sensitive[name]
        return f"{name}: {text} " + (
            f"The conclusions on {listing(leaning)} depend on the prior."
            if leaning
            else "The conclusions hardly depend on the prior."
        )

    def _comparison(self) -> list[str]:
        if len(self.traces) < 2:
            return []
        groups = self.table.groupby("parameter", sort=False)
        gaps = (groups["mean"].max() - groups["mean"].min()) / groups["sd"].mean()
        return [
            f"The choice of expert moves a posterior mean by up to {gaps.max():.2g} standard "
            f"deviations, for {gaps.idxmax()}."
        ]
