"""Draw from a model's posterior."""

import functools
import os
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
import xarray as xr

from credo.density.compiled import density_of
from credo.density.density import Density
from credo.errors import ConvergenceWarning, InputError
from credo.models.axes import Axes
from credo.models.model import Model
from credo.problems.problem import Problem
from credo.results.optimum import Optimum
from credo.runtime.checkpoints import opened
from credo.runtime.checks import whole_number
from credo.runtime.progress import Progress
from credo.runtime.provenance import as_arguments, versions
from credo.runtime.seeds import resolve_seed
from credo.runtime.tasks import engaged
from credo.sampling.doubts import missed_modes
from credo.sampling.job import Job
from credo.sampling.layout import Layout
from credo.sampling.mcmc import run_hmc, run_nuts
from credo.sampling.methods import HMC, NUTS, Method, Variational
from credo.sampling.record import record
from credo.sampling.variational import approximate
from credo.text import listing

_RUN: dict[type, Any] = {NUTS: run_nuts, HMC: run_hmc, Variational: approximate}
_MAX_DRAWS, _MOST_CHAINS, _MOST_DRAWS = 10_000, 1024, 10**9


def sample(
    model: Model | Problem,
    *,
    chains: int | None = None,
    draws: int | None = None,
    warmup: int | None = None,
    method: Method | None = None,
    start: Optimum | Mapping[str, Any] | None = None,
    check: bool = True,
    max_draws: int | None = None,
    log_likelihood: bool = False,
    log_prior: bool = False,
    dims: Mapping[str, Sequence[str]] | None = None,
    coords: Mapping[str, Any] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
) -> xr.DataTree:
    """Draw from the posterior, and return a DataTree that ArviZ reads.

    Ctrl-C returns the draws that are finished, with `attrs["interrupted"]` set.

    Args:
        chains, draws: By default 4 chains of at least 1,000 draws. If neither is given and the
            model is large enough to run on a GPU, up to 64 chains of at least 250.
        warmup: Draws for tuning, which are not kept. By default, as many as help.
        method: `NUTS()`, the default, `HMC(step_size, steps)` or `Variational()`.
        start: The result of `optimize`, or a value of each parameter. All chains start near it,
            and no other mode is looked for.
        check: Take smaller steps after divergences, and go on until every R-hat is at most 1.01 and
            every effective sample size at least 400. If False, take exactly `draws`, unchecked.
        max_draws: The most for each chain; 10,000 by default, or `draws` if that is more.
        log_likelihood, log_prior: Add these pointwise groups, for `arviz.loo` and `arviz.psense`.
        dims: Names for the axes of sites, where plates give none.
        coords: Labels for named axes.
        checkpoint: A file to keep the draws in as they come. The same call goes on from it, and
            ends as if it had never stopped.
        seed: Fresh, and recorded in `attrs`, if absent.
        progress: By default it is shown after a second, in a terminal or a notebook.
        executor: Where chains run; by default on threads.

    Warns:
        ConvergenceWarning: For each entry of the result's `attrs["doubts"]`.
    """
    method = NUTS() if method is None else method
    if type(method) not in _RUN:
        raise InputError(
            "method must be credo.NUTS(), credo.HMC(step_size, steps) or credo.Variational(), "
            f"not {method!r}."
        )
    chains = None if chains is None else whole_number(chains, "chains", most=_MOST_CHAINS)
    draws = None if draws is None else whole_number(draws, "draws", most=_MOST_DRAWS)
    warmup = None if warmup is None else whole_number(warmup, "warmup", 0, _MOST_DRAWS)
    fresh, density = resolve_seed(seed), density_of(model, check)
    layout = Layout.of(density, chains, draws, getattr(method, "vectorised", None))
    chains, draws = layout.chains, layout.draws
    most = (
        max(draws, _MAX_DRAWS) if max_draws is None else whole_number(max_draws, "max_draws", draws)
    )
    if density.unknown and (log_likelihood or log_prior):
        raise InputError(
            "Pointwise log densities need values of every site, and there are none for "
            f"{listing(sorted(density.unknown))}: discrete sites in a scan are only summed over."
        )
    axes = Axes(density.found, dims or {}, coords or {})
    words = as_arguments(chains=chains, draws=draws, warmup=warmup, method=method)
    words += ", " + as_arguments(check=check, max_draws=most)
    with (
        opened(checkpoint) as kept,
        engaged(executor) as executor,
        Progress(progress) as bars,
        np.errstate(all="ignore"),
    ):
        seed = kept.seed if seed is None and kept and kept.seed is not None else fresh
        report = functools.partial(bars.update, "sample")
        settings = layout, most, warmup, check, seed, _position(density, start)
        job = Job(density, *settings, executor, report, words, kept)
        drawn = _RUN[type(method)](job, method)
    drawn.adjustments.extend(density.remarks)
    if isinstance(start, Optimum) and check:
        drawn.doubts.extend(missed_modes(density, drawn.points, start.rivals))
    trace = record(density, drawn, axes, seed, log_likelihood, log_prior)
    if layout.superchains and not isinstance(method, Variational):
        trace.children["posterior"].attrs["superchains"] = layout.superchains
    trace.attrs.update(settings=words, versions=versions())
    for doubt in drawn.doubts:
        warnings.warn(doubt, ConvergenceWarning, stacklevel=2)
    return trace


def _position(density: Density, start: Optimum | Mapping[str, Any] | None) -> np.ndarray | None:
    if start is None:
        return None
    values = start.best if isinstance(start, Optimum) else start
    if not isinstance(values, Mapping):
        raise InputError(f"start must be the result of optimize, or named values, not {start!r}.")
    naming = density.naming
    vectors = naming.rows(values)
    if len(vectors) > 1:
        raise InputError("start takes one value of each parameter.")
    position = density.locate(vectors)[0]
    if lost := [name for name, b in density.blocks.items() if np.isnan(position[b.span]).any()]:
        raise InputError(f"start needs a value within the bounds of {listing(map(repr, lost))}.")
    return position
