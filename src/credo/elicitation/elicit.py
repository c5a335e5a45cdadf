"""The `elicit` verb and its dry run."""

import functools
import warnings
from collections.abc import Iterable
from concurrent.futures import Executor

import numpy as np

from credo.elicitation.default import LeastSquares
from credo.elicitation.determination import identify
from credo.elicitation.feedback import Feedback
from credo.elicitation.fit import Fit, Method, Run
from credo.elicitation.record import record
from credo.elicitation.study import Study
from credo.errors import ConvergenceWarning, InputError
from credo.judgements.base import Judgement
from credo.models.model import Model
from credo.models.summary import observed_sites
from credo.results.elicitation import Elicitation
from credo.results.plan import Plan
from credo.runtime.checks import whole_number
from credo.runtime.progress import Progress
from credo.runtime.seeds import resolve_seed
from credo.runtime.tasks import run_tasks
from credo.simulation.prior import Prior
from credo.text import listing

_ERROR_TOO_SMALL_TO_MATTER = 0.005


def elicit(
    model: Model,
    judgements: Judgement | Iterable[Judgement],
    *,
    method: Method | None = None,
    replicates: int = 1,
    seed: int | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
) -> Elicitation:
    """Learn a model's hyperparameters, so that it implies what an expert has said.

    Args:
        method: `LeastSquares()`, the default, or `GradientDescent()`.
        replicates: Independent fits, run in parallel. The prior is their average, with more weight
            on the better fits.
        seed: Fresh, and recorded in the result, if absent.
        progress: By default a fit shows progress after a second, in a terminal or a notebook.
        executor: Where replicates run; by default on threads.

    Warns:
        ConvergenceWarning: For each of the result's `doubts`.
    """
    study, method = _prepare(model, judgements, method, replicates)
    if questions := [judgement.title for judgement in study.judgements if judgement.is_question]:
        raise InputError(
            f"There are no values in {listing(questions)}. Fill them in with credo.answer."
        )
    seed = resolve_seed(seed)
    with Progress(progress) as bars:
        titles = [
            f"replicate {index}" if replicates > 1 else "elicit" for index in range(replicates)
        ]
        runs = [Run(seed, index, bars, title) for index, title in enumerate(titles)]
        outcomes = run_tasks(
            [functools.partial(_fit, method, study, run) for run in runs], executor
        )
    with np.errstate(all="ignore"):
        result = _conclude(study, outcomes, method, seed)
    for doubt in result.doubts:
        warnings.warn(doubt, ConvergenceWarning, stacklevel=2)
    return result


def dry_run(
    model: Model,
    judgements: Judgement | Iterable[Judgement],
    *,
    method: Method | None = None,
    replicates: int = 1,
) -> Plan:
    """Make the checks of `elicit` and list what it would do, without compiling or fitting.

    Questions that have no answers yet are welcome.
    """
    study, method = _prepare(model, judgements, method, replicates)
    shapes = study.scenarios.shapes
    return Plan(
        model=study.scenarios.base.source.name,
        observed=observed_sites(study.found),
        hyperparameters=study.hypers,
        unjudged=[name for name in study.hypers if name not in study.coordinates.shapes],
        sites=study.found.shapes,
        judgements=study.judgements,
        target_shapes=[shapes[numbers[0]] for numbers in study.scenarios.quantities],
        statements=len(study.claims),
        method=method,
        replicates=replicates,
    )


def _prepare(
    model: Model,
    judgements: Judgement | Iterable[Judgement],
    method: Method | None,
    replicates: int,
) -> tuple[Study, Method]:
    whole_number(replicates, "replicates")
    method = LeastSquares() if method is None else method
    if not isinstance(method, Method):
        raise InputError(
            f"method must be credo.LeastSquares() or credo.GradientDescent(), not {method!r}."
        )
    study = Study(model, judgements)
    method.check(study)
    return study, method


def _fit(method: Method, study: Study, run: Run) -> Fit:
    with np.errstate(all="ignore"):  # far from the answers draws overflow, and are counted
        return method.fit(study, run)


def _conclude(
    study: Study, outcomes: list[Fit | Exception], method: Method, seed: int
) -> Elicitation:
    fits = {index: fit for index, fit in enumerate(outcomes) if isinstance(fit, Fit)}
    failures = {
        index: error for index, error in enumerate(outcomes) if isinstance(error, Exception)
    }
    if not fits:
        raise failures[0]
    errors = np.full(len(outcomes), np.nan)
    for index, fit in fits.items():
        feedback = Feedback.of(study, [fit.free], [1.0], seed)
        errors[index] = feedback.error
    weights = _weights(errors, list(fits), sum(claim.weight > 0 for claim in study.claims))
    points, shares = [fit.free for fit in fits.values()], weights[list(fits)].tolist()
    if len(fits) > 1:
        feedback = Feedback.of(study, points, shares, seed)
    priors, best = study.mixture(points, shares), int(weights.argmax())

    doubts = [f"Replicate {index} failed, and was left out: {e}" for index, e in failures.items()]
    doubts += [*filter(None, [fits[best].doubt]), *feedback.doubts()]
    results = record(study, outcomes, errors, weights, priors, feedback, seed)
    results.attrs.update(
        model=study.scenarios.base.source.name,
        observed=observed_sites(study.found),
        method=repr(method),
        seed=seed,
        error=feedback.error,
        doubts=doubts,
    )
    learned = {name: priors.heaviest[name] for name in study.hypers}
    return Elicitation(
        hyperparameters={
            name: v.item() if v.ndim == 0 else v.copy() for name, v in learned.items()
        },
        prior=Prior.learned(study.model, study.scenarios.base, priors),
        feedback=feedback.table,
        identifiability=identify(study, fits[best], errors[best]),
        results=results,
    )


def _weights(errors: np.ndarray, usable: list[int], statements: int) -> np.ndarray:
    """Each fit's likelihood, if the gaps are normal with an unknown variance."""
    variances = np.nan_to_num(errors[usable], nan=1.0) ** 2 + _ERROR_TOO_SMALL_TO_MATTER**2
    weights = np.zeros(len(errors))
    weights[usable] = np.maximum((variances / variances.min()) ** (-statements / 2), 1e-100)
    return weights / weights.sum()
