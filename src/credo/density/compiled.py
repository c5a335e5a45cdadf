"""A snapshot of a model, traced once."""

from typing import Any, Self

from credo.density.density import Density
from credo.density.model_surface import ModelSurface
from credo.density.of_model import ModelDensity
from credo.density.of_problem import ProblemDensity
from credo.density.problem_surface import ProblemSurface
from credo.density.surface import Surface
from credo.errors import InputError
from credo.models.model import Model, inputs_of, plain, snapshot, source_of
from credo.models.source import Source
from credo.models.survey import survey
from credo.problems.problem import Problem


class Compiled(Model):
    """What `credo.compile` returns. Later changes to the model or its arrays do not reach it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.density: ModelDensity | None = None
        try:
            self.density = ModelDensity.of(model)
        except InputError:
            # With priors still to learn or no outcomes yet, it can serve the other verbs.
            survey(source_of(model), strict=True)

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(snapshot(model))

    def call(self) -> Any:
        return self._model.call()

    def with_data(self, /, **data: Any) -> Self:
        return self.of(self._model.with_data(**data))

    def with_priors(self, learned: Any) -> Self:
        return self.of(self._model.with_priors(learned))

    def _plain(self) -> Model:
        return self._model

    def _inputs(self) -> dict[str, Any]:
        return inputs_of(self._model)

    def _source(self) -> Source:
        return source_of(self._model)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self._model,)


def surface_of(model: Model | Problem, is_likelihood: bool, is_checked: bool) -> Surface:
    if isinstance(model, Problem):
        return ProblemSurface(model, is_likelihood, is_checked)
    return ModelSurface(plain(model), is_likelihood)


def density_of(model: Model | Problem, is_checked: bool) -> Density:
    """`is_checked` is for the gradients that a problem supplies."""
    if isinstance(model, Problem):
        return ProblemDensity.of(model, is_checked)
    return (model.density if isinstance(model, Compiled) else None) or ModelDensity.of(model)
