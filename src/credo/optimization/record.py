"""Turn a search into its result, and say what is doubtful in it."""

from collections import Counter

import numpy as np
import pandas as pd

from credo.optimization import descent
from credo.optimization.laplace import MOST_COORDINATES, Laplace, on_bounds
from credo.optimization.search import Search
from credo.results.optimum import Optimum
from credo.text import counted, listing

_STATUSES = "unfinished", "converged", "stalled", "out of steps", "unbounded", "failed"
_MOST_FAULTS_SOUGHT, _MOST_RIVALS = 20, 20
_RIVALRY, _TROUBLING_NOISE = 3.0, 0.003  # in the value


def record(search: Search, seed: int, settings: str, are_drawn: bool) -> Optimum:
    surface, ends, stop = search.surface, search.ends, search.dispatcher.stop
    if not len(ends):
        raise KeyboardInterrupt
    reasons, order, best = _reasons(search), search.ranking, search.best
    if ends.status[best] == descent.FAILED:
        causes = Counter(reasons).most_common(3)
        told = " ".join(f"In {count:,}, {reason.rstrip('.')}." for reason, count in causes)
        raise surface.failure(f"Every start failed, of {len(ends):,}. {told}")
    point, value, mode = ends.point[best], float(ends.value[best]), search.modes.get(best)
    is_mode = ends.status[best] != descent.UNBOUNDED
    laplace = mode.laplace if mode and is_mode else None
    if not stop and not search.bottomless.any() and ends.status[best] != descent.CONVERGED:
        surface.check_gradients(point)
    if is_mode and stop != "interrupted":
        search.bottomless[surface.funnels(point, value)] = True
    labels, is_failed = surface.naming.labels, ends.status[order] == descent.FAILED
    # Many descents stall on a kink, though it is the mode.
    has_arrived = search.has_reached & (ends.status == descent.STALLED)
    statuses = np.where(has_arrived, ends.status[best], ends.status)
    starts = {
        "value": np.where(is_failed, np.nan, ends.value[order]),
        "reached": search.has_reached[order],
        "status": np.take(_STATUSES, statuses[order]),
        "evaluations": ends.evaluations[order],
        "start": order,
        "reason": reasons[order],
    }
    final = surface.vectors(ends.point[order])
    covariance = laplace.covariance() if laplace else None
    errors = np.full(len(labels), np.nan) if covariance is None else np.sqrt(covariance.diagonal())
    log_likelihood, log_prior = surface.log_parts(point)
    return Optimum(
        name=surface.name,
        observed=surface.observed,
        best=surface.naming.named(final[0]),
        deterministic=surface.derived(point),
        value=value,
        log_likelihood=log_likelihood,
        log_prior=log_prior,
        maximum_likelihood=surface.is_likelihood,
        standard_errors=surface.naming.named(errors),
        covariance=None if covariance is None else pd.DataFrame(covariance, labels, labels),
        at_bounds=_owners(search, on_bounds(surface, point) & (surface.lower < surface.upper)),
        unbounded=_owners(search, search.bottomless),
        starts=pd.DataFrame(starts),
        initial=pd.DataFrame(surface.vectors(search.origins[order]), columns=labels),
        final=pd.DataFrame(np.where(is_failed[:, None], np.nan, final), columns=labels),
        rivals=pd.DataFrame(final, columns=labels).iloc[_rivals(search, final, errors)],
        histories=_histories(ends[order]),
        doubts=_doubts(search, laplace, are_drawn),
        notes=_notes(search, laplace, [labels[at] for at in np.flatnonzero(np.isinf(errors))]),
        seed=seed,
        settings=settings,
    )


def _owners(search: Search, chosen: np.ndarray) -> list[str]:
    return list(dict.fromkeys(search.surface.owners[at] for at in np.flatnonzero(chosen)))


def _rivals(search: Search, final: np.ndarray, errors: np.ndarray) -> list[int]:
    """A row of `final` for each other mode that is nearly as high as the best."""
    ends = search.ends[search.ranking]
    is_left = (ends.status == descent.CONVERGED) & (ends.value < ends.value[0] + _RIVALRY)
    rows: list[int] = []
    while len(rows) < _MOST_RIVALS and not np.isinf(errors).any():
        is_left &= (abs(final - final[rows[-1] if rows else 0]) > 4 * errors).any(1)
        if not is_left.any():
            break
        rows.append(int(is_left.argmax()))
    return rows


def _reasons(search: Search) -> np.ndarray:
    """A descent that converged has left its errors behind."""
    ends = search.ends
    reasons = np.where(ends.status == descent.CONVERGED, "", ends.reason)
    silent = np.flatnonzero((ends.status == descent.FAILED) & (reasons == ""))
    reasons[silent] = "the value or its gradient is not finite."
    for at in silent[:_MOST_FAULTS_SOUGHT]:
        reasons[at] = search.surface.fault(ends.point[at])
    return reasons


def _histories(ends: descent.Descents) -> pd.DataFrame:
    count = descent.MARKS.searchsorted(ends.evaluations.max()) + 1
    values = ends.history[:, :count]
    marks = pd.Index(descent.MARKS[:count], name="evaluations")
    return pd.DataFrame(np.where(np.isinf(values), np.nan, values), columns=marks)


def _doubts(search: Search, laplace: Laplace | None, are_drawn: bool) -> list[str]:
    ends, best, stop = search.ends, search.best, search.dispatcher.stop
    status, doubts = ends.status[best], []
    if stop == "interrupted":
        finished = counted(int((ends.status != descent.RUNNING).sum()), "start")
        return [f"The search was interrupted, with {finished} of {search.planned:,} finished."]
    if search.bottomless.any() or (ends.status == descent.UNBOUNDED).any():
        names = listing(map(repr, _owners(search, search.bottomless)))
        where = f" as {names} goes to a bound or to infinity" if search.bottomless.any() else ""
        outcome = "only where a descent stopped" if status == descent.UNBOUNDED else "a local mode"
        sign = "" if search.surface.observed else "An objective is a negative log-likelihood. "
        doubts.append(
            f"The density is unbounded: it rises without end{where}, so it has no global mode, and "
            f"the best point is {outcome}. {sign}In a hierarchy, write the effects non-centred or "
            "use sample. Otherwise, give a bound, or a prior that vanishes there."
        )
    if status == descent.UNBOUNDED:
        return doubts
    if status == descent.RUNNING:
        doubts.append("Time ran out before the best start had converged. Raise time_limit.")
    elif laplace and laplace.runaways.any():
        names = listing(map(repr, _owners(search, laplace.runaways)))
        doubts.append(
            f"The density levels off, with no peak, in {names}: the best point is only where a "
            "descent stopped. Give a bound or a prior."
        )
    elif search.noise > _TROUBLING_NOISE * search.unit:
        doubts.append(f"{_noisy(search)} So the best point and its errors are rough.")
    elif status != descent.CONVERGED:
        error = search.modes[best].reason if best in search.modes else ends.reason[best]
        cause = f"Close by, {error}." if error else "It may be noisy, or not smooth, or end nearby."
        if laplace and laplace.walls.any() and not error:
            cause = f"It cannot be computed just beyond {listing(_owners(search, laplace.walls))}."
        doubts.append(f"The best start stopped where the density still has a slope. {cause}")
    if are_drawn and len(ends) > 1 and search.has_reached.sum() < 2 and not doubts:
        doubts.append(
            f"Only one start of {len(ends):,} reached the best value, so there may be a better "
            f"mode. Raise {'time_limit' if stop else 'max_starts'}."
        )
    return doubts


def _noisy(search: Search) -> str:
    return (
        f"The objective's value is noisy, by about {search.noise:.1g}. Tighten any solver's "
        "tolerances, and compute in float64."
    )


def _notes(search: Search, laplace: Laplace | None, undetermined: list[str]) -> list[str]:
    dispatcher, notes = search.dispatcher, []
    if dispatcher.stop == "out of time":
        notes.append(f"Time ran out, with {len(search.ends):,} of {search.planned:,} starts begun.")
    if 1e-7 < search.noise / search.unit <= _TROUBLING_NOISE:
        notes.append(_noisy(search))
    if undetermined:
        notes.append(f"Undetermined, as other values fit equally well: {listing(undetermined)}.")
    if laplace and laplace.kinks.any():
        names = listing(_owners(search, laplace.kinks))
        notes.append(f"On a kink, so with no standard error: {names}.")
    if len(search.surface.widths) > MOST_COORDINATES:
        notes.append(f"There are no standard errors beyond {MOST_COORDINATES:,} coordinates.")
    if dispatcher.obstacle:
        notes.append(f"One core was used. {dispatcher.obstacle}")
    return notes
