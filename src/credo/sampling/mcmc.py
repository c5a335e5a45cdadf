"""Run Markov chains until their draws can be trusted, or it is clear that they cannot."""

import functools
import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from credo.density.centring import Centring
from credo.density.density import Density
from credo.density.points import Points
from credo.results.mixing import mixing
from credo.runtime.seeds import stream
from credo.runtime.tasks import results_of
from credo.sampling import doubts, kernels
from credo.sampling.chains import Chain, Kernel, Runner, Stretch
from credo.sampling.job import Drawn, Job, stored_values
from credo.sampling.methods import HMC, NUTS
from credo.sampling.metric import Metric
from credo.sampling.starts import find_starts
from credo.sampling.warmup import Warmup
from credo.text import counted, listing

_MOST_HALVINGS = 3
_SCOUTS = 4
_PLAIN_WARMUP = 1000
_PREPARED: weakref.WeakKeyDictionary[Density, set[Any]] = weakref.WeakKeyDictionary()


def prepare(density: Density, transition: Callable[..., Any] = kernels.nuts) -> Kernel:
    """Compile, side by side, the programs that every run needs."""
    kernel, size = Kernel(density, transition), density.size
    if transition not in _PREPARED.setdefault(density, set()):
        origin, plain, random = np.zeros((1, 1, size)), Centring.plain(size), stream(0, "unused")
        chain = Chain(origin[0, 0], random, plain, Metric.diagonal(np.ones(size)), 0, 1)
        calls: list[Callable[[], Any]] = [
            lambda: kernel.evaluate(chain),
            lambda: density.frames(origin[0], plain),
            lambda: density.points(origin, plain, random).compute(stored_values(density)),
        ]
        results_of(lambda call: call(), calls)
        _PREPARED[density].add(transition)
    return kernel


def warm_up(job: Job, method: NUTS) -> tuple[Runner, Warmup]:
    runner = _runner(job, kernels.nuts)
    chains = find_starts(runner.kernel, job.randoms("warm-up"), method.max_depth)
    warmup = Warmup(runner, chains, job.warmup, method.acceptance)
    randoms = [stream(job.seed, "scout", scout) for scout in range(_SCOUTS)]
    warmup.run(find_starts(runner.kernel, randoms, method.max_depth) if job.check else [])
    return runner, warmup


def run_nuts(job: Job, method: NUTS) -> Drawn:
    runner, warmup = warm_up(job, method)
    run, halvings = _without_divergences(job, runner, warmup.chains)
    if job.warmup is None and run.spread_of_levels > warmup.margin:
        # One chain has found a far better mode since warm-up, so the others should join it.
        warmup.resume(run.chains)
        run, halvings = _without_divergences(job, runner, warmup.chains)
    adjustments = _adjustments(job.density, warmup)
    if halvings:
        adjustments.append(
            f"After divergences, sampling began again with 1/{2**halvings} the step."
        )
    description = f"NUTS, {warmup.chains[0].metric.kind} metric, {warmup.draws:,} warm-up draws"
    return run.drawn(description, adjustments, warmup.draws)


def _without_divergences(job: Job, runner: Runner, chains: list[Chain]) -> tuple["_Run", int]:
    """Begin again with half the step size for as long as there are any, up to a limit."""
    for halvings in range(_MOST_HALVINGS + 1):
        run = _Run(job, runner, chains, f"draws {halvings}")
        if run.finish(gives_up_on_divergence=job.check and halvings < _MOST_HALVINGS):
            break
        chains = [
            replace(c, step_size=c.step_size / 2, least_depth=c.least_depth and c.least_depth + 1)
            for c in chains
        ]
    return run, halvings


def run_hmc(job: Job, method: HMC) -> Drawn:
    runner, unit = _runner(job, kernels.hmc), Metric.diagonal(np.ones(job.density.size))
    chains = find_starts(runner.kernel, job.randoms("warm-up"), method.steps)
    chains = [replace(chain, metric=unit, step_size=float(method.step_size)) for chain in chains]
    discarded, done = _PLAIN_WARMUP if job.warmup is None else job.warmup, 0
    for part in runner.rounds(chains, discarded):
        job.report("warming up", done := done + part.positions.shape[1], discarded)
    run = _Run(job, runner, chains, "draws")
    run.finish(gives_up_on_divergence=False)
    description = f"HMC, {counted(method.steps, 'step')} of {method.step_size:g}"
    drawn = run.drawn(description, [], discarded)
    if drawn.doubts and drawn.stats["acceptance_rate"].mean() < 0.5:
        drawn.doubts[0] += " Most proposals were rejected, so try a smaller step_size first."
    return drawn


def _runner(job: Job, transition: Callable[..., Any]) -> Runner:
    job.report("compiling", 0, None)
    return Runner(prepare(job.density, transition), job.pool, job.is_local, job.report)


def _adjustments(density: Density, warmup: Warmup) -> list[str]:
    follows = warmup.chains[0].centring.follows_prior
    names = [name for name, block in density.blocks.items() if follows[block.span].any()]
    notes = [f"Non-centred, as far as the data call for: {listing(names)}."] if names else []
    if warmup.moved:
        notes.append(
            f"In warm-up, {counted(warmup.moved, 'chain')} left a mode of negligible mass."
        )
    return notes


class _Run:
    """Draws from one fixed kernel."""

    def __init__(self, job: Job, runner: Runner, chains: list[Chain], purpose: str) -> None:
        pairs = zip(chains, job.randoms(purpose), strict=True)
        self._job, self._runner = job, runner
        self.chains = [replace(chain, random=random) for chain, random in pairs]
        self._parts: list[Stretch] = []
        self._count, self._is_interrupted = 0, False

    def finish(self, gives_up_on_divergence: bool) -> bool:
        """Draw for as long as is needed and of use. Return False on giving up."""
        job, wanted = self._job, self._job.draws
        try:
            while self._count < wanted:
                for part in self._runner.rounds(self.chains, wanted - self._count):
                    if gives_up_on_divergence and self._runner.kernel.diverged(part).any():
                        return False
                    self._keep(part)
                    job.report("sampling", self._count, wanted)
                if job.check:
                    job.report("checking", self._count, wanted)
                    wanted = doubts.draws_needed(self._mixing, self._count, job.max_draws)
        except KeyboardInterrupt:
            if not self._parts:
                raise
            self._is_interrupted = True
        return True

    @property
    def spread_of_levels(self) -> float:
        """How far apart the chains' highest log densities are; 0 if the user has interrupted."""
        highest = np.max([part.stats.lp.max(1) for part in self._parts], 0)
        return 0.0 if self._is_interrupted or self._count < 100 else float(np.ptp(highest))

    def _keep(self, part: Stretch) -> None:
        for name in ("_points", "_mixing"):
            vars(self).pop(name, None)
        self._parts.append(part)
        self._count += part.positions.shape[1]

    @functools.cached_property
    def _points(self) -> Points:
        self._parts = [Stretch.joined(self._parts)]
        random = stream(self._job.seed, "discrete sites")
        return self._job.density.points(self._parts[0].positions, self.chains[0].centring, random)

    @functools.cached_property
    def _mixing(self) -> pd.DataFrame:
        paths = stored_values(self._job.density)
        values = zip(paths, self._points.compute(paths), strict=True)
        # NumPyro's CircularReparam leaves an angle free to wander by whole turns.
        angles = {f"{name}_unwrapped" for name in self._job.density.found.deterministic}
        return mixing({p[1]: a for p, a in values if a.dtype.kind == "f" and p[1] not in angles})

    def drawn(self, method: str, adjustments: list[str], warmup: int) -> Drawn:
        job, points = self._job, self._points
        stats, diverging = self._parts[0].stats, self._runner.kernel.diverged(self._parts[0])
        is_cut_short = (stats.ending == kernels.GOING) & (stats.tree_depth > 0)
        columns = {
            "lp": stats.lp,
            "energy": stats.energy,
            "acceptance_rate": stats.acceptance_rate,
            "step_size": stats.step_size,
            "n_steps": stats.n_steps.astype(int),
            "diverging": diverging,
        }
        if stats.tree_depth.any():
            columns["tree_depth"] = stats.tree_depth.astype(int)
            columns["reached_max_treedepth"] = is_cut_short
        attrs = {"warmup": warmup, "interrupted": int(self._is_interrupted)}
        if self._is_interrupted:
            verdict, found = "Interrupted, and not checked.", [doubts.interrupted(points.draws)]
        elif job.check:
            verdict = doubts.verdict(self._mixing, diverging)
            found = doubts.explain(job.density, self._mixing, points, diverging, is_cut_short)
        else:
            verdict, found = "Not checked.", []
        if job.check or self._is_interrupted:
            attrs["converged"] = int(not found)
        return Drawn(points, columns, method, verdict, found, adjustments, attrs)
