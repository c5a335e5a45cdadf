"""What each descent has learned of the curvature, and the step that follows from it.

Arrays have a row for each descent. No row's numbers depend on the other rows.
"""

from typing import NamedTuple

import numpy as np

_MOST_FOR_DENSE = 200
_PAIRS = 12
_NUMBERS_IN_CACHE = 2**15
_MOST_GROWTH = 10.0
_NEW_BOUNDS_A_STEP = 4
_DAMPINGS = np.append(np.logspace(-18, -5, 14), np.logspace(-4.9, 0, 50))
_FLATTEST = 0.2  # of the curvature that was expected along a step


class Secant(NamedTuple):
    """A step, the gradient's change along it, and the curvature `expected` times its square."""

    step: np.ndarray
    change: np.ndarray
    expected: np.ndarray
    is_taken: np.ndarray
    is_first: np.ndarray


class Dense:
    """Self-scaling BFGS. The memory is the inverse Hessian."""

    @staticmethod
    def fresh(variances: np.ndarray) -> np.ndarray:
        return variances[:, :, None] * np.eye(variances.shape[1])

    @staticmethod
    def learn(memory: np.ndarray, secant: Secant) -> None:
        step, change, expected, is_taken, is_first = secant
        image = np.matvec(memory, change)
        found, spread = np.vecdot(step, change), np.vecdot(change, image)
        # Powell's damping, which also lengthens the steps where the function is concave.
        is_concave = found <= 1e-3 * expected
        if is_concave.any():
            image = np.where(is_concave[:, None], _FLATTEST * step, image)
            found = np.where(is_concave, _FLATTEST * expected, found)
            spread = np.where(is_concave, _FLATTEST**2 * expected, spread)
        # BFGS soon shrinks a matrix that is too large, but is slow to grow one that is too small.
        growth = found / spread
        growth = np.where(is_first, growth, np.minimum(np.maximum(growth, 1), _MOST_GROWTH))
        growth[is_concave] = 1
        weight = (1 + growth * spread / found) / (2 * found)
        # The update is step x other + other x step, from the first two rows and the last two.
        rows = np.empty((len(step), 3, step.shape[1]))
        rows[:, 0] = rows[:, 2] = step
        np.subtract(weight[:, None] * step, (growth / found)[:, None] * image, out=rows[:, 1])
        is_sound = (
            is_taken & (found > 0) & (spread > 0) & np.isfinite(weight * np.vecdot(image, step))
        )
        rows[~is_sound] = 0
        if (grown := np.flatnonzero(is_sound & (growth != 1))).size:
            memory[grown] *= growth[grown, None, None]
        count = max(_NUMBERS_IN_CACHE // memory[0].size, 1)
        for start in range(0, len(memory), count):
            part = rows[start : start + count]
            memory[start : start + count] += part[:, :2].mT @ part[:, 1:]

    @staticmethod
    def direction(memory: np.ndarray, gradient: np.ndarray, held: np.ndarray) -> np.ndarray:
        free = -np.matvec(memory, gradient)
        if held.any():
            rows = np.flatnonzero(held.any(1))
            free[rows] = _holding(memory, rows, free[rows], held[rows], np.zeros_like(free[rows]))
        return free

    @staticmethod
    def within(
        memory: np.ndarray, aim: np.ndarray, held: np.ndarray, down: np.ndarray, up: np.ndarray
    ) -> np.ndarray:
        """Walk towards `aim`. Hold each coordinate that meets a bound, and aim the others anew."""
        step, wanted, held = np.zeros_like(aim), aim, held.copy()
        for remaining in reversed(range(_NEW_BOUNDS_A_STEP)):
            way = wanted - step
            limit = np.where(way < 0, down, up)
            room = np.where(way == 0, np.inf, (limit - step) / way)
            share = np.minimum(room.min(1, keepdims=True), 1)
            meets = room <= share
            step = np.where(meets, limit, np.where(share < 1, step + share * way, wanted))
            if not (remaining and (rows := np.flatnonzero(meets.any(1))).size):
                break
            held |= meets
            wanted = step.copy()
            wanted[rows] = _holding(memory, rows, aim[rows], held[rows], step[rows])
        return step


def _holding(
    memory: np.ndarray, rows: np.ndarray, free: np.ndarray, held: np.ndarray, at: np.ndarray
) -> np.ndarray:
    """The quadratic model's best step with the `held` elements `at` given values.

    `free` is its best step with none held. Rows are solved in groups of about equal counts.
    """
    sizes = np.minimum(3 ** np.ceil(np.log(held.sum(1)) / np.log(3)), held.shape[1]).astype(int)
    order, steps = np.argsort(~held, axis=1, kind="stable"), free.copy()
    for size in set(sizes.tolist()):
        group = np.flatnonzero(sizes == size)[:, None]
        columns, inner = order[group[:, 0], :size], np.arange(size)
        strips = memory[rows[group], columns]
        block = strips[np.arange(len(group))[:, None, None], inner[:, None], columns[:, None]]
        weights = held[group, columns] / np.sqrt(block[:, inner, inner])
        block = np.nan_to_num(block * weights[:, :, None] * weights[:, None], posinf=0, neginf=0)
        block[:, inner, inner] = 1 + 1e-13
        gaps = weights * (at[group, columns] - free[group, columns])
        forces = weights * np.linalg.solve(block, gaps[..., None])[..., 0]
        steps[group[:, 0]] += np.vecmat(forces, strips)
    return np.where(held, at, steps)


class Limited:
    """L-BFGS with a learned diagonal. The memory is that diagonal, the steps and the changes."""

    @staticmethod
    def fresh(variances: np.ndarray) -> np.ndarray:
        memory = np.zeros((len(variances), 1 + 2 * _PAIRS, variances.shape[1]))
        memory[:, 0] = variances
        return memory

    @staticmethod
    def learn(memory: np.ndarray, secant: Secant) -> None:
        step, change, expected, is_taken, _ = secant
        change = np.where(step == 0, 0, change)
        found, diagonal = np.vecdot(step, change)[:, None], memory[:, 0]
        # Gilbert and Lemarechal (1989): the diagonal of the BFGS update of the rescaled diagonal.
        before = np.vecdot(change, diagonal * change)[:, None] / (found * diagonal)
        pull = before * step
        after = before + change**2 / found - pull**2 / np.vecdot(pull, step)[:, None]
        after = np.maximum(after, 0.1 * before)
        is_sound = is_taken & (found[:, 0] > 1e-3 * expected) & np.isfinite(after.sum(1))
        for row in np.flatnonzero(is_sound):
            memory[row, 3:] = memory[row, 1:-2]
            memory[row, :3] = 1 / after[row], step[row], change[row]
        flat = is_taken & ~is_sound
        memory[flat, 0] /= _FLATTEST
        memory[flat, 1:] = 0

    @staticmethod
    def direction(memory: np.ndarray, gradient: np.ndarray, held: np.ndarray) -> np.ndarray:
        pairs = np.where(held[:, None], 0, memory[:, 1:]) if held.any() else memory[:, 1:]
        steps, changes = pairs[:, ::2], pairs[:, 1::2]
        found = np.vecdot(steps, changes)
        weights, amounts, way = np.where(found > 0, 1 / found, 0), [], -gradient
        for at in range(_PAIRS):
            amounts.append(weights[:, at] * np.vecdot(steps[:, at], way))
            way -= amounts[at][:, None] * changes[:, at]
        way *= memory[:, 0]
        for at in reversed(range(_PAIRS)):
            amount = amounts[at] - weights[:, at] * np.vecdot(changes[:, at], way)
            way += amount[:, None] * steps[:, at]
        return way

    @staticmethod
    def within(
        memory: np.ndarray, aim: np.ndarray, held: np.ndarray, down: np.ndarray, up: np.ndarray
    ) -> np.ndarray:
        return np.clip(aim, down, up)


def curvature_for(size: int) -> type[Dense] | type[Limited]:
    return Dense if size <= _MOST_FOR_DENSE else Limited


def curvature_of(memory: np.ndarray) -> type[Dense] | type[Limited]:
    return Dense if memory.shape[-1] == memory.shape[-2] else Limited


def damped(
    hessians: np.ndarray,
    gradients: np.ndarray,
    held: np.ndarray,
    widths: np.ndarray,
    radii: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """`Dense` memories whose steps keep within the radii, as Levenberg and Marquardt's do.

    Also returns the falls that steps of up to a width would promise.
    """
    outer = widths[:, None] * widths * len(widths)
    is_apart = held[:, :, None] | held[:, None, :]
    values, vectors = np.linalg.eigh(np.where(is_apart, np.eye(len(widths)), hessians * outer))
    slopes = np.vecmat(gradients * np.sqrt(outer.diagonal()), vectors)
    most = np.linalg.norm(slopes, axis=1) / radii + 1e-300
    curvatures = abs(values)[:, None] + (most[:, None] * _DAMPINGS)[..., None]
    steps = slopes[:, None] / curvatures
    lengths, every = np.sqrt(np.vecdot(steps, steps)), np.arange(len(radii))
    chosen, whole = (
        (lengths <= 1.001 * r).argmax(1) for r in (radii[:, None], np.fmax(radii, 1)[:, None])
    )
    memories = (vectors / curvatures[every, chosen][:, None]) @ vectors.mT * outer
    return memories, np.vecdot(steps[every, whole], slopes) / 2


def inverted(
    hessians: np.ndarray, held: np.ndarray, variances: np.ndarray, least: float = 1e-12
) -> np.ndarray:
    """`Dense` memories from Hessians, with every curvature at `least` that of a unit diagonal."""
    diagonal = abs(np.diagonal(hessians, axis1=1, axis2=2))
    scale = np.where(diagonal > 0, 1 / np.sqrt(diagonal), np.sqrt(variances))
    outer = scale[:, :, None] * scale[:, None, :]
    is_apart = held[:, :, None] | held[:, None, :]
    values, vectors = np.linalg.eigh(np.where(is_apart, np.eye(held.shape[1]), hessians * outer))
    return (vectors / np.maximum(abs(values), least)[:, None]) @ vectors.mT * outer
