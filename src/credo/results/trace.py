"""The result of `sample`."""

import numpy as np
import pandas as pd
import xarray as xr

from credo.results.mixing import mixing
from credo.results.sections import Sections, as_html, as_text
from credo.text import counted, element_names, listing, number, with_shape

_MOST_ROWS = 40


class Trace(xr.DataTree):
    """A DataTree in ArviZ's schema, which prints as a summary of its posterior."""

    __slots__ = ()

    def _sections(self) -> Sections | None:
        posterior, attrs = self.children.get("posterior"), self.attrs
        if posterior is None or "method" not in attrs:
            return None
        if any(array.dims[:2] != ("chain", "draw") for array in posterior.data_vars.values()):
            return None
        chains, draws = posterior.sizes["chain"], posterior.sizes["draw"]
        facts = {"observed": attrs["observed"], "method": attrs["method"], "seed": attrs["seed"]}
        facts["groups"] = listing(self.children)
        return [
            (
                f"Posterior of {attrs['model']}: {counted(chains, 'chain')} of "
                + counted(draws, "draw"),
                "\n".join(f"{title}: {fact}" for title, fact in facts.items()),
            ),
            ("Doubts", "\n".join(attrs["doubts"])),
            ("Summary", _summary(posterior) if chains * draws else ""),
            ("Verdict", "\n".join([attrs["verdict"], *attrs["adjustments"]])),
        ]

    def __repr__(self) -> str:  # type: ignore[override]
        sections = self._sections()
        return as_text(sections) if sections else super().__repr__()

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return as_html(self._sections() or []) + super()._repr_html_()


def statistics(posterior: xr.DataTree, room: int) -> tuple[pd.DataFrame, list[str]]:
    """Of the smallest sites, as many as there is `room` for; and the sites left out."""
    shapes = {str(name): array.shape[2:] for name, array in posterior.data_vars.items()}
    shown = {}
    for name in sorted(shapes, key=lambda name: np.prod(shapes[name])):
        if (room := room - int(np.prod(shapes[name]))) >= 0:
            shown[name] = np.asarray(posterior[name])
    shown = {name: shown[name] for name in shapes if name in shown}
    rows = {}
    for name, array in shown.items():
        series = array.reshape(array.shape[0] * array.shape[1], -1).T.astype(float)
        for label, draws in zip(element_names(name, array.shape[2:]), series, strict=True):
            with np.errstate(all="ignore"):
                rows[label] = draws.mean(), draws.std(), *np.quantile(draws, [0.05, 0.95])
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["mean", "sd", "5%", "95%"])
    if rows:
        mixed = mixing(shown, posterior.attrs.get("superchains", 0))
        table = table.join(mixed[["ess_bulk", "ess_tail", "r_hat"]])
    return table, [with_shape(name, shape) for name, shape in shapes.items() if name not in shown]


def _summary(posterior: xr.DataTree) -> pd.DataFrame | str:
    table, rest = statistics(posterior, _MOST_ROWS)
    footer = f"Not shown: {listing(rest)}. See arviz.summary." if rest else ""
    rows = [
        [label, *(number(f, figures[1]) for f in figures), f"{bulk:.0f}", f"{tail:.0f}", f"{r:.3f}"]
        for label, *figures, bulk, tail, r in table.itertuples()
    ]
    if not rows:
        return footer
    shown = pd.DataFrame(rows, columns=["", *table.columns])
    shown.attrs["footer"] = footer
    return shown.replace("nan", "")
