"""Approximate a posterior, and judge the approximation by its importance weights."""

from collections.abc import Callable
from typing import Any

import numpy as np

from credo.density.centring import Centring
from credo.density.of_model import ModelDensity
from credo.density.points import Points
from credo.errors import InputError
from credo.runtime.blas import one_blas_thread
from credo.runtime.keys import NO_WORDS
from credo.runtime.programs import Program
from credo.runtime.rewriting import value_and_gradient
from credo.runtime.rows import RowMap
from credo.runtime.seeds import stream
from credo.sampling.guide import fit_guide
from credo.sampling.job import Drawn, Job
from credo.sampling.mcmc import warm_up
from credo.sampling.methods import NUTS, Variational
from credo.sampling.metric import Metric, estimate

_MOST_K, _LEAST_EFFICIENCY, _ALL_BUT_EQUAL = 0.7, 0.1, 0.95
_REFINEMENTS, _FEWEST_WEIGHTS = 6, 100
_DEEPEST = 7
_ADVICE = "Use the default method."


def approximate(job: Job, method: Variational) -> Drawn:
    if isinstance(job.density, ModelDensity) and job.density.source.guide:
        if job.checkpoint:
            raise InputError("The fit of a model's own q cannot be resumed. Leave checkpoint out.")
        doubts: list[str] = []
        points, log_weights = fit_guide(job.density, job, method)
        description = f"variational, the model's q, {method.steps:,} steps"
    else:
        points, log_weights, description, doubts = _fit_normal(job)
    stats = {"log_weight": log_weights.reshape(job.chains, job.draws)}
    if not job.check:
        return Drawn(points, stats, description, "Not checked.", [], attrs={"interrupted": 0})
    k, efficiency = _pareto_k(log_weights)
    shape = "taken as 0, as the weights are all but equal" if k == 0 else f"{k:.2f}"
    verdict = f"Pareto k is {shape}, and the draws' importance efficiency {efficiency:.0%}."
    if not (k <= _MOST_K and efficiency >= _LEAST_EFFICIENCY):
        doubts.append(
            f"The approximation cannot be trusted. {verdict} Wanted are at most {_MOST_K} and at "
            f"least {_LEAST_EFFICIENCY:.0%}, from {_FEWEST_WEIGHTS} draws or more. {_ADVICE}"
        )
    attrs = {"interrupted": 0, "pareto_k": k, "converged": int(not doubts)}
    return Drawn(points, stats, description, verdict, doubts, attrs=attrs)


def _pareto_k(log_weights: np.ndarray) -> tuple[float, float]:
    """The shape of the weights' tail, and their effective number as a share of the draws."""
    from arviz_stats.base import array_stats

    weights = np.exp(np.nan_to_num(log_weights - np.nanmax(log_weights), nan=-np.inf))
    if len(weights) < _FEWEST_WEIGHTS or not weights.any():
        return np.inf, 0.0
    efficiency = float(weights.mean() ** 2 / np.square(weights).mean())
    if efficiency > _ALL_BUT_EQUAL:
        return 0.0, efficiency  # a fit to so little tail would give any k at all
    k = array_stats.pareto_khat(weights[None], tail="right", r_eff=1.0)
    return float(np.nan_to_num(k, nan=np.inf)), efficiency


def _fit_normal(job: Job) -> tuple[Points, np.ndarray, str, list[str]]:
    """Start from a short warm-up, then match the normal's gradients to the posterior's."""
    warmup = warm_up(job, NUTS(max_depth=_DEEPEST))[1]
    density, chain, random = job.density, warmup.chains[0], stream(job.seed, "variational")
    evaluate = _evaluator(density.total, chain.centring)
    ends = np.stack([each.position for each in warmup.chains])
    count = int(np.clip(2 * density.size, 128, 1024))
    with one_blas_thread():
        mean, metric = ends.mean(0), chain.metric
        apart = metric.spread((ends - mean) / metric.scale, -1)
        is_split = (np.square(apart).mean(1) > 4 + 30 / density.size).any()
        mean = ends[0] if is_split else mean
        best = -np.inf, mean, metric
        for done in range(_REFINEMENTS):
            job.report("fitting", done, _REFINEMENTS)
            half = random.standard_normal((count, density.size))
            positions, log_q = _place(mean, metric, np.vstack([half, -half]))
            lp, gradients = evaluate(positions)
            if not (is_finite := np.isfinite(lp) & np.isfinite(gradients).all(1)).any():
                break
            best = max(best, ((lp - log_q)[is_finite].mean(), mean, metric), key=lambda fit: fit[0])
            positions, gradients = positions[is_finite], gradients[is_finite]
            metric = estimate(positions[None], gradients[None], metric.scale, cost=None)
            mean = mean + metric.scale * metric.spread(metric.scale * gradients.mean(0), 2)
        _, mean, metric = best
        noise = random.standard_normal((job.chains * job.draws, density.size))
        positions, log_q = _place(mean, metric, noise)
    points = density.points(positions.reshape(job.chains, job.draws, -1), chain.centring, random)
    doubts = (
        [f"The posterior has separate modes, and this covers one. {_ADVICE}"] if is_split else []
    )
    return points, evaluate(positions)[0] - log_q, f"variational, {metric.kind} normal", doubts


def _place(mean: np.ndarray, metric: Metric, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draws of the normal, and its log density at them."""
    log_volume = np.log(metric.scale).sum() + np.log(metric.stretch).sum()
    log_q = -(np.square(noise) + np.log(2 * np.pi)).sum(1) / 2 - log_volume
    return mean + metric.scale * metric.spread(noise, 1), log_q


def _evaluator(total: Program, centring: Centring) -> Callable[[np.ndarray], Any]:
    rest = centring, NO_WORDS
    program = Program.trace(value_and_gradient(total), np.zeros(len(centring[0])), *rest)
    rows = RowMap(program, (0, None, None), most=256)
    return lambda positions: rows(positions, *rest)
