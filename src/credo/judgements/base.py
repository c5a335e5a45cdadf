"""What all kinds of judgement share."""

import abc
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from credo.errors import InputError
from credo.judgements.statements import Statement
from credo.judgements.targets import Target, label
from credo.runtime.checks import real_array, real_number
from credo.text import choices, numbers


@dataclass(frozen=True, eq=False, repr=False)
class Judgement(abc.ABC):
    """Something an expert says about a target. Without values it is a question.

    Attributes:
        target: A site's name, an element such as "y[0]", or a function whose arguments are named
            after sites.
        at: Data under which the question is asked, in place of the model's own.
        weight: Its importance beside the others. Zero leaves it out of the fit, as a check.
        expert: Who said it.
        name: What tables and `answer` call it. By default the target, with any `at`.
        unit: What the target is measured in, for questionnaires and reports. Nothing is converted.
        note: The reasons for the answer.
    """

    target: Target
    _: KW_ONLY
    at: Mapping[str, Any] | None = None
    weight: float = 1.0
    expert: str | None = None
    name: str | None = None
    unit: str | None = None
    note: str | None = None

    takes_arrays: ClassVar[bool] = False

    def __post_init__(self) -> None:
        is_named = isinstance(self.at, Mapping) and all(isinstance(key, str) for key in self.at)
        if self.at is not None and not is_named:
            raise InputError(
                f"`at` maps names of data to values, as in {{'x': 2.5}}; found {self.at!r}."
            )
        self._set(at=dict(self.at) if self.at else None)
        for name, value in (self.at or {}).items():
            if np.asarray(value).dtype.kind == "f" and not np.ma.is_masked(value):
                real_array(value, f"The data {name!r} of {self.title}", finite=False)
        self._set(weight=real_number(self.weight, f"The weight of {self.title}"))
        if self.weight < 0:
            raise InputError(f"The weight of {self.title} must not be negative: {self.weight}.")
        self._normalise()

    @property
    def targets(self) -> tuple[Target, ...]:
        return (self.target,)

    @property
    def label(self) -> str:
        """The given `name`, or else the default."""
        return self.name or " with ".join(map(label, self.targets)) + self.setting

    @property
    def setting(self) -> str:
        """Such as " at x=2.5", or nothing."""
        given = ", ".join(f"{name}={_brief(value)}" for name, value in (self.at or {}).items())
        return f" at {given}" if given else ""

    @property
    def title(self) -> str:
        return f"{type(self).__name__}({self.label!r})"

    @property
    @abc.abstractmethod
    def is_question(self) -> bool: ...

    @abc.abstractmethod
    def with_answer(self, values: Any) -> Self:
        """Return a copy that holds these values."""

    @abc.abstractmethod
    def answer_from(self, draws: list[np.ndarray]) -> Any:
        """The values that fit draws of each target, given along the first axis."""

    @abc.abstractmethod
    def statements(self, shape: tuple[int, ...]) -> list[Statement]:
        """The stated numbers, for a target of this shape."""

    @abc.abstractmethod
    def _normalise(self) -> None:
        """Check the kind's own fields, and store them in standard form."""

    def _set(self, **fields: Any) -> None:
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        hidden = ("target", "other", "at", "name", "note", *["weight"] * (self.weight == 1))
        shown = {k: v for k, v in vars(self).items() if k not in hidden and v is not None}
        parts = [repr(self.label), *(f"{name}={_brief(value)}" for name, value in shown.items())]
        return f"{type(self).__name__}({', '.join(parts)})"


def _brief(value: Any) -> str:
    if callable(value):
        return label(value)
    array = np.asarray(value)
    if array.dtype.kind not in "iuf":
        return repr(value) if array.ndim == 0 else "..."
    return (
        f"{array.item():.10g}"
        if array.size == 1
        else numbers(array, np.ptp(array) if array.size else 0)
    )


def as_judgements(given: Judgement | Iterable[Judgement]) -> list[Judgement]:
    is_many = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    judgements: list[Any] = list(given) if is_many else [given]  # type: ignore[arg-type]
    for judgement in judgements:
        if not isinstance(judgement, Judgement):
            raise InputError(f"Expected judgements such as credo.Quantiles, not {judgement!r}.")
    if not judgements:
        raise InputError("There are no judgements. Give at least one, such as credo.Quantiles.")
    return judgements


def answer(questions: Iterable[Judgement], answers: Mapping[str, Any]) -> list[Judgement]:
    """Fill in questions from a mapping of each question's `label` to its numbers."""
    judgements = as_judgements(questions)
    if not isinstance(answers, Mapping):
        raise InputError("Answers are matched by name: give a mapping such as {'y[0]': [1, 2, 3]}.")
    labels = Counter(judgement.label for judgement in judgements)
    for name in answers:
        if name not in labels:
            raise InputError(f"There is no question {name!r}. {choices(name, labels)}")
        if labels[name] > 1:
            raise InputError(
                f"{labels[name]} questions are called {name!r}. Give each its own name=."
            )
    for judgement in judgements:
        if judgement.is_question and judgement.label not in answers:
            raise InputError(
                f"There is no answer to {judgement.title}. Add one, or drop the question."
            )
    return [j.with_answer(answers[j.label]) if j.label in answers else j for j in judgements]
