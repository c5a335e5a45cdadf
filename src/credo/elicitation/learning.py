"""From a study to its result: fit it, check it on fresh draws, and say what is left open."""

import functools
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from credo.elicitation.conflict import reconciled
from credo.elicitation.determination import identify
from credo.elicitation.feedback import Feedback
from credo.elicitation.fit import Fit, Method, Run
from credo.elicitation.imprecision import might_have_been
from credo.elicitation.record import record
from credo.elicitation.study import Study
from credo.errors import InputError
from credo.judgements.base import Judgement
from credo.models.model import Model, with_flow
from credo.models.summary import observed_sites
from credo.results.elicitation import Elicitation
from credo.runtime.blas import one_blas_thread
from credo.runtime.checks import real_number, whole_number
from credo.runtime.provenance import as_arguments, versions
from credo.runtime.tasks import Shared
from credo.simulation.prior import Prior
from credo.text import listing

_ERROR_TOO_SMALL_TO_MATTER, _MOST_IMPRECISION = 0.005, 0.25


@dataclass(frozen=True)
class Settings:
    """Those of `elicit`."""

    method: Method
    replicates: int = 1
    imprecision: float | None = None
    carry_imprecision: bool = False
    check: bool = True

    def __post_init__(self) -> None:
        if whole_number(self.replicates, "replicates") > 1 and self.carry_imprecision:
            raise InputError("replicates and carry_imprecision each make an average. Choose one.")
        if not isinstance(self.method, Method):
            raise InputError(
                "method must be credo.LeastSquares() or credo.GradientDescent(), not "
                f"{self.method!r}."
            )
        stated = self.imprecision
        if stated is not None and not 0 < real_number(stated, "imprecision") <= _MOST_IMPRECISION:
            raise InputError(
                "imprecision is the typical error in a stated probability, such as 0.03 for three "
                f"points. It must be above 0 and at most {_MOST_IMPRECISION}, not {stated!r}."
            )

    def study(
        self, model: Model, judgements: Judgement | Iterable[Judgement], flow: str | Iterable[str]
    ) -> Study:
        study = Study(with_flow(model, flow), judgements)
        self.method.check(study)
        return study


def answered(study: Study) -> Study:
    if questions := [judgement.title for judgement in study.judgements if judgement.is_question]:
        raise InputError(
            f"There are no values in {listing(questions)}. Fill them in with credo.answer."
        )
    return study


def learn(study: Study, settings: Settings, run: Run, executor: Executor | None) -> Elicitation:
    count = settings.replicates
    runs = [replace(run, replicate=at, title=f"replicate {at}") for at in range(count)]
    fit = functools.partial(_fit, settings.method, study)
    with one_blas_thread(), np.errstate(all="ignore"):
        outcomes = Shared(fit, executor, study.probe).outcomes(runs if count > 1 else [run])
        return _conclude(study, outcomes, settings, run)


def _fit(method: Method, study: Study, run: Run) -> Fit:
    with np.errstate(all="ignore"):  # far from the answers draws overflow, and are counted
        return method.fit(study, run)


def _conclude(
    study: Study, outcomes: list[Fit | Exception], settings: Settings, run: Run
) -> Elicitation:
    fits = {index: fit for index, fit in enumerate(outcomes) if isinstance(fit, Fit)}
    failures = {at: error for at, error in enumerate(outcomes) if isinstance(error, Exception)}
    if not fits:
        raise failures[0]
    errors = np.full(len(outcomes), np.nan)
    for index, fit in fits.items():
        feedback = Feedback.of(study, [fit.free], [1.0], run.seed)
        errors[index] = feedback.error
    weights = _weights(errors, list(fits), len(study.weighed))
    best = fits[int(weights.argmax())]
    identifiability = identify(study, best, errors[weights.argmax()], settings.imprecision)
    points, shares = [fit.free for fit in fits.values()], weights[list(fits)].tolist()
    if settings.carry_imprecision:
        points = might_have_been(study, best, identifiability.imprecision, run)
        shares = [1 / len(points)] * len(points)
    if len(points) > 1:
        feedback = Feedback.of(study, points, shares, run.seed)
    priors = study.mixture(points, shares)

    doubts = [f"Replicate {index} failed, and was left out: {e}" for index, e in failures.items()]
    doubts += [*filter(None, [best.doubt]), *feedback.doubts()]
    results = record(study, outcomes, errors, weights, priors, feedback, run.seed)
    results.attrs.update(
        model=study.scenarios.base.source.name,
        observed=observed_sites(study.found),
        method=repr(settings.method),
        seed=run.seed,
        settings=as_arguments(**vars(settings), flow=sorted(study.scenarios.base.source.flowing)),
        versions=versions(),
        error=feedback.error,
        doubts=doubts,
    )
    learned = {name: priors.heaviest[name] for name in study.hypers}
    return Elicitation(
        hyperparameters={n: v.item() if v.ndim == 0 else v.copy() for n, v in learned.items()},
        prior=Prior.learned(study.model, study.scenarios.base, priors),
        feedback=feedback.table,
        revisit=_revisit(feedback, best, run, settings.check),
        identifiability=identifiability,
        results=results,
        judgements=study.judgements,
    )


def _revisit(feedback: Feedback, fit: Fit, run: Run, searches: bool) -> pd.DataFrame:
    study, table = feedback.study, feedback.table
    is_weighed = np.array([claim.weight > 0 for claim in study.claims])
    if searches and (~table.met & is_weighed).any():
        other = Feedback.of(study, [reconciled(study, fit.free, run)], [1.0], run.seed).table
        table = min(other, table, key=lambda each: (~each.met & is_weighed).sum())
    return table[~table.met & is_weighed].drop(columns="met")


def _weights(errors: np.ndarray, usable: list[int], statements: int) -> np.ndarray:
    """Each fit's likelihood, if the gaps are normal with an unknown variance."""
    variances = np.nan_to_num(errors[usable], nan=1.0) ** 2 + _ERROR_TOO_SMALL_TO_MATTER**2
    weights = np.zeros(len(errors))
    weights[usable] = np.maximum((variances / variances.min()) ** (-statements / 2), 1e-100)
    return weights / weights.sum()
