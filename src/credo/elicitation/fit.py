"""What every method takes and returns."""

import abc
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from credo.elicitation.least_squares.landscape import Landscape, Slopes
from credo.elicitation.least_squares.search import Earlier
from credo.elicitation.study import Study
from credo.errors import InputError
from credo.runtime.progress import Progress
from credo.runtime.seeds import stream
from credo.text import listing


@dataclass(frozen=True)
class Run:
    """One replicate's random streams and progress."""

    seed: int
    replicate: int
    progress: Progress
    title: str
    earlier: Earlier | None = None

    def random(self, purpose: str) -> Callable[[], np.random.Generator]:
        return lambda: stream(self.seed, purpose, self.replicate)

    def report(self, activity: str, done: int = 0, total: int | None = None) -> None:
        self.progress.update(self.title, activity, done, total)


@dataclass(frozen=True, eq=False)
class Fit:
    """One replicate, in unconstrained coordinates.

    Attributes:
        starts, start_losses, chosen: Each start tried, its loss, and the one that `path` follows.
        losses: Each judgement's part of the loss at each point of `path`.
        doubt: Why it has not converged, if it has not.
    """

    free: np.ndarray
    slopes: Slopes
    starts: np.ndarray
    start_losses: np.ndarray
    chosen: int
    path: np.ndarray
    losses: np.ndarray
    doubt: str | None


class Method(abc.ABC):
    @abc.abstractmethod
    def check(self, study: Study) -> None:
        """Refuse, before any fitting, settings that do not suit this study."""

    @abc.abstractmethod
    def fit(self, study: Study, run: Run) -> Fit: ...


def no_start(study: Study, landscape: Landscape) -> InputError:
    """Explain why nothing could be computed at any start."""
    point = landscape.at(study.coordinates.start, 1024)
    is_broken = np.isfinite(point.draws).mean(-1) < 0.5
    if is_broken.any():
        cause = f"the draws of {listing(np.array(study.column_labels)[is_broken])} are not finite"
    elif np.isnan(point.entropy):
        cause = "a prior has invalid arguments"
    else:
        cause = "a stated quantity cannot be computed from the draws"
    return InputError(
        f"No start was usable: {cause}. Check that each of {listing(study.hypers)} has the bounds "
        "its distribution needs, such as lower=0 for a scale, or give rough values as init."
    )
