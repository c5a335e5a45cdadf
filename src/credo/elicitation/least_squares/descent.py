"""Trust-region Gauss-Newton steps on RSS / (2 imprecision^2) less the tie-break's reward."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from credo.elicitation.least_squares.landscape import Landscape, Point, Slopes
from credo.elicitation.least_squares.misfit import SHIFT, Frame
from credo.elicitation.least_squares.tie_break import TieBreak

_MOST_IMPRECISION = 0.025
_LONGEST_STEP, _MOST_ACTIVE_SETS = 2.0, 12
_LEAST_SLACK = 0.01
_DAMPING = np.append(0, np.logspace(-22, 6, 113))


@dataclass(frozen=True)
class Stage:
    """The settings of one descent.

    Attributes:
        size: The number of draws.
        least_imprecision: The expert's imprecision is estimated from the residuals, down to this.
        tolerance: The step, in natural units, that counts as the last.
        with_noise: Whether to estimate the error of the slopes.
        held: Coordinates that stay where they are.
    """

    size: int
    least_imprecision: float
    tolerance: float
    most_steps: int
    is_rough: bool = False
    with_noise: bool = False
    most_for_slopes: int = 2**14
    held: np.ndarray | bool = False


@dataclass(frozen=True, eq=False)
class Descent:
    """Where a descent ended. `tie_break` is the view from where it began."""

    point: Point
    frame: Frame
    residuals: np.ndarray
    slopes: Slopes
    tie_break: TieBreak
    converged: bool = False

    @property
    def loss(self) -> float:
        return float(self.residuals @ self.residuals)


class _Trial(NamedTuple):
    gain: float
    point: Point
    signed: np.ndarray


def descend(
    landscape: Landscape,
    free: np.ndarray,
    stage: Stage,
    on_step: Callable[[np.ndarray, np.ndarray], None],
    first: TieBreak | None = None,
    slopes: Slopes | None = None,
) -> Descent | None:
    """Descend from `free`, or return None if nothing can be computed there."""
    misfit, point = landscape.misfit, landscape.at(free, stage.size)
    radius, drift, here = 1.0, 0.0, None
    for _ in range(stage.most_steps):
        frame = misfit.frame(point.draws, rough=stage.is_rough)
        signed = landscape.residuals(point, frame)
        if not np.isfinite(signed @ signed):
            break
        on_step(point.free, frame.excess(signed))
        if slopes is None or drift > 0.12:
            size = min(stage.size, stage.most_for_slopes)
            slopes, drift = landscape.slopes(point, frame, size, with_noise=stage.with_noise), 0.0
        tie_break = TieBreak.at(landscape, point.free, slopes, frame)
        first = first or tie_break
        here = Descent(point, frame, frame.excess(signed), slopes, first)
        local = _Local(landscape, here, signed, tie_break, stage)
        trial, radius, before = *local.advance(radius), radius
        length = 0.0 if trial is None else local.length(trial.point.free - point.free)
        if trial is not None and (
            length >= stage.tolerance or radius > before or local.is_at_a_limit(trial)
        ):
            point, drift = trial.point, drift + length
        elif trial is not None:
            on_step(trial.point.free, frame.excess(trial.signed))
            return replace(
                here, point=trial.point, residuals=frame.excess(trial.signed), converged=True
            )
        elif drift > 10 * stage.tolerance:
            slopes, radius = None, 1.0
        else:
            return replace(here, converged=True)
    return here


class _Local:
    """The quadratic model at one point."""

    def __init__(
        self,
        landscape: Landscape,
        here: Descent,
        signed: np.ndarray,
        tie_break: TieBreak,
        stage: Stage,
    ) -> None:
        self._landscape, self._here, self._signed = landscape, here, signed
        self._jacobian, self._tolerance = here.slopes.jacobian, stage.tolerance
        error = (here.loss / landscape.misfit.count) ** 0.5
        most = max(_MOST_IMPRECISION, error / 10) if stage.is_rough else _MOST_IMPRECISION
        self._imprecision = np.clip(error, stage.least_imprecision, most)
        self._force, self._stiffness = tie_break.forces(here.slopes, here.tie_break, error < 0.1)
        self._units = landscape.short_units(here.slopes, here.frame)
        self._stride = here.slopes.units
        is_location = (landscape.outward == 0) & (tie_break.direction == 0) & ~landscape.is_weight
        is_held = stage.held | (landscape.is_weight & stage.is_rough)
        self._longest = np.where(is_held, 0, np.where(is_location, np.inf, _LONGEST_STEP))
        # Within its slack a residual is equally well met, but the middle is the safest guess.
        self._centring = 3**0.5 * here.frame.slack / (here.frame.slack**2 + _LEAST_SLACK**2)
        # Stands in for the curvature of a valley: the further draws move, the more it bends.
        self._metric = here.slopes.metric[:0] if stage.is_rough else here.slopes.metric
        if stage.is_rough:
            # A location may cover the whole distance to the answers in one step.
            distance = np.where(landscape.outward, 1, max(1, np.abs(here.residuals).max() / SHIFT))
            self._stride = self._stride * distance
            self._force, self._stiffness = self._force / distance, self._stiffness / distance**2

    def length(self, step: np.ndarray) -> float:
        return float(np.max(np.abs(step) / self._units))

    def is_at_a_limit(self, trial: _Trial) -> bool:
        """Whether a step mattered because of a limit, against which even short ones count."""
        return trial.gain > 1 and bool((self._here.frame.is_one_sided & (self._signed > 0)).any())

    def advance(self, radius: float) -> tuple[_Trial | None, float]:
        """Return a better point, if there is one, and the next radius."""
        for _ in range(40):
            try:
                correct, step, is_full = self._step(radius)
            except np.linalg.LinAlgError:  # something overflowed; other starts may fare better
                break
            expected = self._signed + self._jacobian @ step
            promise = self._gain(step, expected) - self._stiffness @ step**2 / 2
            promise -= np.sum((self._metric @ step) ** 2) / 2
            if promise <= 0:
                break
            trial, is_last = self._try(step), self.length(step) < self._tolerance
            if -np.inf < trial.gain < 0.5 * promise and not is_last:
                # Follow a curved valley: take back what the linear model did not foresee.
                second = self._try(step + correct(trial.signed - expected))
                trial = second if second.gain > trial.gain else trial
            reach = np.max(np.abs(step) / self._stride)
            if trial.gain > 0.05 * promise:
                growth = 3 if trial.gain > 0.7 * promise and not is_full else 1
                return trial, radius * growth if trial.gain > 0.3 * promise else reach / 2
            if is_last:
                break
            radius = reach / 4
        return None, radius

    def _limits(self, radius: float) -> np.ndarray:
        return np.minimum(radius, self._longest) * self._stride

    def _step(self, radius: float) -> tuple[Callable[[np.ndarray], np.ndarray], np.ndarray, bool]:
        """The least damped step within the radius, a way to correct it, and whether it is whole."""
        limits, frame = self._limits(radius), self._here.frame
        roots = np.sqrt(self._stiffness)
        pulls = np.divide(-self._force, roots, out=np.zeros_like(roots), where=roots > 0)
        is_free, ahead = frame.is_one_sided | (frame.slack > 0), self._signed
        for _ in range(min(1 + 2 * is_free.sum(), _MOST_ACTIVE_SETS)):
            sides = is_free * np.sign(frame.excess(ahead))
            firm = (~is_free | (sides != 0)) / self._imprecision
            weights = np.hypot(firm, self._centring)
            rows = np.flatnonzero(weights)
            aims = frame.allowed(ahead)[rows] * (firm[rows] / weights[rows]) ** 2
            parts = weights[rows, None] * self._jacobian[rows], np.diag(roots), self._metric
            left, values, right = np.linalg.svd(np.vstack(parts) * limits, full_matrices=False)
            gains = values / (values**2 + (_DAMPING[:, None] + 1e-28) * values[0] ** 2 + 1e-12)
            wanted = np.append(weights[rows] * (self._signed[rows] - aims), pulls)
            steps = -(gains * (wanted @ left[: len(wanted)])) @ right
            lengths = np.abs(steps).max(-1)
            chosen = np.argmax(lengths <= max(1, lengths[-1]))
            step = limits * steps[chosen] / max(1, lengths[chosen])
            # A limit, or an end of the slack, counts only if the step would leave it crossed.
            ahead = self._signed + self._jacobian @ step
            if (is_free * np.sign(frame.excess(ahead)) == sides).all():
                break

        def correct(residuals: np.ndarray) -> np.ndarray:
            correction = (
                -(gains[chosen] * ((weights * residuals)[rows] @ left[: len(rows)])) @ right
            )
            return limits * correction / max(1, np.abs(correction).max())

        return correct, step, chosen == 0

    def _gain(self, step: np.ndarray, signed: np.ndarray) -> float:
        before, after = self._here.residuals, self._here.frame.excess(signed)
        fall = (before - after) @ (before + after) / self._imprecision**2
        fall += self._centring**2 @ (self._signed**2 - signed**2)
        return fall / 2 + self._force @ step

    def _try(self, step: np.ndarray) -> _Trial:
        here = self._here
        point = self._landscape.at(here.point.free + step, here.point.draws.shape[-1])
        signed = self._landscape.residuals(point, here.frame)
        # The entropy's own curvature counts too, while the step is short enough to know it.
        bend = point.entropy - here.point.entropy - here.slopes.entropy @ step
        if (is_weight := self._landscape.is_weight).any():  # their own prior takes its place
            bend = -np.sum(step[is_weight] ** 2) / 2
        gain = self._gain(step, signed) + np.clip(bend, -len(step), 0)
        return _Trial(gain if np.isfinite(gain) else -np.inf, point, signed)
