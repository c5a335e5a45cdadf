"""A model and judgements, checked against each other and ready to fit."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from credo.elicitation.coordinates import Coordinates
from credo.elicitation.feeding import refuse_feeding_observations
from credo.elicitation.forward import FixedNoise, Forward
from credo.elicitation.least_squares.landscape import Landscape
from credo.elicitation.least_squares.misfit import Misfit
from credo.elicitation.scenarios import Scenarios
from credo.errors import InputError
from credo.judgements.base import Judgement, as_judgements
from credo.judgements.statements import Claim
from credo.judgements.targets import label
from credo.models.hypers import Hyper, HyperMixture
from credo.models.model import Model, plain, source_of
from credo.models.survey import survey
from credo.text import element_names, listing, numbered


class Study:
    """Everything about a fit that does not depend on its method or seed.

    Attributes:
        hypers: The hyperparameters to learn, in the model's order.
        coordinates: Those that a judgement depends on, sorted so that order cannot matter.
        claims: Every stated number, with its columns among the draws of all quantities.
    """

    def __init__(self, model: Model, judgements: Judgement | Iterable[Judgement]) -> None:
        model = plain(model)
        source = source_of(model)
        self.model, self.judgements = model, as_judgements(judgements)
        self.labels = numbered([judgement.label for judgement in self.judgements])
        self.found = survey(source)
        given = source.priors.heaviest
        self.hypers = {name: h for name, h in self.found.hypers.items() if name not in given}
        if not self.hypers:
            reason = (
                "all have values already" if self.found.hypers else "it calls credo.hyper nowhere"
            )
            raise InputError(f"The model {source.name} has no hyperparameters to learn: {reason}.")
        if len(source.priors.weights) > 1:
            raise InputError("A model that holds an averaged prior cannot be elicited further.")
        self.scenarios = Scenarios(model, self.found, self.judgements)
        refuse_feeding_observations(model, self.found)
        self._refuse_unused()

        self.coordinates = coordinates_of({n: self.hypers[n] for n in sorted(self._judged())})
        self._fixed = {
            name: declared.checked(given[name]) if name in given else _start(declared)
            for name, declared in sorted(self.found.hypers.items())
            if name not in self.coordinates.shapes
        }
        self.forward = Forward(self.scenarios, self.coordinates, self._fixed)
        self._ends = np.cumsum([0, *(np.prod(shape, dtype=int) for shape in self.scenarios.shapes)])
        self.claims = [
            claim
            for index, judgement in enumerate(self.judgements)
            if not judgement.is_question
            for claim in self._claims(index, judgement)
        ]

    def _claims(self, index: int, judgement: Judgement) -> list[Claim]:
        shape = self.scenarios.shapes[self.scenarios.quantities[index][0]]
        columns, statements = self._columns(index), judgement.statements(shape)
        return [Claim(said, columns, judgement.weight, index) for said in statements]

    def foreseen(self, index: int, draws: np.ndarray) -> list[Claim]:
        """What a question would claim, if it were answered from these draws of every column."""
        question, ends, shapes = self.judgements[index], self._ends, self.scenarios.shapes
        numbers = self.scenarios.quantities[index]
        own = [draws[ends[n] : ends[n + 1]].T.reshape(-1, *shapes[n]) for n in numbers]
        return self._claims(index, question.with_answer(question.answer_from(own)))

    def _columns(self, judgement: int) -> tuple[int, ...]:
        ends, numbers = self._ends, self.scenarios.quantities[judgement]
        return tuple(
            column for number in numbers for column in range(ends[number], ends[number + 1])
        )

    def _refuse_unused(self) -> None:
        simulators = [
            self.scenarios.base,
            *(scenario.simulator for scenario in self.scenarios.each),
        ]
        unused = set(self.hypers)
        for simulator in simulators:
            unused -= simulator.graph.ancestors(simulator.program.outputs["values"]).hypers
        if self.scenarios.base.source.flowing:  # they belong to the priors that it replaces
            self.hypers = {name: h for name, h in self.hypers.items() if name not in unused}
        elif unused:
            raise InputError(
                f"No site depends on hyperparameter {listing(map(repr, sorted(unused)))}, so it "
                "cannot be learned. Use it in a distribution, or remove it. Factors and "
                "observations are not simulated, and do not count."
            )

    def _judged(self) -> set[str]:
        """The hyperparameters that a judgement with any weight depends on."""
        pairs = zip(self.judgements, self.scenarios.quantities, strict=True)
        weighed = {number for judgement, own in pairs if judgement.weight for number in own}
        if not weighed:
            raise InputError("Every judgement has weight zero, so there is nothing to fit.")
        names = set()
        for scenario in self.scenarios.each:
            quantities = scenario.simulator.program.outputs["quantities"]
            used = [quantities[number] for number in scenario.quantities if number in weighed]
            names |= scenario.simulator.graph.ancestors(used).hypers & self.hypers.keys()
        if not names:
            raise InputError(
                f"No judgement depends on any hyperparameter ({listing(self.hypers)}). The targets "
                f"are {listing(self.labels)}; ask about something that the priors affect."
            )
        return names

    @property
    def elements(self) -> list[str]:
        """The name of each coordinate."""
        return [element for name in self.coordinates.shapes for element in self.elements_of(name)]

    def elements_of(self, name: str) -> list[str]:
        hyper = self.hypers[name]
        return np.array(element_names(name, hyper.shape))[hyper.places].tolist()

    def element_values(self, free: np.ndarray) -> np.ndarray:
        """Of the `elements_of` every hyperparameter to be learned, but for weights."""
        values, shown = self.values(free), [h for h in self.hypers.values() if not h.is_weight]
        return np.hstack([values[hyper.name].ravel()[hyper.places] for hyper in shown])

    @property
    def element_bounds(self) -> np.ndarray:
        """A row for each of the `element_values`."""
        shown = [h for h in self.hypers.values() if not h.is_weight]
        return np.vstack([np.c_[h.lower.ravel(), h.upper.ravel()][h.places] for h in shown])

    @property
    def column_labels(self) -> list[str]:
        """The name of each column of draws."""
        labels: dict[int, list[str]] = {}
        for judgement, numbers in zip(self.judgements, self.scenarios.quantities, strict=True):
            for number, target in zip(numbers, judgement.targets, strict=True):
                shape = self.scenarios.shapes[number]
                own = [name + judgement.setting for name in element_names(label(target), shape)]
                is_named = judgement.name and len(numbers) == 1 and not shape
                labels.setdefault(number, [judgement.label] if is_named else own)
        return numbered([text for number in sorted(labels) for text in labels[number]])

    def by_judgement(self, rows: np.ndarray, claims: list[Claim]) -> np.ndarray:
        """Add up the last axis, which starts with a number for each claim, by judgement."""
        origins = np.array([claim.origin for claim in claims])
        return rows[..., : len(claims)] @ (origins[:, None] == np.arange(len(self.judgements)))

    def values(self, free: np.ndarray) -> dict[str, np.ndarray]:
        """Every hyperparameter of the model, learned or not, in the model's order."""
        values = self._fixed | self.coordinates.values(free)
        return {name: values[name] for name in self.found.hypers}

    def located(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """The coordinates of an earlier result's hyperparameters."""
        shapes = {name: self.hypers[name].shape for name in self.coordinates.shapes}
        if odd := [n for n in shapes if n not in values or np.shape(values[n]) != shapes[n]]:
            raise InputError(
                f"This result is of another model: it has no {listing(odd)} like these."
            )
        with np.errstate(all="ignore"):
            free = self.coordinates.located(values)
        return np.where(np.isfinite(free), free, self.coordinates.start)

    def mixture(self, points: list[np.ndarray], weights: Iterable[float]) -> HyperMixture:
        return HyperMixture(tuple(map(self.values, points)), tuple(map(float, weights)))

    @property
    def weighed(self) -> list[Claim]:
        return [claim for claim in self.claims if claim.weight]

    def landscape(self, random: Callable[[], np.random.Generator]) -> Landscape:
        misfit = Misfit(self.weighed, self.forward.columns)
        return Landscape(FixedNoise(self.forward, random), misfit, self.coordinates)

    def probe(self) -> np.ndarray:
        """A few draws, by which a worker shows that its copy simulates what this one does."""
        noise = FixedNoise(self.forward, lambda: np.random.default_rng(0))
        return noise(self.coordinates.start, 1024)[0][:, :8]

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Study, (self.model, self.judgements)


def coordinates_of(hypers: dict[str, Hyper]) -> Coordinates:
    boxes = {name: hyper.box for name, hyper in hypers.items()}
    lower, upper, init = (
        np.concatenate(list(map(np.ravel, part))) for part in zip(*boxes.values(), strict=True)
    )
    shapes = {name: box[0].shape for name, box in boxes.items()}
    structures = {name: hyper.structure for name, hyper in hypers.items() if hyper.structure}
    weights = [name for name, hyper in hypers.items() if hyper.is_weight]
    return Coordinates(shapes, lower, upper, init, structures, weights)


def _start(declared: Hyper) -> np.ndarray:
    coordinates = coordinates_of({declared.name: declared})
    return coordinates.values(coordinates.start)[declared.name]
