"""The metric under which gradients look most like a standard normal's.

It minimises the Fisher divergence (Seyboldt, Carlson and Carpenter, 2026): first a scale for each
coordinate, then a stretch along as many directions as pay for their cost. No direction is a
diagonal metric, and all of them a dense one.
"""

import functools
from dataclasses import dataclass, replace

import numpy as np

from credo.sampling.kernels import RANK_BLOCK

_MOST_DIRECTIONS = 256
_WORTH_STRETCHING = 1.25  # in standard deviations
_NEAR_ENOUGH = 0.02
_RIDGE = 1e-12
_FASTEST_GROWTH = 1e8
_MANY, _SPARE_STIFFNESS = 64, 1.2  # coordinates; and what makes the step 4% smaller


@dataclass(frozen=True, eq=False)
class Metric:
    """Maps whitened moves to real ones: stretch along orthonormal `directions`, then `scale`."""

    scale: np.ndarray
    directions: np.ndarray
    stretch: np.ndarray

    @classmethod
    def diagonal(cls, scale: np.ndarray) -> "Metric":
        return cls(scale, np.zeros((0, len(scale))), np.zeros(0))

    @property
    def rank(self) -> int:
        return len(self.stretch)

    @property
    def kind(self) -> str:
        if 0 < 2 * self.rank <= len(self.scale):
            return f"rank {self.rank}"
        return "dense" if self.rank else "diagonal"

    def spread(self, vectors: np.ndarray, power: int) -> np.ndarray:
        """Apply a power of the stretch to vectors that lie along the last axis."""
        return vectors + (vectors @ self.directions.T * (self.stretch**power - 1)) @ self.directions

    def tempered(self) -> "Metric":
        """Part of the way back to a diagonal, for a posterior whose directions turn."""
        return replace(self, stretch=self.stretch / np.clip(np.sqrt(self.stretch), 1 / 3, 3))

    def gradients(self, forces: np.ndarray) -> np.ndarray:
        """Undo the whitening of gradients."""
        return self.spread(forces, -1) / self.scale

    @functools.cached_property
    def padded(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As the kernels take it: in blocks, of a shape that does not depend on the rank."""
        size = len(self.scale)
        blocks = -(-most_directions(size) // RANK_BLOCK)
        directions, extra = np.zeros((blocks * RANK_BLOCK, size)), np.zeros(blocks * RANK_BLOCK)
        directions[: self.rank], extra[: self.rank] = self.directions, self.stretch - 1
        return self.scale, directions.reshape(blocks, RANK_BLOCK, size), extra.reshape(blocks, -1)

    def __reduce__(self) -> tuple[type, tuple[np.ndarray, ...]]:
        return Metric, (self.scale, self.directions, self.stretch)


def most_directions(size: int) -> int:
    return min(size, _MOST_DIRECTIONS, max(2**19 // size, RANK_BLOCK))


def scales(positions: np.ndarray, gradients: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """The diagonal metric of draws along axis -2, or `previous` where they say nothing."""
    spread = positions.std(-2)
    scale = np.sqrt(spread / gradients.std(-2))
    # Where the density is flat or a plain slope, only the distance covered tells of the scale.
    scale = np.where(scale < _FASTEST_GROWTH * previous, scale, np.maximum(spread, previous))
    return np.where(np.isfinite(scale) & (scale > 0), scale, previous)


def estimate(
    positions: np.ndarray, gradients: np.ndarray, previous: np.ndarray, cost: float | None
) -> Metric:
    """Fit to draws of shape (chains, draws, size), each chain about its own mean.

    `cost` is that of a leapfrog step with no directions, in multiply-adds. With None, as many
    directions are kept as there is room for.
    """
    x, g = _pooled(positions), _pooled(gradients)
    scale = scales(x, g, previous)
    x, g = x / scale, g * scale
    # If each gradient mirrors its own coordinate, there is no correlation to find.
    if len(scale) == 1 or not _NEAR_ENOUGH < np.square(x + g).mean(0).max() / x.var() < np.inf:
        return Metric.diagonal(scale)
    try:
        directions, stretch = _stretches(x, g)
    except np.linalg.LinAlgError:  # from draws that span too many orders of magnitude
        return Metric.diagonal(scale)
    usual = np.median(stretch)
    if len(stretch) < len(scale) / 2:
        x, g = (np.linalg.norm(a - a @ directions.T @ directions) for a in (x, g))
        usual = np.sqrt(x / g) if 0 < x / g < np.inf else 1.0
    kept = _worthwhile(stretch / usual, len(scale), cost)
    return Metric(scale * usual, directions[kept], stretch[kept] / usual)


def widened(metric: Metric, positions: np.ndarray, gradients: np.ndarray) -> Metric:
    """Give the slowest coordinates longer moves, as far as that hardly shortens the step.

    Among many coordinates, the many set the step size, and a few the effective sample size.
    """
    if len(metric.scale) < _MANY:
        return metric
    x, g = _pooled(positions), _pooled(gradients) * metric.scale
    misfit = metric.spread(x / metric.scale, -1) + metric.spread(g, 1)
    # For a normal posterior, this is each one's variance over that which the metric gives it.
    slowness = 1 + np.square(misfit).mean(0) / 2
    slowness = np.maximum(slowness / np.median(slowness), 1)

    def stiffness(factor: np.ndarray | float) -> float:
        return np.square(metric.spread(g * factor, 1).var(0)).sum()

    most = _SPARE_STIFFNESS * stiffness(1.0)
    factors = (slowness**power for power in (1, 0.75, 0.5, 0.25))
    factor = next((each for each in factors if stiffness(each) < most), 1.0)
    return replace(metric, scale=metric.scale * factor)


def non_normality(positions: np.ndarray, gradients: np.ndarray, metric: Metric) -> float:
    """The share of the whitened gradient's variance that position leaves unexplained.

    It is 0 for a normal posterior that the metric fits, and nears 1 where the curvature varies.
    """
    x = metric.spread(_pooled(positions) / metric.scale, -1)
    g = metric.spread(_pooled(gradients) * metric.scale, 1)
    explained = np.square((x * g).sum(0)) / (np.square(x).sum(0) * np.square(g).sum(0))
    return float(1 - np.nan_to_num(explained).mean())


def _pooled(draws: np.ndarray) -> np.ndarray:
    return (draws - draws.mean(1, keepdims=True)).reshape(-1, draws.shape[-1])


def _stretches(x: np.ndarray, g: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Solve S Cov(g) S = Cov(x), within the leading directions if the draws are too few for all."""
    count, size = x.shape
    basis = None
    if size > min(count / 1.3, 2 * _MOST_DIRECTIONS):
        each = min(max(count // 8, 1), most_directions(size) // 2 + 1, 32)
        basis = np.linalg.qr(np.hstack([_leading(x, each), _leading(g, each)]))[0]
        x, g = x @ basis, g @ basis
    spread, pull = x.T @ x, g.T @ g
    ridge = _RIDGE * (np.trace(spread) + 1e-100) / len(spread) * np.eye(len(spread))
    root = np.linalg.cholesky(pull + ridge)
    values, vectors = np.linalg.eigh(root.T @ (spread + ridge) @ root)
    half = np.linalg.solve(root.T, vectors) * np.maximum(values, ridge[0, 0] ** 2) ** 0.25
    variances, directions = np.linalg.eigh(half @ half.T)
    directions = directions if basis is None else basis @ directions
    return directions.T, np.sqrt(np.maximum(variances, 1e-14 * variances[-1]))


def _leading(rows: np.ndarray, count: int) -> np.ndarray:
    """Columns that span about the first principal components, by subspace iteration."""
    basis = rows[:: len(rows) // count][:count].T
    for _ in range(3):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    return basis


def _worthwhile(stretch: np.ndarray, size: int, cost: float | None) -> np.ndarray:
    """The most extreme directions, as many as make a trajectory cheapest."""
    order = np.argsort(-abs(np.log(stretch)))
    if cost is None:
        return order[: most_directions(size)]
    most = min(most_directions(size), int((abs(np.log(stretch)) > np.log(_WORTH_STRETCHING)).sum()))
    left = np.r_[stretch[order], 1.0]
    # The widest direction left sets a trajectory's length, and the narrow ones its step size.
    widest = np.maximum.accumulate(left[::-1])[::-1]
    stiffness = (np.cumsum(left[::-1] ** -4.0 - 1)[::-1] + size) ** 0.25
    blocks = -(-np.arange(len(left)) // RANK_BLOCK)
    work = widest * stiffness * (cost + 4 * RANK_BLOCK * size * blocks)
    return order[: np.argmin(work[: most + 1])]
