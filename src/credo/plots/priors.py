"""What was learned, and what it implies."""

import itertools
from math import prod

import numpy as np
import xarray as xr
from matplotlib.ticker import PercentFormatter
from scipy.stats import rankdata

from credo.errors import InputError
from credo.plots.densities import density, span, use_log_scale_if_needed
from credo.plots.fitting import group
from credo.plots.layout import (
    EXPERT,
    FAINT,
    MODEL,
    MOST_PANELS,
    UNMET,
    Figure,
    Names,
    chosen,
    figure_of,
    legend,
    panels,
    plain,
    thinned,
    tidy,
)
from credo.results.elicitation import Elicitation
from credo.results.panel import Panel
from credo.results.ranking import Ranking
from credo.simulation.prior import Prior
from credo.text import element_names, elements

_MOST_PAIRED, _MOST_NUMBERS = 6, 2**22


def feedback(result: Elicitation, names: Names = None) -> Figure:
    """The expert against the model: each target's distribution function, with what was said.

    Statements that are no point on such a curve, like a mean, share a last panel.
    """
    targets, table = group(result, "targets"), result.feedback
    values, probs = targets.said_value.values, targets.said_probability.values
    about, is_met = targets.said_target.values, table.met.to_numpy()
    wanted = chosen(targets.target.values, names)
    labels = [label for label in wanted if np.isfinite(values[about == label]).any()]
    is_other = np.isnan(values) & np.isin(about, wanted)
    other = ["other statements"] * int(is_other.any())
    figure, each = panels(
        "Expert against model", labels[: MOST_PANELS - len(other)] + other if other else labels
    )
    for label in each.keys() - other:
        axes, own = each[label], (about == label) & np.isfinite(values)
        draws = np.sort(targets.draws.sel(target=label).values)
        low, high = span(draws)
        low, high = min(low, values[own].min()), max(high, values[own].max())
        if draws[0] > 0 and use_log_scale_if_needed(axes, values[own]):
            low = min(np.quantile(draws, 0.01, method="lower"), values[own].min())
        shown = (draws >= low) & (draws <= high)
        shares = np.arange(1, len(draws) + 1) / len(draws)
        axes.step(draws[shown], shares[shown], where="post", color=MODEL, label="model")
        for rows, colour, name in (
            (own & is_met, EXPERT, "expert"),
            (own & ~is_met, UNMET, "not met"),
        ):
            if rows.any():
                axes.plot(values[rows], probs[rows], "o", color=colour, ms=4.5, label=name)
        axes.set(ylim=(-0.04, 1.04), yticks=[0, 0.25, 0.5, 0.75, 1])
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    if labels:
        figure.supylabel("probability at or below", fontsize=9)
    if other:
        rows = table[is_other].sort_values("gap", key=abs).tail(8)
        axes, places = each[other[0]], np.arange(len(rows))
        axes.axvline(0, color=EXPERT, linewidth=1, label="as said")
        axes.scatter(rows.gap, places, color=np.where(rows.met, MODEL, UNMET), zorder=3)
        axes.set_yticks(
            places, [plain(f"{r.statement} of {r.judgement}", 22) for r in rows.itertuples()]
        )
        reach = max(0.1, 1.2 * np.nan_to_num(rows.gap.abs().max()))
        axes.set(xlim=(-reach, reach), ylim=(-0.5, len(rows) - 0.5))
        axes.set_xlabel("gap", fontsize=8)
        figure.set_figwidth(figure.get_figwidth() + 1.2)
    legend(figure)
    return figure


def marginals(learned: Elicitation | Prior, names: Names = None) -> Figure:
    """The prior density of each parameter."""
    return _densities("Prior marginals", _prior_draws(_prior(learned)), names)


def predictive(learned: Elicitation | xr.DataTree, names: Names = None) -> Figure:
    """The prior predictive density of each target of an elicitation, or each outcome of `predict`.

    `names` may also ask for any other site.
    """
    tree = learned.results if isinstance(learned, Elicitation) else learned
    if not isinstance(tree, xr.DataTree):
        raise InputError(
            f"This plot takes the result of elicit or predict, not {type(tree).__name__}."
        )
    groups = [
        {str(site): array.variable for site, array in tree[name].data_vars.items()}
        for name in ("prior", "prior_predictive")
        if name in tree.children
    ]
    if "targets" in tree.children:
        targets = tree.children["targets"].to_dataset()
        draws = targets["draws"].expand_dims("chain", 1).variable
        groups.append(dict(zip(targets["target"].values, draws, strict=True)))
    arrays = groups[-1] if names is None else {n: a for each in groups for n, a in each.items()}
    places = {
        label: (name, at)
        for name, array in arrays.items()
        for at, label in enumerate(element_names(name, array.shape[2:]))
    }
    figure, each = panels("Prior predictive", chosen(places, names))
    for name, labels in itertools.groupby(each, lambda label: places[label][0]):
        own, shape = list(labels), arrays[name].shape[2:]
        rows = 1 + max(places[label][1] for label in own) // prod(shape[1:])
        values = thinned(arrays[name], 500)[(0, slice(None), slice(rows))[: 2 + len(shape)]].values
        for label in own:
            density(each[label], values.reshape(len(values), -1)[:, places[label][1]], MODEL)
    return figure


def averaging(learned: Elicitation | Prior, names: Names = None) -> Figure:
    """Each replicate's weight and marginals, and their weighted average."""
    prior = _prior(learned)
    average, parts = _prior_draws(prior), list(map(_prior_draws, prior.components))
    weights = "weight of each replicate"
    figure, each = panels("Averaged prior", [weights, *chosen(average, names)])
    bars = each.pop(weights)
    bars.bar(np.arange(len(parts)), prior.weights, color=FAINT)
    bars.set_xlim(-1, len(parts))
    bars.set_xticks(np.arange(len(parts))[:: len(parts) // 8 + 1])
    for label, axes in each.items():
        density(axes, average[label], MODEL, label="average")
        for part in parts:
            density(axes, part[label], FAINT, fill=False, label="replicates")
    legend(figure)
    return figure


def joint(learned: Elicitation | Prior, names: Names = None) -> Figure:
    """Pairs of parameters; for more than six, the matrix of their rank correlations."""
    draws = _prior_draws(_prior(learned))
    labels = chosen(draws, names)
    if len(labels) > _MOST_PAIRED:
        return _correlations({label: draws[label] for label in labels})
    count = len(labels)
    figure = figure_of("Joint prior", max(1.7 * count + 0.6, 4.5), max(1.6 * count + 0.8, 3.3))
    for row, column in zip(*np.tril_indices(count), strict=True):
        axes = tidy(figure.add_subplot(count, count, int(row * count + column + 1)))
        across, up = draws[labels[column]], draws[labels[row]]
        if row == column:
            density(axes, across, MODEL)
        else:
            axes.plot(across[:2000], up[:2000], ".", color=MODEL, ms=2, alpha=0.3)
            if not use_log_scale_if_needed(axes, across):
                axes.set_xlim(span(across))
            axes.set_ylim(span(up))
        axes.tick_params(labelbottom=row == count - 1, labelleft=column == 0)
        if row == count - 1:
            axes.set_xlabel(plain(labels[column], 18))
        if column == 0 and row:
            axes.set_ylabel(plain(labels[row], 18))
    return figure


def _correlations(draws: dict[str, np.ndarray]) -> Figure:
    labels = list(draws)[:MOST_PANELS]
    cut = f" of the first {len(labels)}" if len(labels) < len(draws) else ""
    side = 3.5 + 0.13 * len(labels)
    figure = figure_of(f"Joint prior: rank correlations{cut}", side + 1, side)
    axes = figure.add_subplot()
    with np.errstate(invalid="ignore"):  # a constant element has no correlation
        matrix = np.corrcoef(rankdata([draws[label] for label in labels], axis=1))
    figure.colorbar(axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1), shrink=0.7)
    axes.set_xticks(range(len(labels)), map(plain, labels), rotation=90, fontsize=8)
    axes.set_yticks(range(len(labels)), map(plain, labels), fontsize=8)
    return figure


def _densities(title: str, draws: dict[str, np.ndarray], names: Names) -> Figure:
    figure, each = panels(title, chosen(draws, names))
    for label, axes in each.items():
        density(axes, draws[label], MODEL)
    return figure


def _prior(learned: Elicitation | Prior) -> Prior:
    prior = learned.prior if isinstance(learned, Elicitation | Panel | Ranking) else learned
    if not isinstance(prior, Prior):
        raise InputError(
            f"This plot takes the result of elicit or a Prior, not {type(prior).__name__}."
        )
    if not prior.parameters:
        raise InputError("The model has no parameters to plot: all of its sites are outcomes.")
    return prior


def _prior_draws(prior: Prior) -> dict[str, np.ndarray]:
    return elements(prior.illustration(_MOST_NUMBERS))
