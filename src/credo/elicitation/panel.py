"""The `elicit_panel` verb."""

import functools
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
import pandas as pd

from credo.elicitation.default import LeastSquares
from credo.elicitation.fit import Method, Run
from credo.elicitation.learning import Settings, answered, learn
from credo.elicitation.study import Study
from credo.errors import ConvergenceWarning, InputError
from credo.judgements.base import Judgement, as_judgements
from credo.models.model import Model, with_flow
from credo.results.elicitation import Elicitation
from credo.results.panel import Panel
from credo.runtime.checks import real_number
from credo.runtime.progress import Progress
from credo.runtime.seeds import resolve_seed
from credo.runtime.tasks import Shared, engaged
from credo.simulation.prior import Prior
from credo.text import choices, listing


def elicit_panel(
    model: Model,
    judgements: Iterable[Judgement],
    *,
    weights: Mapping[str, float] | None = None,
    method: Method | None = None,
    flow: str | Iterable[str] = (),
    imprecision: float | None = None,
    seed: int | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
) -> Panel:
    """Fit each expert alone, pool their priors, and fit one consensus to them all.

    A judgement that names no `expert` counts for everyone. Other settings are as in `elicit`.

    Args:
        weights: Each expert's, by name; equal by default. Only their ratios count.

    Warns:
        ConvergenceWarning: For each of the result's `doubts`.
    """
    judgements, seed = as_judgements(judgements), resolve_seed(seed)
    shares, model = _shares(judgements, weights), with_flow(model, flow)
    settings, studies = Settings(method or LeastSquares(), imprecision=imprecision), {}
    for name in shares:
        try:
            own = [judgement for judgement in judgements if judgement.expert in (name, None)]
            studies[name] = answered(settings.study(model, own, ()))
        except InputError as error:
            raise InputError(f"For expert {name!r}: {error}") from error
    together = settings.study(model, _evened(judgements, shares, studies), ())
    with engaged(executor) as executor, Progress(progress) as bars:
        titled = [("consensus", together), *studies.items()]
        fit = functools.partial(_fit, settings, Run(seed, 0, bars, ""), titled)
        consensus, *fits = Shared(fit, executor, together.probe).results(range(len(titled)))
    experts = dict(zip(shares, fits, strict=True))
    doubts = [f"For {name}: {doubt}" for name, fit in experts.items() for doubt in fit.doubts]
    doubts += [
        f"No answer of {name}'s depends on {listing(unjudged)}, so an arbitrary value is in the "
        "pool. Ask about it, or add a judgement with no expert, which counts for everyone."
        for name, fit in experts.items()
        if (unjudged := fit.identifiability.unjudged) and shares[name]
    ]
    for doubt in doubts:
        warnings.warn(doubt, ConvergenceWarning, stacklevel=2)
    pool = Prior.pool([fit.prior for fit in fits], list(shares.values()))
    return Panel(experts, shares, pool, consensus, _disagreement(experts), doubts)


def _fit(settings: Settings, run: Run, titled: list[tuple[str, Study]], at: int) -> Elicitation:
    title, study = titled[at]
    return learn(study, settings, replace(run, title=title), None)


def _shares(judgements: list[Judgement], weights: Mapping[str, float] | None) -> dict[str, float]:
    names = list(dict.fromkeys(j.expert for j in judgements if j.expert is not None))
    if not names:
        raise InputError("No judgement names its expert. Give each one expert=, or use elicit.")
    weights = dict.fromkeys(names, 1.0) if weights is None else weights
    if not isinstance(weights, Mapping):
        raise InputError(f"weights maps each of {listing(names)} to a number; found {weights!r}.")
    for name in weights.keys() - names:
        raise InputError(f"weights names no expert: {name!r}. {choices(name, names)}")
    if missing := [name for name in names if name not in weights]:
        raise InputError(f"weights has none for {listing(map(repr, missing))}.")
    sizes = np.array([real_number(weights[name], f"The weight of {name!r}") for name in names])
    if (sizes < 0).any() or not sizes.any():
        raise InputError(f"weights must not be negative, or all zero: {dict(weights)}.")
    return dict(zip(names, (sizes / sizes.sum()).tolist(), strict=True))


def _evened(
    judgements: list[Judgement], shares: dict[str, float], studies: dict[str, Study]
) -> list[Judgement]:
    """An expert's say is their share, however many questions they have answered."""
    totals = {name: sum(claim.weight for claim in study.claims) for name, study in studies.items()}
    factors = {name: shares[name] * max(totals.values()) / totals[name] for name in shares}
    every: dict[str | None, float] = {None: sum(factors.values()), **factors}  # type: ignore[dict-item]
    return [replace(j, weight=j.weight * every[j.expert]) for j in judgements]


def _disagreement(experts: dict[str, Elicitation]) -> pd.DataFrame:
    names, draws, rows = list(experts), [fit.draws for fit in experts.values()], {}
    for label in (label for label in draws[0] if all(label in each for each in draws)):
        ordered = [np.sort(each[label]) for each in draws]
        grid = np.hstack([each[:: len(each) // 200 + 1] for each in ordered])
        shares = np.array([each.searchsorted(grid, "right") / len(each) for each in ordered])
        widest = shares[:, np.ptp(shares, axis=0).argmax()]
        rows[label] = np.ptp(widest), names[widest.argmax()], names[widest.argmin()]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["gap", "lowest", "highest"])
    return table.sort_values("gap", ascending=False, kind="stable")
