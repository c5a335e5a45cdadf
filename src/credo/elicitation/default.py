"""The default method's settings, and its kernels put together."""

from dataclasses import dataclass

import numpy as np

from credo.elicitation.fit import Fit, Method, Run, no_start
from credo.elicitation.least_squares.search import Search
from credo.elicitation.study import Study
from credo.errors import InputError
from credo.runtime.checks import whole_number


@dataclass(frozen=True, kw_only=True)
class LeastSquares(Method):
    """Match the stated probabilities by least squares, on fixed quasi-random draws.

    Attributes:
        starts: How many starts to try. By default up to 24, until a fit is exact or recurs.
            After an earlier result, this is the most.
        draws: The draws for the last steps, a power of two. By default as many as it takes for
            their error not to matter, from 8,192 to 262,144.
        steps: The most of those last steps with each number of draws. A few meet the answers;
            breaking ties between equal fits takes the rest.
    """

    starts: int | None = None
    draws: int | None = None
    steps: int = 100

    def __post_init__(self) -> None:
        whole_number(self.steps, "steps")
        if self.starts is not None:
            whole_number(self.starts, "starts")
        if (
            self.draws is not None
            and whole_number(self.draws, "draws", 1024, 2**24).bit_count() > 1
        ):
            raise InputError(f"draws must be a power of two, such as 65536, not {self.draws}.")

    def check(self, study: Study) -> None:
        """Every study suits this method."""

    def fit(self, study: Study, run: Run) -> Fit:
        landscape = study.landscape(run.random("noise"))
        search = Search(landscape, study.coordinates, run.random("starts")(), run.report)
        attempts = search.explore(self.starts, run.earlier)
        start_losses = np.array([attempt.loss for attempt in attempts])
        best = search.best(attempts)
        if (end := search.refine(best, self.draws, self.steps)) is None:
            raise no_start(study, landscape)
        path, squares = map(np.array, zip(*best.path, strict=True))
        return Fit(
            free=end.point.free,
            slopes=end.slopes,
            starts=np.array([attempt.start for attempt in attempts]),
            start_losses=start_losses,
            chosen=attempts.index(best),
            path=path,
            losses=study.by_judgement(squares, landscape.misfit.claims),
            doubt=None
            if end.converged
            else "The search was still moving when it ran out of steps.",
        )
