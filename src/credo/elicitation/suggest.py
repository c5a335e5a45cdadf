"""The `suggest` verb: which question would settle most of what the answers leave open."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from credo.elicitation.forward import FixedNoise
from credo.elicitation.least_squares.landscape import Landscape, Slopes
from credo.elicitation.least_squares.misfit import Misfit
from credo.elicitation.study import Study
from credo.errors import InputError
from credo.judgements.base import Judgement, as_judgements
from credo.judgements.kinds import Correlation, Probability, Quantiles
from credo.judgements.statements import Limit
from credo.judgements.targets import reads
from credo.models.flows import flowing_sites
from credo.models.model import Model, source_of, with_flow
from credo.models.survey import survey
from credo.results.elicitation import Elicitation
from credo.results.suggestions import Suggestions
from credo.runtime.seeds import stream
from credo.simulation.simulator import Simulator
from credo.text import element_names

_PROBS, _DRAWS = (0.1, 0.5, 0.9), 2**14
_MOST_OF_A_SITE, _MOST_PAIRED = 8, 6
_LEAST_IMPRECISION = 0.01
_OPEN = 2.0  # the standard deviation, in natural units, of what no answer has touched


def suggest(
    model: Model, learned: Elicitation, questions: Judgement | Iterable[Judgement] | None = None
) -> Suggestions:
    """Rank questions by how much each would settle of what an elicitation leaves open.

    Args:
        learned: The result of `elicit` for this model.
        questions: By default, quantiles of the model's sites and correlations between parameters.
            Those already answered are left out.
    """
    if not isinstance(learned, Elicitation):
        raise InputError(f"suggest takes a model and then the result of elicit, not {learned!r}.")
    values = learned.prior.mixture.heaviest
    given = source_of(model).priors.heaviest
    model = with_flow(model, flowing_sites(values) - flowing_sites(given))
    offered = list(_generated(model)) if questions is None else as_judgements(questions)
    # The questions come first and stay the same, so later rounds need no new compiling.
    study = Study(model, [*(replace(q, weight=1.0) for q in offered), *learned.judgements])
    asked = {_identity(judgement) for judgement in learned.judgements if judgement.weight}
    fresh = [at for at, question in enumerate(offered) if _identity(question) not in asked]
    with np.errstate(all="ignore"):
        slopes, origins = _slopes(study, study.located(values), offered, fresh, learned)
    imprecision = max(learned.identifiability.imprecision, _LEAST_IMPRECISION)
    units = slopes.units * np.where(study.coordinates.is_weight, 1, _OPEN)
    signal, noise = (
        part * units / np.hypot(imprecision, slopes.slack)[:, None]
        for part in (slopes.jacobian, slopes.noise)
    )
    is_known, is_shown = origins >= len(offered), ~study.coordinates.is_weight
    held, turn = np.linalg.eigh(
        signal[is_known].T @ signal[is_known] - noise[is_known].T @ noise[is_known]
    )
    covariance = turn / (1 + held.clip(0)) @ turn.T
    names, rows = np.array(study.elements), {}
    for at in fresh:
        own = signal[origins == at]
        linked = own @ covariance
        falls = (linked * np.linalg.solve(np.eye(len(own)) + linked @ own.T, linked)).sum(0)
        most = [n for n in np.argsort(-falls)[:3] if falls[n] > 0.3 * falls.max() and is_shown[n]]
        rows[at] = falls.sum() / np.trace(covariance), ", ".join(names[most])
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["settles", "chiefly"])
    table = table.sort_values("settles", ascending=False, kind="stable")
    ranked = [offered[at] for at in table.index]
    table.insert(0, "question", [question.title for question in ranked])
    return Suggestions(ranked, table.reset_index(drop=True))


def questions(model: Model) -> list[Judgement]:
    """Questions that bear on a model's hyperparameters, with those on its outcomes first.

    They ask for quantiles of its sites, at up to eight elements of each, and for correlations.
    """
    if not (found := list(_generated(model))):
        raise InputError(f"{source_of(model).name} has no credo.hyper to learn, so nothing to ask.")
    surveyed = survey(source := source_of(model))
    sites, outcomes = surveyed.shapes, Simulator(source, surveyed).graph.outcomes
    return sorted(found, key=lambda question: reads(question.target, sites)[0] not in outcomes)


def _slopes(
    study: Study, free: np.ndarray, offered: list[Judgement], fresh: list[int], learned: Elicitation
) -> tuple[Slopes, np.ndarray]:
    """Of the answers so far and of those that the prior foresees, with each row's judgement."""
    noise = FixedNoise(study.forward, lambda: stream(learned.seed, "suggest"))
    size = min(_DRAWS, study.forward.most_draws)
    draws, claims = noise(free, size)[0], [c for c in study.weighed if c.origin >= len(offered)]
    for at in fresh:
        try:
            claims += study.foreseen(at, draws)
        except InputError:  # its draws are constant, or not finite
            continue
    claims = [claim for claim in claims if not isinstance(claim.statement, Limit)] or claims
    landscape = Landscape(noise, Misfit(claims, len(draws)), study.coordinates)
    point = landscape.at(free, size)
    slopes = landscape.slopes(
        point, landscape.misfit.frame(draws, rough=False), size, with_noise=True
    )
    origins = np.full(len(slopes.slack), -1)
    origins[: len(claims)] = [claim.origin for claim in claims]
    return slopes, origins


def _identity(judgement: Judgement) -> tuple[object, ...]:
    asked = [
        np.ravel(getattr(judgement, n, ())).tolist() for n in ("probs", "edges", "below", "above")
    ]
    return type(judgement), replace(judgement, name=None).label, judgement.name, repr(asked)


def _generated(model: Model) -> Iterator[Judgement]:
    found = survey(source := source_of(model))
    simulator, paired = Simulator(source, found), []
    graph, values = simulator.graph, simulator.program.outputs["values"]
    for name in simulator.drawable:
        if not graph.ancestors(values[name]).hypers - source.priors.heaviest.keys():
            continue
        labels, site = element_names(name, found.shapes[name]), found.sites.get(name)
        own = [found.hypers[hyper] for hyper in graph.parents[name].hypers] if site else []
        most = max([_MOST_OF_A_SITE, *(hyper.lower.size for hyper in own if not hyper.is_weight)])
        chosen = np.unique(np.linspace(0, len(labels) - 1, min(most, len(labels))).round())
        for label in (labels[int(at)] for at in chosen):
            is_binary = site and site.family.startswith("Bernoulli")
            yield Probability(label, above=0) if is_binary else Quantiles(label, _PROBS)
        is_joint = name in source.flowing or (
            own and site and site.family.startswith("Multivariate")
        )
        paired += labels if is_joint else []
    yield from itertools.starmap(Correlation, itertools.combinations(paired[:_MOST_PAIRED], 2))
