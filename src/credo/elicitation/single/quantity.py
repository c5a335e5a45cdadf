"""The `elicit_quantity` verb."""

import functools
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from credo.elicitation.default import LeastSquares
from credo.elicitation.feedback import FAR, MET
from credo.elicitation.fit import Run
from credo.elicitation.learning import Settings, learn
from credo.elicitation.least_squares.misfit import tail_weight
from credo.elicitation.least_squares.stated import Stated
from credo.elicitation.single.closed_form import ClosedForm
from credo.elicitation.single.families import FAMILIES, Candidate
from credo.errors import ConvergenceWarning, InputError
from credo.judgements.base import Judgement, as_judgements
from credo.judgements.statements import Claim, Limit, Mean, Quantile
from credo.models.model import Model
from credo.results.ranking import Ranking
from credo.runtime.checks import one_or_many, real_number
from credo.runtime.progress import Progress
from credo.runtime.seeds import resolve_seed
from credo.simulation.prior import Prior
from credo.text import choices, listing

_TIE = 4  # decimal places to which errors are compared


def elicit_quantity(
    judgements: Judgement | Iterable[Judgement],
    *,
    lower: float | None = None,
    upper: float | None = None,
    families: str | Iterable[str] | None = None,
    seed: int | None = None,
) -> Ranking:
    """Fit families of distributions to what is said of one quantity, and rank them.

    One `Interval` alone gives each family's widest member.

    Args:
        lower, upper: Limits that the quantity never passes. Judgements may state them too.
        families: Their names. By default, all continuous ones that keep within the limits.
        seed: For the fits that have no closed form.

    Warns:
        ConvergenceWarning: If even the best family is far from a statement.
    """
    judgements, seed = as_judgements(judgements), resolve_seed(seed)
    name, everything = _name(judgements), _claims(judgements)
    is_said = np.array([not isinstance(claim.statement, Limit) for claim in everything], bool)
    claims = [claim for claim, counts in zip(everything, is_said, strict=True) if counts]
    if not any(claim.weight for claim in claims):
        raise InputError(f"Nothing but limits is said of {name!r}. Add a quantile or an interval.")
    limits, places = _limits(name, everything, lower, upper)
    spread = Stated.of(claims, 1).spread[0]
    centre = (
        float(np.median(places))
        if places.size
        else float(np.nan_to_num(limits, posinf=0, neginf=0).mean())
    )
    spread = spread if spread > 0 else min(abs(centre) / 2 or 1, np.ptp(limits) / 4)
    weights = np.array([claim.weight for claim in claims])
    tails = tail_weight(np.array([getattr(claim.statement, "prob", 0.5) for claim in claims]))
    rows, implied, makers = {}, {}, {}
    with np.errstate(all="ignore"):
        for candidate in _candidates(families, limits, places):
            form = ClosedForm(candidate, claims, centre, spread)
            model = Model.from_function(functools.partial(candidate.model, name, form.start()))
            if (settings := form.fit()) is None:
                settings, found, gaps = _simulated(model, judgements, seed, is_said)
            else:
                found, gaps = form.compare(settings)
            values = dict(zip(candidate.family.settings, map(float, settings), strict=True))
            error = np.sqrt(np.average(np.nan_to_num(gaps, nan=1) ** 2, weights=weights))
            worst = np.nan_to_num(abs(gaps) * tails * (weights > 0), nan=1).max()
            rows[candidate.name] = {"settings": values, "error": error, "worst": worst}
            implied[candidate.name], makers[candidate.name] = (
                found,
                functools.partial(_prior, model, values),
            )
    table = pd.DataFrame.from_dict(rows, orient="index")
    table = table.sort_values("error", key=lambda errors: errors.round(_TIE), kind="stable")
    said = {
        "statement": [claim.statement.label for claim in claims],
        "said": [float(claim.statement.said) for claim in claims],
    }
    doubts = [
        f"No family fits what is said of {name!r}: the best, {table.index[0]}, is far from a "
        "statement. Check the statements against each other, or learn a flow with elicit."
    ] * bool(table.worst.iloc[0] > FAR)
    for doubt in doubts:
        warnings.warn(doubt, ConvergenceWarning, stacklevel=2)
    feedback = pd.DataFrame(said | {family: implied[family] for family in table.index})
    return Ranking(name, table.assign(met=table.pop("worst") <= MET), feedback, doubts, makers)


def _name(judgements: list[Judgement]) -> str:
    targets = {target for judgement in judgements for target in judgement.targets}
    if len(targets) > 1 or any(
        j.at or len(j.targets) > 1 or callable(j.target) for j in judgements
    ):
        raise InputError(
            "elicit_quantity takes judgements of one named quantity, with no `at`; found "
            f"{listing(dict.fromkeys(j.title for j in judgements))}. For several, write a model."
        )
    if questions := [judgement.title for judgement in judgements if judgement.is_question]:
        raise InputError(f"There are no values in {listing(questions)}.")
    return str(targets.pop()).strip()


def _claims(judgements: list[Judgement]) -> list[Claim]:
    return [
        Claim(statement, (0,), judgement.weight, index)
        for index, judgement in enumerate(judgements)
        for statement in judgement.statements(())
    ]


def _limits(
    name: str, claims: list[Claim], lower: Any, upper: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The tightest limits, and the other values that are stated."""
    said = [claim.statement for claim in claims if claim.weight]
    limits = []
    for side, given, tightest in ((-1, lower, max), (1, upper, min)):
        own = side * np.inf if given is None else real_number(given, "Each limit", finite=False)
        limits.append(
            tightest([own, *(s.said for s in said if isinstance(s, Limit) and s.side == side)])
        )
    if not limits[0] < limits[1]:
        raise InputError(f"The limits of {name!r} are crossed: {limits[0]:g} and {limits[1]:g}.")
    for each in said:
        if isinstance(each, Quantile | Mean) and not limits[0] <= each.said <= limits[1]:
            raise InputError(
                f"The {each.label} of {name!r}, {each.said:g}, is outside its limits of "
                f"{limits[0]:g} and {limits[1]:g}."
            )
    places = [value for each in said for _, value in getattr(each, "quantiles", ())]
    places += [each.said for each in said if isinstance(each, Mean)]
    return np.array(limits, float), np.clip(places, limits[0], limits[1])


def _candidates(names: Any, limits: np.ndarray, places: np.ndarray) -> list[Candidate]:
    """With no limits stated, values above zero may be taken to be positive, or shares.

    Families that need such a limit come last, so that they lose a tie.
    """
    is_default, (lower, upper) = names is None, limits
    if is_default:
        names = [name for name, family in FAMILIES.items() if family.closed]
    found = []
    for name in one_or_many(names):
        if name not in FAMILIES:
            raise InputError(f"There is no family {name!r}. {choices(name, FAMILIES)}")
        candidate, family = Candidate(name, lower, upper), FAMILIES[name]
        is_positive = (places > 0).all() or (not family.closed and (places >= 0).all())
        if (
            family.ends
            and lower == -np.inf
            and is_positive
            and (family.ends == 2 or upper == np.inf)
        ):
            is_share = family.ends == 2 and upper == np.inf and (places < 1).all()
            candidate = replace(candidate, lower=0.0, upper=1.0 if is_share else upper)
        if candidate.obstacle and not is_default:
            raise InputError(
                f"The family {name} {candidate.obstacle}, and the limits are {lower:g} and "
                f"{upper:g}. Give other limits, or leave families out to try all that suit."
            )
        found += [] if candidate.obstacle else [candidate]
    if not found:
        raise InputError(f"families is empty. {choices('', FAMILIES)}")
    return sorted(found, key=lambda candidate: (candidate.lower, candidate.upper) != (lower, upper))


def _simulated(model: Model, judgements: list[Judgement], seed: int, is_said: np.ndarray) -> Any:
    settings = Settings(LeastSquares())
    result = learn(
        settings.study(model, judgements, ()), settings, Run(seed, 0, Progress(), ""), None
    )
    rows = result.feedback[is_said]
    return list(result.hyperparameters.values()), rows.implied.to_numpy(), rows.gap.to_numpy()


def _prior(model: Model, values: dict[str, float]) -> Prior:
    return Prior(model.with_priors(values))
