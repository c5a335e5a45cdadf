"""Plots of a posterior and of its predictions, most of them drawn by ArviZ."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.lines import Line2D

from credo.errors import InputError
from credo.models.axes import DRAWS, stored_name
from credo.models.model import Model, source_of
from credo.models.survey import learned_priors, survey
from credo.plots.densities import span
from credo.plots.layout import EXPERT, FAINT, MODEL, Figure, Names, chosen, panels, plain, thinned
from credo.runtime.seeds import stream
from credo.simulation.simulator import Simulator
from credo.text import choices

_MOST_SITES, _MOST_ELEMENTS, _MOST_INTERVALS = 10, 24, 300
_FEWEST_DRAWS = 50


def traces(trace: xr.DataTree, names: Names = None) -> Figure:
    """Each site's density, and its draws chain by chain. By default, the ten smallest sites."""
    posterior = _group(trace, "posterior", "sample")
    sites = _sites(posterior, names, _MOST_SITES, lambda array: _elements(array) <= 100)
    groups = {"posterior": _varying(_first(posterior[sites], _MOST_ELEMENTS))}
    if "sample_stats" in trace.children:
        groups["sample_stats"] = _group(trace, "sample_stats", "sample")
    size = 10, 0.6 + 1.6 * len(groups["posterior"])
    return _by_arviz("plot_trace_dist", "Traces", groups, size)


def prior_posterior(model: Model, trace: xr.DataTree, names: Names = None) -> Figure:
    """The prior density of each parameter that has a proper one, with its posterior."""
    posterior, source = _group(trace, "posterior", "sample"), source_of(model)
    simulator = Simulator(source, found := survey(source))
    sites = [name for name in simulator.drawable if stored_name(name) in posterior]
    sites = [name for name in sites if names is not None or name in found.sites]
    if not sites:
        raise InputError("No site of the trace has a proper prior in this model.")
    shown = _sites(posterior[list(map(stored_name, sites))], names, _MOST_ELEMENTS)
    sites = [name for name in sites if stored_name(name) in shown]
    sampler = simulator.sampler(lambda outputs: [outputs["values"][name] for name in sites])
    made = sampler.draw(learned_priors(source, found), 4000, stream(0, "plot"))
    prior = dict(zip(map(stored_name, sites), made, strict=True))
    before: dict[str, Any] = {}
    after: dict[str, Any] = {}
    for name in shown:
        array = posterior[name]
        for index in itertools.islice(np.ndindex(array.shape[2:]), _MOST_ELEMENTS - len(after)):
            own, draws = array[:, :, *index], prior[name][:, *index]
            low, high = span(draws)  # or heavy tails leave too coarse a grid for the bulk
            if own.std() > 1e-14 * abs(own).max():
                places = ", ".join(str(own[axis].item()) for axis in array.dims[2:])
                label = f"{name}[{places}]".removesuffix("[]").replace("/", ".")
                after[label] = DRAWS, own.values.astype(float)
                before[label] = (
                    DRAWS,
                    np.where((low <= draws) & (draws <= high), draws, np.nan)[None],
                )
    groups = {"prior": xr.Dataset(before), "posterior": xr.Dataset(after)}
    size = 2 + 2.5 * min(len(after), 4), 0.8 + 2 * -(-len(after) // 4)
    figure = _by_arviz("plot_prior_posterior", "Prior and posterior", groups, size, kind="kde")
    for axes, (_, draws) in zip(figure.axes, after.values(), strict=False):
        # A wide prior is shown only near the posterior, which would otherwise be a mere spike.
        (low, high), (left, right) = span(draws.ravel()), axes.get_xlim()
        axes.set_xlim(max(left, low - 3 * (high - low)), min(right, high + 3 * (high - low)))
    return figure


def intervals(result: xr.DataTree, site: str | None = None, against: str | None = None) -> Figure:
    """The 50% and 90% intervals of a site, element by element, with the observed data.

    Args:
        result: Of `predict` or of `sample`.
        site: By default, a predicted outcome. Of a trace, any site that is shaped like the data.
        against: The observed site, if there are several.
    """
    draws, data = _beside_data(result, site, against)
    title = f"{draws.name} against the data" if site else f"Predictions of {draws.name}"
    if data.size > _MOST_INTERVALS:
        title += f" (the first {_MOST_INTERVALS} of {data.size:,})"
    groups = {
        "posterior_predictive": _first(draws.to_dataset(), _MOST_INTERVALS),
        "observed_data": _first(data.rename(draws.name).to_dataset(), _MOST_INTERVALS),
    }
    figure = _by_arviz(
        "plot_ppc_interval", title, groups, (8, 3.6), ci_probs=(0.5, 0.9), ci_kind="eti"
    )
    axes, labels = figure.axes[0], groups["observed_data"][data.dims[0]].values
    axes.set_xlabel(plain(data.dims[0]))
    step = len(labels) // 12 + 1
    axes.set_xticks(range(0, len(labels), step), [plain(label, 12) for label in labels[::step]])
    return _with_key(figure, "50% and 90%", marker="o", linestyle="")


def predictive_check(predictions: xr.DataTree, site: str | None = None) -> Figure:
    """The distribution of the observed outcomes, among those of fifty predicted data sets."""
    draws, data = _beside_data(predictions, site, site)
    groups = {"posterior_predictive": draws.to_dataset(), "observed_data": data.to_dataset()}
    count = min(50, draws.sizes["chain"] * draws.sizes["draw"])
    figure = _by_arviz(
        "plot_ppc_dist", "Predictive check", groups, (7, 3.6), kind="ecdf", num_samples=count
    )
    return _with_key(figure, "predicted")


def residuals(predictions: xr.DataTree, site: str | None = None) -> Figure:
    """Observed less predicted, with 90% intervals, against the mean prediction."""
    draws, data = _beside_data(predictions, site, site)
    values = draws.values.reshape(-1, data.size)
    mean, observed = values.mean(0), data.values
    figure, each = panels(
        "Residuals", [str(data.name)], "mean prediction", "observed less predicted"
    )
    (axes,) = each.values()
    axes.axhline(0, color=FAINT, linewidth=1)
    if data.size <= _MOST_INTERVALS:
        low, high = np.quantile(values, [0.05, 0.95], axis=0)
        axes.vlines(mean, observed - high, observed - low, color=MODEL, alpha=0.5)
    axes.plot(mean, observed - mean, "o", color=EXPERT, ms=4 if data.size < 100 else 1.5)
    return figure


def _by_arviz(
    plot: str, title: str, groups: dict[str, xr.Dataset], size: Any, **settings: Any
) -> Figure:
    import arviz_plots  # slow to import, and not needed for the other plots
    from matplotlib import pyplot

    figure_kwargs = {"figsize": size, "dpi": 120, "layout": "constrained", "FigureClass": Figure}
    tree = xr.DataTree.from_dict(groups)
    with pyplot.rc_context({"text.parse_math": False}):
        collection = getattr(arviz_plots, plot)(
            tree, backend="matplotlib", figure_kwargs=figure_kwargs, **settings
        )
        figure = collection.get_viz("figure")
        figure.suptitle(title, fontsize=12, fontweight="bold")
    pyplot.close(figure)  # like the other plots, it stays out of pyplot's global list
    return figure


def _with_key(figure: Figure, label: str, **data_style: Any) -> Figure:
    keys = (
        Line2D([], [], color="C0", label=label),
        Line2D([], [], color="k", label="observed", **data_style),
    )
    figure.legend(handles=keys, loc="outside right center", frameon=False, fontsize=9)
    return figure


def _group(result: xr.DataTree, name: str, verb: str) -> xr.Dataset:
    if not isinstance(result, xr.DataTree) or name not in result.children:
        raise InputError(f"This plot takes a result of {verb} that has the group {name!r}.")
    return _with_chains(result.children[name].to_dataset())


def _with_chains(group: xr.Dataset) -> xr.Dataset:
    return group.expand_dims("chain") if {"draw"} == set(DRAWS) & set(group.dims) else group


def _elements(array: xr.DataArray) -> int:
    return int(np.prod([size for axis, size in array.sizes.items() if axis not in DRAWS]))


def _sites(
    group: xr.Dataset,
    names: Names,
    most: int,
    fits: Callable[[xr.DataArray], bool] = lambda _: True,
) -> list[str]:
    known = [str(name) for name in group.data_vars]
    if names is not None:
        return chosen(known, names)
    by_size = sorted(known, key=lambda name: _elements(group[name]))
    return [n for n in known if n in by_size[:most] and (fits(group[n]) or n == by_size[0])]


def _first(group: xr.Dataset, most: int) -> xr.Dataset:
    return group.isel({axis: slice(most) for axis in group.dims if axis not in DRAWS})


def _varying(group: xr.Dataset) -> xr.Dataset:
    """Flatten sites with constant elements, such as a correlation matrix, to those that vary."""
    arrays = {}
    for name, array in group.data_vars.items():
        values = array.values.reshape(*array.shape[:2], -1).astype(float)
        varies = values.std((0, 1)) > 1e-14 * abs(values).max((0, 1))
        if varies.any():
            flat = xr.DataArray(values[..., varies], dims=(*DRAWS, f"{name}_element"))
            arrays[name] = array if varies.all() else flat
    return xr.Dataset(arrays)


def _beside_data(
    result: xr.DataTree, site: str | None, against: str | None
) -> tuple[xr.DataArray, xr.DataArray]:
    """A site's draws and the data to compare them with, along one axis, less masked outcomes."""
    observed = _group(result, "observed_data", "sample or predict")
    kinds = "posterior", "prior", "prior_predictive", "posterior_predictive"
    groups = [_group(result, kind, "predict") for kind in kinds if kind in result.children]
    drawn = {str(name): array for group in groups for name, array in group.data_vars.items()}
    outcomes = [str(name) for name in observed.data_vars]
    if against is None:
        against = site if site in outcomes else max(outcomes, key=lambda n: observed[n].size)
    if against not in outcomes:
        raise InputError(f"Site {against!r} is not observed. {choices(against, outcomes)}")
    if (site := site or against) not in drawn:
        advice = "Pass the result of predict(model, trace), or name a site. " * (site == against)
        raise InputError(f"There are no draws of {site!r}. {advice}{choices(site, drawn)}")
    draws, data = drawn[site], observed[against]
    if draws.shape[2:] != data.shape:
        raise InputError(
            f"Site {site!r} has shape {draws.shape[2:]}, and the data {against!r} {data.shape}. "
            "For intervals without data, use arviz.plot_forest."
        )
    kept = np.flatnonzero(np.isfinite(data.values))
    axis = str(data.dims[0]) if data.ndim == 1 else "element"
    labels = {axis: data[axis].values[kept] if data.ndim == 1 else kept}
    draws = thinned(draws, _FEWEST_DRAWS)
    values = draws.values.reshape(*draws.shape[:2], -1)
    values = values if len(kept) == data.size else values[..., kept]
    return (
        xr.DataArray(values, labels, (*DRAWS, axis), site),
        xr.DataArray(data.values.ravel()[kept], labels, (axis,), against),
    )
