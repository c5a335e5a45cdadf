"""An expert who knows the priors."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from credo.elicitation.scenarios import Scenarios
from credo.errors import InputError
from credo.judgements.base import Judgement, as_judgements
from credo.models.hypers import HyperMixture
from credo.models.model import Model, plain, source_of
from credo.models.survey import survey
from credo.runtime.checks import whole_number
from credo.runtime.seeds import resolve_seed, stream
from credo.text import choices, listing


def oracle(
    model: Model,
    questions: Iterable[Judgement],
    truth: Mapping[str, Any],
    *,
    draws: int = 2**18,
    seed: int | None = None,
) -> list[Judgement]:
    """Answer questions from known priors, to try out a set of questions or a method.

    Args:
        questions: Judgements, whose values, if any, are replaced.
        truth: For a site's name, a NumPyro distribution or a fixed value; for a hyperparameter's
            name, its value. Sites left out keep the model's own distribution.
        draws: The number of quasi-random draws that the answers rest on.
    """
    judgements, source, seed = as_judgements(questions), source_of(model), resolve_seed(seed)
    found = survey(source)
    if not isinstance(truth, Mapping):
        raise InputError(
            "The truth is matched by name: give a mapping from sites to distributions."
        )
    for name in truth.keys() - found.sites.keys() - found.hypers.keys():
        known = choices(name, {**found.sites, **found.hypers})
        raise InputError(
            f"The truth names {name!r}, which is no sample site or hyperparameter. {known}"
        )
    sites = {name: value for name, value in truth.items() if name in found.sites}
    values = {name: value for name, value in truth.items() if name not in sites}
    scenarios = Scenarios(plain(model), found, judgements, sites)

    priors = source.priors.overridden_by(HyperMixture((values,)))
    for scenario in scenarios.each:
        graph = scenario.simulator.graph
        needed = graph.ancestors(scenario.pick(graph.program.outputs)).hypers
        if missing := needed - priors.heaviest.keys():
            users = [name for name, parents in graph.parents.items() if parents.hypers & missing]
            raise InputError(
                f"The truth leaves hyperparameter {listing(sorted(missing))} without a value. Add "
                f"a value, or a distribution for site {listing(map(repr, users))}."
            )
    unused = {name: hyper.inside() for name, hyper in found.hypers.items()}
    priors = HyperMixture((unused,)).overridden_by(priors).covering(found.hypers)

    arrays = scenarios.draw(priors, whole_number(draws, "draws", 2), lambda: stream(seed, "oracle"))
    answers = []
    for judgement, numbers in zip(judgements, scenarios.quantities, strict=True):
        own = [arrays[number] for number in numbers]
        if broken := sum(np.count_nonzero(~np.isfinite(array)) for array in own):
            raise InputError(
                f"Under this truth, {broken:,} draws for {judgement.title} are not finite."
            )
        answers.append(judgement.with_answer(judgement.answer_from(own)))
    return answers
