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


def _summary(posterior: xr.DataTree) -> pd.DataFrame | str:
    """The smallest sites, as many as fit."""
    shapes = {str(name): array.shape[2:] for name, array in posterior.data_vars.items()}
    shown, room = {}, _MOST_ROWS
    for name in sorted(shapes, key=lambda name: np.prod(shapes[name])):
        if (room := room - int(np.prod(shapes[name]))) >= 0:
            shown[name] = np.asarray(posterior[name])
    shown = {name: shown[name] for name in shapes if name in shown}
    rest = [with_shape(name, shape) for name, shape in shapes.items() if name not in shown]
    footer = f"Not shown: {listing(rest)}. See arviz.summary." if rest else ""
    rows = []
    checks = mixing(shown) if shown else pd.DataFrame()
    for name, array in shown.items():
        series = array.reshape(array.shape[0] * array.shape[1], -1).T.astype(float)
        for label, draws in zip(element_names(name, array.shape[2:]), series, strict=True):
            with np.errstate(all="ignore"):
                sd, own = draws.std(), checks.loc[label]
                figures = draws.mean(), sd, *np.quantile(draws, [0.05, 0.95])
            sizes = f"{own.ess_bulk:.0f}", f"{own.ess_tail:.0f}", f"{own.r_hat:.3f}"
            rows.append([label, *(number(figure, sd) for figure in figures), *sizes])
    if not rows:
        return footer
    table = pd.DataFrame(
        rows, columns=["", "mean", "sd", "5%", "95%", "ess_bulk", "ess_tail", "r_hat"]
    )
    table.attrs["footer"] = footer
    return table.replace("nan", "")
