"""What a set of answers leaves open."""

from dataclasses import dataclass

import pandas as pd

from credo.text import listing

_MOST_SENTENCES = 8


@dataclass(frozen=True, eq=False, repr=False)
class Identifiability:
    """Which combinations of hyperparameters the answers fix.

    A combination maps hyperparameters to how far each moves along it, in its own natural unit.

    Attributes:
        undetermined: Combinations that change no answer. The tie-break has set them.
        weak: Combinations that errors the size of `imprecision` could move by over half a unit:
            a factor of 1.6 in a scale, or half a target's spread in a location. Also any
            hyperparameter whose interval reaches its bound, or that even exact answers would not
            fix within a tenth: of its value, or for a location, of its prior's spread.
        unjudged: Hyperparameters that no answer depends on.
        table: Each hyperparameter's value, rough standard error, 95% interval and status.
        imprecision: The error in a stated probability, as given, or as estimated from the fit.
    """

    undetermined: list[dict[str, float]]
    weak: list[dict[str, float]]
    unjudged: list[str]
    table: pd.DataFrame
    imprecision: float
    has_flow: bool

    def __repr__(self) -> str:
        sentences = []
        if self.unjudged:
            sentences.append(
                f"Not determined: no answer depends on {listing(self.unjudged)}, so the value is "
                "arbitrary. Ask about something that it affects."
            )
        tied = [c for c in self.undetermined if not c.keys() <= set(self.unjudged)]
        sentences += [f"Not determined: {_move(c)} changes no answer." for c in tied]
        joint = [combination for combination in self.weak if len(combination) > 1]
        sentences += [f"Weakly determined: {_move(c)} barely changes the answers." for c in joint]
        if lone := [name for c in self.weak if len(c) == 1 for name in c]:
            sentences.append(f"Weakly determined: {listing(lone)}. See .identifiability.table.")
        if len(sentences) > _MOST_SENTENCES:
            more = len(sentences) - _MOST_SENTENCES
            sentences[_MOST_SENTENCES:] = [f"And {more} more; see .identifiability.table."]
        if tied:
            sentences.append(
                "Among equal fits, the widest prior with locations nearest zero is taken."
            )
        if self.has_flow:
            sentences.append(
                "Where the answers say nothing, the flow stays smooth and independent."
            )
        return "\n".join(sentences) or "The answers determine every hyperparameter."


def _move(combination: dict[str, float]) -> str:
    up = [name for name, step in combination.items() if step > 0]
    down = [name for name, step in combination.items() if step < 0]
    if down:
        return f"raising {listing(up)} while lowering {listing(down)}"
    return f"moving {listing(up)}" + (" together" if len(up) > 1 else "")
