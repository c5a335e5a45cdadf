"""Figures, panels and colours."""

import io
import textwrap
from collections.abc import Iterable, Sequence
from math import ceil
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure as PlainFigure
from matplotlib.ticker import MaxNLocator

from credo.errors import InputError
from credo.runtime.checks import one_or_many
from credo.text import choices

MODEL, EXPERT, UNMET, FAINT = "#0072b2", "#222222", "#d55e00", "#9a9a9a"
_MOST_NUMBERS = 2**24
MOST_PANELS = 64

type Names = str | Iterable[str] | None


class Figure(PlainFigure):
    """It stays out of pyplot's global list, so it has to tell notebooks how to show it."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def plain(text: object, width: int = 28) -> str:
    """Wrap a user's text, and keep Matplotlib from reading it as a formula."""
    return textwrap.fill(str(text), width, max_lines=3, placeholder="...").replace("$", r"\$")


def figure_of(title: str, width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), dpi=120, layout="constrained")
    figure.suptitle(title, fontsize=12, fontweight="bold")
    return figure


def tidy(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return axes


def panels(
    title: str, labels: Sequence[str], x: str = "", y: str = ""
) -> tuple[Figure, dict[str, Axes]]:
    """A titled panel for each label, up to a number that can still be read."""
    if len(labels) > MOST_PANELS:
        title += f" (the first {MOST_PANELS} of {len(labels):,}; choose with names=)"
    labels = labels[:MOST_PANELS]
    rows = ceil(len(labels) / max(5 if len(labels) < 6 else 4, ceil(len(labels) ** 0.5)))
    columns = ceil(len(labels) / rows)
    figure = figure_of(title, max(2.5 * columns + 0.4, 5.5), max(1.9 * rows + 1.0, 3.3))
    if x:
        figure.supxlabel(x, fontsize=9)
    if y:
        figure.supylabel(y, fontsize=9)
    made = {}
    for index, label in enumerate(labels):
        made[label] = tidy(figure.add_subplot(rows, columns, index + 1))
        made[label].set_title(plain(label), fontsize=10)
    return figure, made


def legend(figure: Figure) -> None:
    """One legend for all panels."""
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    figure.set_figwidth(figure.get_figwidth() + 1.4)
    figure.legend(
        list(entries.values()), list(entries), loc="outside right center", frameon=False, fontsize=9
    )


def chosen(labels: Iterable[str], names: Names) -> list[str]:
    """The labels that `names` asks for; "b" asks for "b[0]", "b[1]" and so on."""
    labels = list(labels)
    if names is None:
        return labels
    picked = []
    for name in one_or_many(names):
        if not (found := [text for text in labels if name in (text, text.partition("[")[0])]):
            raise InputError(f"There is nothing called {name!r} to plot. {choices(name, labels)}")
        picked += found
    if not picked:
        raise InputError("names is empty, so there is nothing to plot.")
    return list(dict.fromkeys(picked))


def thinned(array: Any, fewest: int) -> Any:
    """Evenly spread draws of a huge site, as many as can be held, but no fewer than `fewest`."""
    chains, draws = array.shape[:2]
    wanted = max(_MOST_NUMBERS * draws // max(array.size, 1), -(-fewest // chains))
    return array[:, :: max(draws // wanted, 1)]
