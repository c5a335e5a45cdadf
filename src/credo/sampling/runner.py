"""Run chains side by side, in short rounds between which progress and Ctrl-C are handled."""

import itertools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor

import numpy as np

from credo.runtime.tasks import Shared
from credo.sampling.chains import Chain, Kernel, Stretch

_SECONDS_A_ROUND, _TOO_BRIEF_TO_SHARE = 0.4, 0.002


class Runner:
    """`report` is told the stage, the draws done and the total.

    A worker must find the same density at the `witness` as this process does.
    """

    def __init__(
        self,
        kernel: Kernel,
        witness: Chain,
        executor: Executor | None,
        report: Callable[[str, int, int | None], None],
    ) -> None:
        self.kernel, self.report, self._is_local = kernel, report, executor is None
        self._seconds_a_draw = _SECONDS_A_ROUND / 10
        self._shared: Shared[tuple[tuple[Chain, ...], int, bool], tuple[list[Chain], Stretch]]
        self._shared = Shared(
            lambda task: kernel.advance(*task),
            executor,
            lambda: kernel.evaluate(witness).stats.lp,
        )

    def rounds(
        self, chains: list[Chain], draws: int, with_forces: bool = False
    ) -> Iterator[Stretch]:
        """Advance `chains` in place, yielding the draws of each round as it ends."""
        kernel = self.kernel
        while draws > 0:
            count = min(max(int(_SECONDS_A_ROUND / self._seconds_a_draw), 1), draws)
            began = time.perf_counter()
            tasks = [(own, count, with_forces) for own in itertools.batched(chains, kernel.width)]
            is_brief = count * self._seconds_a_draw < _TOO_BRIEF_TO_SHARE
            stays = self._is_local and (is_brief or not kernel.density.gains_from_threads)
            results = [kernel.advance(*t) for t in tasks] if stays else self._shared.results(tasks)
            self._seconds_a_draw, draws = (time.perf_counter() - began) / count, draws - count
            chains[:] = (chain for group, _ in results for chain in group)
            yield Stretch.joined([stretch for _, stretch in results], np.vstack)
