"""Where experts disagree."""

import numpy as np
from matplotlib import colormaps

from credo.errors import InputError
from credo.plots.densities import density, use_log_scale_if_needed
from credo.plots.layout import UNMET, Figure, Names, chosen, legend, panels, plain
from credo.results.panel import DISAGREEMENT, Panel

_COLOURS = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#222222",
    *colormaps["tab20b"](range(20)),
)


def disagreement(panel: Panel, names: Names = None) -> Figure:
    """Each expert's prior for the parameters and the shared targets, the most disputed first."""
    if not isinstance(panel, Panel):
        raise InputError(f"This plot takes the result of elicit_panel, not {type(panel).__name__}.")
    gaps = panel.disagreement.gap
    figure, each = panels("Where the experts disagree", chosen(gaps.index, names))
    draws = {name: fit.draws for name, fit in panel.experts.items()}
    for label, axes in each.items():
        use_log_scale_if_needed(axes, np.hstack([own[label] for own in draws.values()]))
        for at, (name, own) in enumerate(draws.items()):
            density(
                axes,
                own[label],
                _COLOURS[at % len(_COLOURS)],
                label=plain(name, 16).lstrip("_"),
                may_rescale=False,
            )
        colour = UNMET if gaps[label] > DISAGREEMENT else "black"
        axes.set_title(f"{plain(label)}\ngap {gaps[label]:.0%}", fontsize=10, color=colour)
    legend(figure)
    return figure
