"""The result of `dry_run`."""

from dataclasses import dataclass

import numpy as np

from credo.judgements.base import Judgement
from credo.models.hypers import Hyper
from credo.text import counted, listing, numbers, with_shape


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """What `elicit` would learn, from what, and how."""

    model: str
    observed: str
    hyperparameters: dict[str, Hyper]
    unjudged: list[str]
    sites: dict[str, tuple[int, ...]]
    outcomes: list[str]
    judgements: list[Judgement]
    target_shapes: list[tuple[int, ...]]
    statements: int
    method: object
    replicates: int

    def __repr__(self) -> str:
        count = sum(int(np.prod(hyper.shape)) for hyper in self.hyperparameters.values())
        lines = [
            f"Plan for {self.model}: {counted(count, 'number')} to learn from "
            f"{counted(self.statements, 'statement')}",
            f"  observed: {self.observed}",
            f"  sites: {listing((with_shape(*site) for site in self.sites.items()), 40)}",
            f"  method: {self.method!r}",
            f"  replicates: {self.replicates}",
            "Hyperparameters",
        ]
        for name, hyper in self.hyperparameters.items():
            start = "" if hyper.init is None else f", starting at {numbers(hyper.init)}"
            unjudged = "; no judgement depends on it" if name in self.unjudged else ""
            lines.append(f"  {hyper}{start}{unjudged}")
        lines.append("Judgements")
        for judgement, shape in zip(self.judgements, self.target_shapes, strict=True):
            unanswered = ", not yet answered" if judgement.is_question else ""
            lines.append(f"  {judgement}, target of shape {shape}{unanswered}")
        return "\n".join(lines)
