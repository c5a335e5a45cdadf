"""Judgements as columns of draws, with one simulation for each distinct `at`."""

import functools
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from credo.elicitation.rows import longer_data, on_fewer_rows, refuse_rows_that_depend
from credo.errors import InputError
from credo.judgements import targets
from credo.judgements.base import Judgement
from credo.models.hypers import HyperMixture
from credo.models.indices import refuse_bad_indices
from credo.models.model import Model, source_of
from credo.models.survey import Survey
from credo.runtime.fingerprints import describe
from credo.simulation.simulator import Sampler, Simulator
from credo.text import listing

_MOST_ELEMENTS = 1000


@dataclass(frozen=True, eq=False)
class Scenario:
    """A simulator, and the numbers of the quantities that it computes."""

    simulator: Simulator
    quantities: list[int]

    def pick(self, outputs: Any) -> list[Any]:
        return [outputs["quantities"][number] for number in self.quantities]

    @functools.cached_property
    def sampler(self) -> Sampler:
        return self.simulator.sampler(self.pick)


class Scenarios:
    """The distinct quantities that judgements are about, numbered scenario by scenario.

    Attributes:
        base: The simulator of the model with its own data.
        quantities: For each judgement, the number of each of its targets.
        shapes: The shape of each quantity; () for one of a single element.
    """

    def __init__(
        self,
        model: Model,
        found: Survey,
        judgements: list[Judgement],
        truth: Mapping[str, Any] | None = None,
    ) -> None:
        judgements = on_fewer_rows(model, found, judgements)
        groups: dict[Hashable, list[Judgement]] = {(): []}
        for judgement in judgements:
            groups.setdefault(_key(judgement.at), []).append(judgement)
        numbers: dict[Hashable, int] = {}
        self.each: list[Scenario] = []
        self.shapes: list[tuple[int, ...]] = []
        checked = set()
        for key, group in groups.items():
            asked = {}
            for target in (target for judgement in group for target in judgement.targets):
                asked[numbers.setdefault((key, _target_key(target)), len(numbers))] = target
            at = group[0].at if group else None
            read = {name for t in asked.values() for name in targets.reads(t, found.shapes)}
            try:
                scenario = Scenario(_simulator(model, found, at, asked, read, truth), list(asked))
                if at and (pattern := (frozenset(at), frozenset(read))) not in checked:
                    checked.add(pattern)
                    refuse_rows_that_depend(model, found, at, read)
            except InputError as error:
                if at is None:
                    raise
                raise InputError(f"For {group[0].title}: {error}") from error
            variables = scenario.pick(scenario.simulator.program.outputs)
            self.shapes += [() if v.aval.size == 1 else v.aval.shape for v in variables]
            self.each += [scenario] if asked else []
            if at is None:
                self.base = scenario.simulator
        self.quantities = [
            [numbers[_key(j.at), _target_key(target)] for target in j.targets] for j in judgements
        ]
        for judgement, own in zip(judgements, self.quantities, strict=True):
            for number, target in zip(own, judgement.targets, strict=True):
                _check_shape(model, judgement, targets.label(target), self.shapes[number])

    def draw(
        self, priors: HyperMixture, size: int, random: Callable[[], np.random.Generator]
    ) -> list[np.ndarray]:
        """Quasi-random draws of each quantity, along the first axis."""
        arrays = [
            array
            for scenario in self.each
            for array in scenario.sampler.draw(priors, size, random(), quasi=True)
        ]
        return [
            array.reshape(size, *shape) for array, shape in zip(arrays, self.shapes, strict=True)
        ]


def _simulator(
    model: Model,
    found: Survey,
    at: Mapping[str, Any] | None,
    asked: Mapping[int, targets.Target],
    read: set[str],
    truth: Mapping[str, Any] | None,
) -> Simulator:
    source = source_of(model.with_data(**at) if at else model)
    for name, value in (at or {}).items():
        if name in found.sites and name not in found.observed and value is not None:
            raise InputError(
                f"`at` sets data, and {name!r} is a site. Sites are always simulated, so a "
                "question cannot be conditioned on one."
            )
    quantities = {
        number: functools.partial(targets.evaluate, target, data=source.data)
        for number, target in asked.items()
    }
    simulator = Simulator(source, found, quantities, truth, read)
    refuse_bad_indices(simulator.program)
    return simulator


def _check_shape(model: Model, judgement: Judgement, target: str, shape: tuple[int, ...]) -> None:
    longer = longer_data(model, judgement.at, shape[0]) if judgement.at and shape else []
    if longer and not judgement.takes_arrays:
        raise InputError(
            f"{judgement.title} is about one number, and {target} has shape {shape}, as "
            f"{listing(map(repr, longer))} still has {shape[0]} rows. Give one row of that in `at` "
            "too, or name an element, as in 'y[0]'."
        )
    if shape and not judgement.takes_arrays:
        raise InputError(
            f"{judgement.title} is about one number, and {target} has shape {shape}. Name an "
            "element, as in 'y[0]', ask at one row of data with at=, or give a function of the "
            "sites such as `lambda y: y.mean()`."
        )
    if not 0 < np.prod(shape) <= _MOST_ELEMENTS:
        raise InputError(
            f"The target of {judgement.title} has shape {shape}, and at most {_MOST_ELEMENTS:,} "
            "elements are allowed. Summarise each draw in the target's own function."
        )


def _key(at: Mapping[str, Any] | None) -> Hashable:
    def plain(value: Any) -> Hashable:
        array = np.asarray(value)
        columns = tuple(getattr(value, "columns", ()))
        return id(value) if array.dtype.kind == "O" else (columns, describe(array))

    return tuple((name, plain(value)) for name, value in sorted((at or {}).items()))


def _target_key(target: targets.Target) -> Hashable:
    return target.strip() if isinstance(target, str) else id(target)
