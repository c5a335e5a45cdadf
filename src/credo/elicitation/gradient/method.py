"""The settings of gradient descent, and its loop."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from credo.elicitation.fit import Fit, Method, Run, no_start
from credo.elicitation.gradient.losses import L2, EnergyMMD, Loss
from credo.elicitation.gradient.objective import Objective
from credo.elicitation.gradient.starts import Starts
from credo.elicitation.least_squares.search import Search
from credo.elicitation.least_squares.tie_break import TieBreak
from credo.elicitation.study import Study
from credo.errors import InputError
from credo.judgements.kinds import Draws, Quantiles
from credo.models.blame import blame
from credo.runtime.checks import positive_number, whole_number
from credo.runtime.programs import Program
from credo.simulation.noise import Noise
from credo.text import choices

_ENTROPY_WEIGHT = 5e-4
_LOCATION_STEP = 0.2
_STEPS_A_STRETCH = 12
_FAMILIES_THAT_JUMP = ("Mixture", "VonMises", "ZeroInflated", "Hurdle")


@dataclass(frozen=True, kw_only=True)
class GradientDescent(Method):
    """Stochastic gradient descent on changing draws. The defaults are those of elicito's tutorial.

    Attributes:
        optimizer: Any Optax optimiser; by default Adam at rate 0.1. A step of 1 changes a scale
            by a factor of e, and moves a target by about a fifth of its spread.
        clip: The largest norm of a gradient, or None for no clipping.
        batch, samples: Each step compares `batch` sets of `samples` draws with the answers.
        loss: One loss, or a mapping from judgements' labels to losses. By default `EnergyMMD` for
            quantiles and draws, and `L2` for the rest.
        average: The result is the mean of this many last steps.
    """

    optimizer: optax.GradientTransformation | None = None
    clip: float | None = 1.0
    steps: int = 500
    batch: int = 128
    samples: int = 200
    loss: Loss | Mapping[str, Loss] | None = None
    starts: Starts = field(default_factory=Starts)
    average: int = 30

    def __post_init__(self) -> None:
        for name, least in {"steps": 1, "batch": 1, "samples": 2, "average": 1}.items():
            whole_number(getattr(self, name), name, least)
        if self.clip is not None:
            positive_number(self.clip, "clip")
        if self.optimizer is not None and not hasattr(self.optimizer, "update"):
            raise InputError(f"optimizer must be like optax.adam(0.1), not {self.optimizer!r}.")
        if not isinstance(self.starts, Starts):
            raise InputError(f"starts must be like credo.Starts.sobol(32), not {self.starts!r}.")
        for loss in self.loss.values() if isinstance(self.loss, Mapping) else [self.loss or L2()]:
            if isinstance(loss, type) or not callable(loss):
                raise InputError(f"A loss must be like credo.L2(), or a function; not {loss!r}.")

    def __repr__(self) -> str:
        optimizer = "adam(0.1)" if self.optimizer is None else "given"
        settings = {**vars(self), "optimizer": optimizer}
        return f"GradientDescent({', '.join(f'{k}={v}' for k, v in settings.items())})"

    def check(self, study: Study) -> None:
        self.starts.check(study.coordinates, study.hypers)
        labels = [judgement.label for judgement in study.judgements]
        for name in self.loss.keys() - labels if isinstance(self.loss, Mapping) else ():
            raise InputError(
                f"A loss is given for {name!r}, which is no judgement. {choices(name, labels)}"
            )
        for scenario in study.scenarios.each:
            graph = scenario.simulator.graph
            outputs = graph.program.outputs
            for name in sorted(graph.ancestors(scenario.pick(outputs)).sites):
                site = study.found.sites[name]
                jumps = site.is_discrete or site.family.startswith(_FAMILIES_THAT_JUMP)
                if jumps and graph.ancestors(outputs["values"][name]).hypers & study.hypers.keys():
                    raise InputError(
                        f"Gradient descent cannot differentiate through site {name!r} "
                        f"({site.family}). The default method needs no derivatives."
                    )

    def fit(self, study: Study, run: Run) -> Fit:
        landscape = study.landscape(run.random("noise"))
        rough = Search(landscape, study.coordinates, run.random("scale")(), run.report).locate()
        if rough is None:
            raise no_start(study, landscape)
        misfit, is_bounded = landscape.misfit, study.coordinates.is_bounded
        frame = misfit.frame(rough.point.draws, rough=False)
        tie_break = TieBreak.at(landscape, rough.point.free, rough.slopes, frame)
        units = landscape.short_units(rough.slopes, rough.frame)
        units = np.where(is_bounded & (units > _LOCATION_STEP), 1.0, _LOCATION_STEP * units)
        claims = misfit.claims[: misfit.count]
        scales = [misfit.scale(c, rough.point.draws, rough.frame.spread, False) for c in claims]
        objective = Objective(study, claims, np.array(scales), self._losses(study), self.batch)
        stepper = _Stepper(self, study, objective, tie_break, units, run)

        starts = self.starts.candidates(
            study.coordinates, rough.point.free, units, run.random("starts")()
        )
        start_losses = stepper.screen(starts)
        if (chosen := self.starts.choose(start_losses)) is None:
            raise InputError(f"The loss is not finite at any of the {len(starts)} starts.")
        path, losses = stepper.descend(starts[chosen])
        total_weight = sum(judgement.weight for judgement in study.judgements)
        free = path[1:][-self.average :].mean(0)
        point = landscape.at(free, min(2**13, landscape.simulate.most_draws))
        frame = misfit.frame(point.draws, rough=False)
        slopes = landscape.slopes(point, frame, point.draws.shape[-1], with_noise=True)
        return Fit(
            free,
            slopes,
            starts,
            start_losses,
            chosen,
            path[:-1],
            losses,
            _doubt(losses.sum(-1) / total_weight),
        )

    def _losses(self, study: Study) -> dict[int, Loss]:
        losses: dict[int, Loss] = {}
        for index in sorted({claim.origin for claim in study.claims if claim.weight}):
            judgement = study.judgements[index]
            given = self.loss.get(judgement.label) if isinstance(self.loss, Mapping) else self.loss
            losses[index] = given or (
                EnergyMMD() if isinstance(judgement, Quantiles | Draws) else L2()
            )
        return losses


class _Stepper:
    """The compiled step. The optimiser sees each coordinate in its own `units`."""

    def __init__(
        self,
        settings: GradientDescent,
        study: Study,
        objective: Objective,
        tie_break: TieBreak,
        units: np.ndarray,
        run: Run,
    ) -> None:
        self._steps, self._run = settings.steps, run
        self._layouts = [block.layout for block in study.forward.blocks]
        self._noises = self._noise_for_steps(
            run.random("steps")(), settings.batch * settings.samples
        )
        optimizer = optax.with_extra_args_support(settings.optimizer or optax.adam(0.1))
        if settings.clip is not None:
            optimizer = optax.chain(optax.clip_by_global_norm(settings.clip), optimizer)
        weight = _ENTROPY_WEIGHT * sum(judgement.weight for judgement in study.judgements)

        def step(free: Any, state: Any, noises: Any, order: Any) -> Any:
            def total(scaled: Any) -> Any:
                parts = objective.parts(scaled * units, noises, order)
                return parts.sum(), parts

            (value, parts), slope = jax.value_and_grad(total, has_aux=True)(free / units)
            entropy = jnp.nan_to_num(jax.grad(objective.entropy)(free, noises), posinf=0, neginf=0)
            slope -= weight * units * tie_break.reward(entropy, tie_break.fade(free), jnp)
            extras = {"value": value, "grad": slope, "value_fn": lambda scaled: total(scaled)[0]}
            update, new_state = optimizer.update(slope, state, free / units, **extras)
            is_usable = jnp.isfinite(value) & jnp.isfinite(update).all()
            moved = jax.tree.map(
                lambda a, b: jnp.where(is_usable, a, b),
                (free + units * update, new_state),
                (free, state),
            )
            return *moved, jnp.where(is_usable, parts, jnp.nan)

        noises, device = next(self._noises), study.forward.device
        order = np.zeros((study.forward.columns, settings.batch, settings.samples), np.int32)
        self._draws = Program.trace(objective.draws, units, noises).compiled(device)
        begin = Program.trace(lambda free: _strong(optimizer.init(free / units)), units)
        self._begin = begin.compiled(device)
        try:
            self._step = Program.trace(step, units, self._begin(units), noises, order).compiled(
                device
            )
        except InputError:
            raise
        except Exception as error:
            raise blame("Differentiating the model for gradient descent", error) from error

    def _noise_for_steps(self, random: np.random.Generator, size: int) -> Iterator[list[Any]]:
        """Each batch is a run of Sobol points, since noisy quantiles would bias the fit.

        Making them costs as much as a step, so a few steps share one stretch of the sequence.
        """
        while True:
            made = {
                layout: Noise(layout, random, quasi=True).next(2 * size)
                for layout in dict.fromkeys(self._layouts)
            }
            for start in random.integers(size, size=_STEPS_A_STRETCH):
                yield [
                    tuple(a[start : start + size] for a in made[layout]) for layout in self._layouts
                ]

    def _advance(self, free: Any, state: Any, noises: Any) -> Any:
        order = np.argsort(np.asarray(self._draws(free, noises))).astype(np.int32)
        return self._step(free, state, noises, order)

    def screen(self, starts: np.ndarray) -> np.ndarray:
        noises, losses = next(self._noises), []
        for index, start in enumerate(starts):
            self._run.report("starts", index, len(starts))
            losses.append(np.asarray(self._advance(start, self._begin(start), noises)[2]).sum())
        return np.array(losses)

    def descend(self, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the points visited, the start included, and the losses at all but the last."""
        state, path, losses = self._begin(free), [free], []
        for index in range(self._steps):
            self._run.report("descending", index, self._steps)
            free, state, parts = self._advance(free, state, next(self._noises))
            path.append(free)
            losses.append(parts)
        return np.array(path), np.array(losses)


def _strong(tree: Any) -> Any:
    """Fix the types of an optimiser's state, so that its first step compiles like the rest."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), tree)


def _doubt(losses: np.ndarray) -> str | None:
    if np.isnan(losses).mean() > 0.5:
        raise ArithmeticError("The loss or its gradient was not finite in most steps.")
    span = max(len(losses) // 10, 5)
    earlier, last = losses[-2 * span : -span], losses[-span:]
    if len(earlier) < span:
        return f"{len(losses)} steps are too few to show convergence."
    # Neighbouring steps share noise, so a fall has to stand out from single losses, not their mean.
    fall = np.nanmean(earlier) - np.nanmean(last)
    if fall > max(0.005, 0.05 * abs(np.nanmean(last)), 2 * np.nanstd(last)):
        return "The loss was still falling at the last step. Take more steps."
    return None
