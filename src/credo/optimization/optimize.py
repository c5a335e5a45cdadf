"""Find the mode of a model or a problem."""

import contextlib
import functools
import os
import time
import warnings
from concurrent.futures import Executor
from numbers import Number
from typing import Any

import numpy as np

from credo.density.compiled import surface_of
from credo.density.surface import Surface
from credo.errors import ConvergenceWarning
from credo.models.model import Model
from credo.optimization.record import record
from credo.optimization.search import Search
from credo.optimization.starts import drawn, given
from credo.problems.problem import Problem
from credo.results.optimum import Optimum
from credo.runtime.blas import one_blas_thread
from credo.runtime.checkpoints import Checkpoint, opened
from credo.runtime.checks import positive_number, whole_number
from credo.runtime.progress import Progress
from credo.runtime.provenance import as_arguments
from credo.runtime.seeds import resolve_seed
from credo.runtime.tasks import engaged

_STARTS, _MAX_STARTS, _MOST_STARTS = 20, 320, 10**6
_PROBES = 8


def optimize(
    model: Model | Problem,
    *,
    starts: Any = None,
    max_starts: int | None = None,
    maximum_likelihood: bool = False,
    time_limit: float | None = None,
    check: bool = True,
    checkpoint: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
) -> Optimum:
    """Find the mode of the posterior density as declared, by descents from many starts.

    Ctrl-C returns what has been found so far.

    Args:
        starts: How many to draw from the priors, or from the box where there is none. Or the points
            themselves: named values, a list or a table of them, an array, or an earlier result.
            By default 20, and more for as long as only one has reached the best value.
        max_starts: The cap on that; 320 by default. If `starts` is given, there are no more unless
            this is given too.
        maximum_likelihood: Leave the priors out. They still set the bounds and draw the starts.
        time_limit: Seconds after which the search ends with what it has.
        check: Compare supplied gradients with finite differences first.
        checkpoint: A file to keep the descents in as they go. The same call goes on from it, and
            ends as if it had never stopped.
        seed: Fresh, and recorded, if absent.
        progress: By default it is shown after a second, in a terminal or a notebook.
        executor: Where starts run; by default on all cores, once that pays.

    Warns:
        ConvergenceWarning: For each of the result's `doubts`.
    """
    began, fresh = time.monotonic(), resolve_seed(seed)
    limit = np.inf if time_limit is None else positive_number(time_limit, "time_limit")
    most = _MAX_STARTS if starts is None else 0
    most = most if max_starts is None else whole_number(max_starts, "max_starts", most=_MOST_STARTS)
    count = min(_STARTS, most) if starts is None else 0
    if isinstance(starts, Number):
        count = whole_number(starts, "starts", most=_MOST_STARTS)
    with (
        engaged(executor) as executor,
        opened(checkpoint) as kept,
        Progress(progress) as bars,
        np.errstate(all="ignore"),
    ):
        seed = kept.seed if seed is None and kept and kept.seed is not None else fresh
        surface = surface_of(model, maximum_likelihood, check)
        points = drawn(surface, count, seed, 0) if count else given(surface, starts, seed)
        words = as_arguments(
            starts=len(points),
            max_starts=max(most, len(points)),
            maximum_likelihood=bool(maximum_likelihood),
        )
        if kept:
            _claim(kept, surface, points, seed, words)
        # Finding the libraries takes longer than a small search, which BLAS would not thread.
        with contextlib.nullcontext() if surface.is_small else one_blas_thread():
            report = functools.partial(bars.update, "optimize")
            search = Search(surface, executor, limit, began, report, kept)
            search.extend(points)
            while search.wants_more and (done := search.planned) < most:
                search.extend(drawn(surface, min(done, most - done), seed, done))
            fit = record(search, seed, words, are_drawn=count > 0 or search.planned > len(points))
    for doubt in fit.doubts:
        warnings.warn(doubt, ConvergenceWarning, stacklevel=2)
    return fit


def _claim(kept: Checkpoint, surface: Surface, points: np.ndarray, seed: int, words: str) -> None:
    values, slopes, _ = surface.function(points[:_PROBES])
    probes = {"points": points, "values": values, "slopes": slopes}
    bounds = {"lower": surface.lower, "upper": surface.upper}
    kept.claim(seed, f"optimize({words})", str(surface.naming.shapes), probes | bounds)
