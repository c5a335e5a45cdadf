"""NUTS and plain HMC from start to finish: compiling, warm-up, drawing and mending."""

import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from credo.density.centring import Centring
from credo.density.density import Density
from credo.runtime.seeds import stream
from credo.runtime.tasks import results_of
from credo.sampling import kernels
from credo.sampling.chains import Chain, Kernel, Stretch, device_for
from credo.sampling.job import Drawn, Job, stored_values
from credo.sampling.journal import JournalledRunner
from credo.sampling.methods import HMC, NUTS
from credo.sampling.metric import Metric
from credo.sampling.run import Run
from credo.sampling.runner import Runner
from credo.sampling.starts import find_starts
from credo.sampling.warmup import Warmup
from credo.text import counted, listing

_MOST_HALVINGS = 3
_SCOUTS = 4
_PLAIN_WARMUP = 1000
_PREPARED: weakref.WeakKeyDictionary[Density, set[Any]] = weakref.WeakKeyDictionary()


def prepare(
    density: Density, transition: Callable[..., Any] = kernels.nuts, width: int = 1
) -> Kernel:
    """Compile, side by side, the programs that every run needs."""
    kernel, size = Kernel(density, transition, width), density.size
    if (transition, width) not in _PREPARED.setdefault(density, set()):
        origin, plain, random = np.zeros((1, 1, size)), Centring.plain(size), stream(0, "unused")
        chain = Chain(origin[0, 0], random, plain, Metric.diagonal(np.ones(size)), 0, 1)
        calls: list[Callable[[], Any]] = [
            lambda: kernel.evaluate(chain),
            lambda: density.frames(origin[0], plain),
            lambda: density.points(origin, plain, random).compute(stored_values(density)),
        ]
        results_of(lambda call: call(), calls)
        _PREPARED[density].add((transition, width))
    return kernel


def warm_up(job: Job, method: NUTS) -> tuple[Runner, Warmup]:
    runner, chains = _set_out(job, kernels.nuts, method.max_depth)
    warmup = Warmup(runner, chains, job.warmup, method.acceptance, is_checked=job.check)
    randoms = [stream(job.seed, "scout", scout) for scout in range(_SCOUTS)]
    has_scouts = job.check and job.start is None and not job.layout.superchains
    warmup.run(find_starts(runner.kernel, randoms, method.max_depth) if has_scouts else [])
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
    if job.layout.width > 1:
        description += f", vectorised on the {'GPU' if device_for(job.density) else 'CPU'}"
    return run.drawn(description, adjustments, warmup.draws)


def _without_divergences(job: Job, runner: Runner, chains: list[Chain]) -> tuple[Run, int]:
    """Begin again with half the step size for as long as there are any, up to a limit."""
    for halvings in range(_MOST_HALVINGS + 1):
        run = Run(job, runner, chains, f"draws {halvings}")
        if run.finish(gives_up_on_divergence=job.check and halvings < _MOST_HALVINGS):
            break
        chains = [replace(chain, step_size=chain.step_size / 2) for chain in chains]
    return run, halvings


def run_hmc(job: Job, method: HMC) -> Drawn:
    runner, chains = _set_out(job, kernels.hmc, method.steps)
    unit = Metric.diagonal(np.ones(job.density.size))
    chains = [replace(chain, metric=unit, step_size=float(method.step_size)) for chain in chains]
    discarded, done = _PLAIN_WARMUP if job.warmup is None else job.warmup, 0
    for part in runner.rounds(chains, discarded):
        job.report("warming up", done := done + part.positions.shape[1], discarded)
    run = Run(job, runner, chains, "draws")
    run.finish(gives_up_on_divergence=False)
    description = f"HMC, {counted(method.steps, 'step')} of {method.step_size:g}"
    drawn = run.drawn(description, [], discarded)
    if drawn.doubts and drawn.stats["acceptance_rate"].mean() < 0.5:
        drawn.doubts[0] += " Most proposals were rejected, so try a smaller step_size first."
    return drawn


def _set_out(job: Job, transition: Callable[..., Any], length: int) -> tuple[Runner, list[Chain]]:
    job.report("compiling", 0, None)
    kernel, randoms = prepare(job.density, transition, job.layout.width), job.randoms("warm-up")
    found = find_starts(kernel, randoms[: job.layout.superchains or None], length, job.start)
    chains = [replace(found[at % len(found)], random=own) for at, own in enumerate(randoms)]
    settings = kernel, chains[0], job.executor, job.report
    if not job.checkpoint:
        return Runner(*settings), chains
    starts = Stretch.joined([kernel.evaluate(chain) for chain in found], np.stack)
    probes = {"points": starts.positions, "values": starts.stats.lp, "slopes": starts.forces}
    job.checkpoint.claim(job.seed, f"sample({job.words})", str(job.density.naming.shapes), probes)
    return JournalledRunner(job.checkpoint, *settings), chains


def _adjustments(density: Density, warmup: Warmup) -> list[str]:
    follows = warmup.chains[0].centring.follows_prior
    names = [name for name, block in density.blocks.items() if follows[block.span].any()]
    notes = [f"Non-centred, as far as the data call for: {listing(names)}."] if names else []
    if warmup.moved:
        notes.append(
            f"In warm-up, {counted(warmup.moved, 'chain')} left a mode of negligible mass."
        )
    return notes
