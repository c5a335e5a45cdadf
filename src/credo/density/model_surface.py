"""The surface of a model, in the unconstrained coordinates of its density."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from numpyro.distributions import Uniform
from scipy import special

from credo.density.density import examples
from credo.density.of_model import ModelDensity, traced
from credo.density.priors import is_locatable
from credo.density.surface import Surface
from credo.errors import InputError
from credo.models.model import Model
from credo.models.summary import observed_sites
from credo.runtime.programs import Program
from credo.runtime.rows import RowMap, RowSlopes
from credo.runtime.slopes import Slopes
from credo.runtime.tasks import results_of
from credo.text import element_names, listing

_RETREATS, _RETREAT = 4, 0.2
_DEPTHS = np.array([-40.0, -80.0, -120.0])
_MOST_SCALES_TRIED = 256


class ModelSurface(Surface):
    is_compiled = True

    def __init__(self, model: Model, is_likelihood: bool) -> None:
        self._density = density = ModelDensity.of(model, is_for_modes=True)
        self.name, self.observed = density.name, observed_sites(density.found)
        self.naming, self.is_likelihood = density.naming, is_likelihood
        if is_likelihood and not (density.found.observed or density.found.factors):
            raise InputError("The model observes no site, so it has no likelihood to maximise.")
        program, words = density.program, {density.program.inputs[2]: True}
        if moving := [
            n for n in density.blocks if program.depends(program.outputs["values"][n], words)
        ]:
            raise InputError(
                f"The bounds of {listing(map(repr, moving))} differ between the parts of an "
                "averaged prior, or with a discrete site, so a mode cannot be searched for. Take "
                "one of the prior's components, or give the site fixed bounds."
            )
        self.function = self._function = _Function(density, is_likelihood)
        blocks = density.blocks.items()
        is_idle = np.hstack([np.full(block.shape, block.idle).ravel() for _, block in blocks])
        self.lower, self.upper = np.where(is_idle, 0, -np.inf), np.where(is_idle, 0, np.inf)
        self.owners = [
            label if block.shape == self.naming.shapes[name] else name
            for name, block in blocks
            for label in element_names(name, block.shape)
        ]
        origin = np.zeros((1, density.size))
        calls: list[Any] = [self.function, density.near_priors, self._describe]
        (self.centre,), (scale,) = results_of(lambda call: call(origin), calls)[1]
        probe = np.full(density.size, -0.5)
        values = self.naming.arrays(self.vectors(probe[None])[0])
        self.is_curved = np.hstack(
            [np.full(block.shape, (values[name] != -0.5).any()).ravel() for name, block in blocks]
        )
        self.widths = 2 * np.minimum(scale, np.maximum(abs(self.centre), 2))

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelSurface, (self._density.model, self.is_likelihood)

    def spread(self, shares: np.ndarray) -> np.ndarray:
        """Every second start keeps near the centre, and any that cannot be evaluated draws in."""
        density, offsets = self._density, special.ndtri(shares)
        for name, block in density.blocks.items():
            if density.found.sites[name].kind is Uniform:
                offsets[:, block.span] = special.logit(shares[:, block.span])
        widest = np.where(np.arange(len(shares)) % 2, np.inf, 1.0)[:, None]
        points, rows = np.empty_like(offsets), np.arange(len(shares))
        for retreat in range(_RETREATS):
            drawn = density.near_priors(offsets[rows] * _RETREAT**retreat, widest[rows])[0]
            points[rows] = np.clip(drawn, self.lower, self.upper)
            rows = rows[~self.function(points[rows]).is_finite]
            widest[rows] = 1.0
            if not rows.size:
                break
        return points

    def vectors(self, points: np.ndarray) -> np.ndarray:
        return self._describe(points)[0]

    def points(self, vectors: np.ndarray) -> np.ndarray:
        return np.clip(self._density.locate(vectors), self.lower, self.upper)

    def log_parts(self, point: np.ndarray) -> tuple[float, float]:
        return self._function.log_parts(point, self._describe(point[None])[1][0])

    def derived(self, point: np.ndarray) -> dict[str, Any]:
        program, words = self._density.program, {self._density.program.inputs[2]: True}
        values = program.outputs["values"]
        names = [
            n for n in self._density.found.deterministic if not program.depends(values[n], words)
        ]
        if not names:
            return {}
        part = RowMap(program.select(lambda _: [values[n] for n in names]), (0, None, None), 1)
        found = part(point[None], *self._function.rest)
        return {n: a[0] if a.ndim > 1 else a.item() for n, a in zip(names, found, strict=True)}

    def fault(self, point: np.ndarray) -> str:
        (value,), _, _ = self.function(point[None])
        return (
            f"the log density is {-value}."
            if not np.isfinite(value)
            else "its gradient is not finite."
        )

    def failure(self, summary: str) -> InputError:
        if self.function(self.centre[None]).is_finite[0]:
            return InputError(summary)
        return self._density.explain_failure(self.centre)

    def funnels(self, point: np.ndarray, value: float) -> list[int]:
        """Shrink each coordinate in turn, with all whose prior it scales at that prior's centre."""
        density, plain = self._density, self._function.rest[0]
        sites = density.found.sites
        nested = [n for n in density.blocks if sites[n].has_parents and is_locatable(sites[n].kind)]
        if self.is_likelihood or not nested:
            return []
        spans = sorted(
            (block.span for block in density.blocks.values()), key=lambda s: s.stop - s.start
        )
        tried = np.hstack([np.arange(s.start, s.stop) for s in spans])[:_MOST_SCALES_TRIED]
        probes = np.tile(point, (len(tried), len(_DEPTHS), 1))
        probes[np.arange(len(tried)), :, tried] = _DEPTHS
        near, far = (density.frames(probes[:, at], plain)[2] for at in (0, 1))
        found = []
        for coordinate, rows, follows in zip(tried, probes, far < 1e-6 * near, strict=True):
            if follows.any():
                for _ in nested:
                    rows[:, follows] = density.frames(rows, plain)[1][:, follows]
                values = self.function(rows).values
                falls = -np.diff(values)
                if (falls[0] > 1 and falls[1] > 0.99 * falls[0]) or values.min() < value - 1:
                    found.append(int(coordinate))
        return found

    @functools.cached_property
    def _describe(self) -> Callable[[np.ndarray], Any]:
        """The natural vector, and the log prior."""
        density, rest = self._density, self._function.rest
        values = density.program.select(lambda out: [out["values"][n] for n in density.blocks])

        def describe(point: Any, *rest: Any) -> Any:
            vector = jnp.concatenate([value.ravel() for value in values(point, *rest)])
            return vector, self._function.log_prior(point, *rest)

        rows = RowMap(Program.trace(describe, *examples(density.size)), (0, None, None), 32)
        return lambda points: rows(points, *rest)


class _Function:
    """Less the log density. Factors count with the likelihood."""

    def __init__(self, density: ModelDensity, is_likelihood: bool) -> None:
        self._density, self._is_likelihood = density, is_likelihood
        self.rest = examples(density.size)[1:]
        program = density.program
        if density.is_averaged or density.found.unobserved.keys() - density.blocks.keys():
            # The total is no sum of terms, so the prior is that of the model with no outcomes.
            blind = traced(density.source, density.found, density.blocks, has_outcomes=False)
            self.log_prior = blind.select(lambda outputs: outputs["total"])
            wanted = density.total
            if is_likelihood:
                wanted = Program.trace(
                    lambda *at: density.total(*at) - self.log_prior(*at), *examples(density.size)
                ).generalised()
        else:
            self.log_prior = density.cheapest(density.blocks.keys())
            others = program.outputs["addends"].keys() - density.blocks.keys()
            wanted = density.cheapest(others) if is_likelihood else density.total
        self._slopes = RowSlopes(wanted, *self.rest)

    def __call__(self, points: np.ndarray) -> Slopes:
        values, gradients, errors = self._slopes(points)
        return Slopes(0.0 - values, -gradients, errors)

    def log_parts(self, point: np.ndarray, log_prior: float) -> tuple[float, float]:
        found = self._slopes(point[None]).values.item()
        return found if self._is_likelihood else float(found - log_prior), float(log_prior)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Function, (self._density, self._is_likelihood)
