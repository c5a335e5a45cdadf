"""Trust-region Gauss-Newton steps on RSS / (2 imprecision^2) less the tie-break's reward."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from credo.elicitation.least_squares.landscape import Landscape, Point, Slopes
from credo.elicitation.least_squares.misfit import SHIFT, Frame
from credo.elicitation.least_squares.tie_break import TieBreak

MOST_IMPRECISION = 0.025
_MOST_JACOBIAN_DRAWS = 2**14
_LONGEST_BOUNDED_STEP = 2.0
_DAMPING = np.append(0, np.logspace(-22, 6, 113))


@dataclass(frozen=True)
class Stage:
    """One descent.

    Attributes:
        size: The number of draws.
        least_imprecision: The expert's imprecision is estimated from the residuals, down to this.
        tolerance: The step, in natural units, that counts as standing still.
    """

    size: int
    least_imprecision: float
    tolerance: float
    most_steps: int
    is_rough: bool = False
    with_noise: bool = False


@dataclass(frozen=True, eq=False)
class Descent:
    point: Point
    frame: Frame
    residuals: np.ndarray
    slopes: Slopes
    converged: bool

    @property
    def loss(self) -> float:
        return float(self.residuals @ self.residuals)


def descend(
    landscape: Landscape,
    free: np.ndarray,
    stage: Stage,
    tie_break: Callable[[Point, Slopes, Frame], TieBreak],
    on_step: Callable[[np.ndarray, np.ndarray], None],
    slopes: Slopes | None = None,
) -> Descent | None:
    """Descend from `free`, or return None if nothing can be computed there."""
    misfit, point = landscape.misfit, landscape.at(free, stage.size)
    radius, drift, reward = 1.0, 0.0, None
    for _ in range(stage.most_steps):
        frame = misfit.frame(point.draws, rough=stage.is_rough)
        signed = landscape.residuals(point, frame)
        if not np.isfinite(signed @ signed):
            return None
        residuals = misfit.excess(signed)
        on_step(point.free, residuals)
        if slopes is None or drift > 0.1:
            size = min(stage.size, _MOST_JACOBIAN_DRAWS)
            slopes, drift = landscape.slopes(point, frame, size, with_noise=stage.with_noise), 0.0
        reward = reward or tie_break(point, slopes, frame)
        local = _Local(landscape, point, frame, signed, slopes, reward, stage)
        here = Descent(point, frame, residuals, slopes, converged=True)
        trial, radius = local.advance(radius)
        if trial is not None:
            drift += local.length(trial.free - point.free)
            point = trial
        elif drift > 3 * stage.tolerance:
            slopes, radius = None, 1.0
        else:
            return here
    return Descent(here.point, here.frame, here.residuals, here.slopes, converged=False)


class _Local:
    """The quadratic model at one point."""

    def __init__(
        self,
        landscape: Landscape,
        point: Point,
        frame: Frame,
        signed: np.ndarray,
        slopes: Slopes,
        reward: TieBreak,
        stage: Stage,
    ) -> None:
        self._landscape, self._point, self._frame = landscape, point, frame
        self._signed, self._slopes, self._tolerance = signed, slopes, stage.tolerance
        self._excess = landscape.misfit.excess
        residuals = self._excess(signed)
        error = np.sqrt(residuals @ residuals / landscape.misfit.count)
        most = max(MOST_IMPRECISION, error / 10) if stage.is_rough else MOST_IMPRECISION
        self._imprecision = np.clip(error, stage.least_imprecision, most)
        self._force, self._stiffness = reward.forces(
            point.free, slopes, frame, landscape.is_bounded
        )
        # A location may cover the whole distance to the answers in one step.
        self._stride = slopes.units * max(1, np.abs(residuals).max() / SHIFT)
        self._units = landscape.short_units(slopes, frame)

    def length(self, step: np.ndarray) -> float:
        return float(np.max(np.abs(step) / self._units))

    def advance(self, radius: float) -> tuple[Point | None, float]:
        """Return a better point and the next radius, or None if there is no step worth taking."""
        for _ in range(40):
            solve, step, is_full = self._step(radius)
            expected = self._signed + self._slopes.jacobian @ step
            promise = self._gain(step, expected) - self._stiffness @ step**2 / 2
            if self.length(step) < self._tolerance or promise <= 0:
                break
            gain, trial, reached = self._try(step)
            if gain < 0.5 * promise and np.isfinite(gain):
                # Follow a curved valley: take back what the linear model did not foresee.
                second = self._try(step + solve(reached - expected))
                gain, trial, _ = max((gain, trial, reached), second, key=lambda tried: tried[0])
            reach = np.max(np.abs(step) / self._limits(radius)) * radius
            if gain > 0.05 * promise:
                growth = 3 if gain > 0.7 * promise and not is_full else 1
                return trial, radius * growth if gain > 0.3 * promise else reach / 2
            radius = reach / 4
        return None, radius

    def _limits(self, radius: float) -> np.ndarray:
        is_bounded = self._landscape.is_bounded
        return np.where(is_bounded, min(radius, _LONGEST_BOUNDED_STEP), radius * self._stride)

    def _step(self, radius: float) -> tuple[Callable[[np.ndarray], np.ndarray], np.ndarray, bool]:
        limits, is_one_sided = self._limits(radius), self._landscape.misfit.is_one_sided
        roots = np.sqrt(self._stiffness)
        pulls = np.divide(-self._force, roots, out=np.zeros_like(roots), where=roots > 0)
        is_active = ~is_one_sided | (self._signed > 0)
        for _ in range(1 + is_one_sided.sum()):
            weights = is_active / self._imprecision
            matrix = np.vstack([weights[:, None] * self._slopes.jacobian, np.diag(roots)]) * limits
            left, values, right = np.linalg.svd(matrix, full_matrices=False)
            gains = values / (values**2 + (_DAMPING[:, None] + 1e-28) * values[0] ** 2 + 1e-12)
            steps = -(gains * (np.append(weights * self._signed, pulls) @ left)) @ right
            chosen = np.argmax(np.abs(steps).max(-1) <= 1) if np.abs(steps[-1]).max() <= 1 else -1
            step = limits * steps[chosen] / max(1, np.abs(steps[chosen]).max())
            # A limit joins in once the step would cross it.
            is_crossed = ~is_active & (self._signed + self._slopes.jacobian @ step > 0)
            if not is_crossed.any():
                break
            is_active |= is_crossed

        def solve(residuals: np.ndarray) -> np.ndarray:
            correction = -(gains[chosen] * ((weights * residuals) @ left[: len(weights)])) @ right
            return limits * correction / max(1, np.abs(correction).max())

        return solve, step, chosen == 0

    def _gain(self, step: np.ndarray, signed: np.ndarray) -> float:
        before, after = self._excess(self._signed), self._excess(signed)
        return (before - after) @ (before + after) / (2 * self._imprecision**2) + self._force @ step

    def _try(self, step: np.ndarray) -> tuple[float, Point, np.ndarray]:
        trial = self._landscape.at(self._point.free + step, self._point.draws.shape[-1])
        signed = self._landscape.residuals(trial, self._frame)
        curvature = min(trial.entropy - self._point.entropy - self._slopes.entropy @ step, 0)
        gain = self._gain(step, signed) + curvature
        return (gain if np.isfinite(gain) else -np.inf), trial, signed
