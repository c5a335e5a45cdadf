"""Draw from one fixed kernel, until the draws are enough or more would not help."""

import functools
from dataclasses import replace

import numpy as np
import pandas as pd

from credo.density.points import Points
from credo.results.mixing import mixing
from credo.runtime.seeds import stream
from credo.sampling import doubts, kernels
from credo.sampling.chains import Chain, Stretch
from credo.sampling.job import Drawn, Job, stored_values
from credo.sampling.runner import Runner


class Run:
    """`purpose` names the random streams, so that a run owes nothing to one given up before."""

    def __init__(self, job: Job, runner: Runner, chains: list[Chain], purpose: str) -> None:
        pairs = zip(chains, job.randoms(purpose), strict=True)
        self._job, self._runner = job, runner
        self.chains = [replace(chain, random=random) for chain, random in pairs]
        self._parts: list[Stretch] = []
        self._count, self._is_interrupted = 0, False

    def finish(self, gives_up_on_divergence: bool) -> bool:
        """Draw for as long as is needed and of use. Return False on giving up."""
        job, wanted = self._job, self._job.draws
        try:
            while self._count < wanted:
                for part in self._runner.rounds(self.chains, wanted - self._count):
                    if gives_up_on_divergence and self._runner.kernel.diverged(part).any():
                        return False
                    self._keep(part)
                    job.report("sampling", self._count, wanted)
                if job.check:
                    job.report("checking", self._count, wanted)
                    wanted = doubts.draws_needed(self._mixing, self._count, job.max_draws)
        except KeyboardInterrupt:
            if not self._parts:
                raise
            self._is_interrupted = True
        return True

    @property
    def spread_of_levels(self) -> float:
        """How far apart the chains' highest log densities are; 0 if the user has interrupted."""
        highest = np.max([part.stats.lp.max(1) for part in self._parts], 0)
        return 0.0 if self._is_interrupted or self._count < 100 else float(np.ptp(highest))

    def _keep(self, part: Stretch) -> None:
        for name in ("_points", "_mixing"):
            vars(self).pop(name, None)
        self._parts.append(part)
        self._count += part.positions.shape[1]

    @functools.cached_property
    def _points(self) -> Points:
        self._parts = [Stretch.joined(self._parts)]
        random = stream(self._job.seed, "discrete sites")
        return self._job.density.points(self._parts[0].positions, self.chains[0].centring, random)

    @functools.cached_property
    def _mixing(self) -> pd.DataFrame:
        paths = stored_values(self._job.density)
        values = zip(paths, self._points.compute(paths), strict=True)
        # NumPyro's CircularReparam leaves an angle free to wander by whole turns.
        angles = {f"{name}_unwrapped" for name in self._job.density.found.deterministic}
        reals = {p[1]: a for p, a in values if a.dtype.kind == "f" and p[1] not in angles}
        return mixing(reals, self._job.layout.superchains)

    def drawn(self, method: str, adjustments: list[str], warmup: int) -> Drawn:
        job, points = self._job, self._points
        stats, diverging = self._parts[0].stats, self._runner.kernel.diverged(self._parts[0])
        is_cut_short = (stats.ending == kernels.GOING) & (stats.tree_depth > 0)
        columns = {
            "lp": stats.lp,
            "energy": stats.energy,
            "acceptance_rate": stats.acceptance_rate,
            "step_size": stats.step_size,
            "n_steps": stats.n_steps.astype(int),
            "diverging": diverging,
        }
        if stats.tree_depth.any():
            columns["tree_depth"] = stats.tree_depth.astype(int)
            columns["reached_max_treedepth"] = is_cut_short
        attrs = {"warmup": warmup, "interrupted": int(self._is_interrupted)}
        if self._is_interrupted:
            verdict, found = "Interrupted, and not checked.", [doubts.interrupted(points.draws)]
        elif job.check:
            verdict = doubts.verdict(self._mixing, diverging, job.layout.superchains > 0)
            found = doubts.explain(job.density, self._mixing, points, diverging, is_cut_short)
        else:
            verdict, found = "Not checked.", []
        if job.check or self._is_interrupted:
            attrs["converged"] = int(not found)
        return Drawn(points, columns, method, verdict, found, adjustments, attrs)
