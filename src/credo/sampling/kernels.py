"""NUTS and plain HMC as one compiled loop over draws.

Momentum lives in whitened coordinates, where the metric is the identity. Everything that warm-up
tunes is an argument, so one executable serves the whole run.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from credo.runtime.keys import NO_WORDS
from credo.runtime.programs import Code
from credo.runtime.rewriting import for_loop, value_and_gradient

DEEPEST = 12
DIVERGENCE = 1000.0
NOWHERE = -1e300  # the log density of a start that cannot be evaluated
RANK_BLOCK = 4


class Settings(NamedTuple):
    """Sent as one vector of reals.

    Attributes:
        gain: Of the step size's adaptation, which fades with `age`; zero keeps the kernel fixed.
        least_depth: U-turns are ignored in smaller trees than this.
        length: The greatest depth of a NUTS tree, or plain HMC's number of steps.
        greed: A point whose log density is higher by this much is taken whatever its energy. That
            is no valid kernel, but it climbs from far away; infinity turns it off.
    """

    step_size: Any
    gain: Any
    age: Any
    acceptance: Any
    least_depth: Any
    length: Any
    rank_blocks: Any
    greed: Any


class Stats(NamedTuple):
    """Recorded after each draw's position and whitened gradient."""

    lp: Any
    energy: Any
    acceptance_rate: Any
    n_steps: Any
    tree_depth: Any
    ending: Any
    step_size: Any


GOING, TURNED, SUBTREE_TURNED, DIVERGED, HIT_WALL = range(5)


class Point(NamedTuple):
    position: Array
    momentum: Array
    force: Array


type Leapfrog = Callable[[Point, Array], tuple[Point, Array, Array]]


def chain_loop(code: Code, transition: Callable[..., Any], in_step: bool) -> Callable[..., Any]:
    """Build the loop for a log density `code(constants, position, centring, key words)`.

    Row 0 of the output describes the start, and each later row a draw. A row of noise is a
    momentum, and one more normal number whose bits seed the draw's uniform numbers.

    If `in_step`, all but the constants and the count of draws have a first axis for chains.
    """

    def run(
        constants: Any, draws: Array, centring: Any, metric: Any, start: Array, noise: Array
    ) -> Any:
        size = noise.shape[1] - 1
        position, settings = start[:size], Settings(*start[size:])
        evaluate = for_loop(
            value_and_gradient(lambda x: code(constants, x, centring, NO_WORDS)),
            position,
            in_blocks=not in_step,
        )
        scale, directions, stretch = metric

        def spread(vector: Array) -> Array:
            if in_step:  # one wide product, in place of a loop of narrow ones
                return vector + jnp.tensordot(directions @ vector * stretch, directions)

            def add(block: Array, total: Array) -> Array:
                rows = _at(directions, block)
                amounts = (rows * vector).sum(1) * _at(stretch, block)
                return total + sum(amounts[i] * rows[i] for i in range(RANK_BLOCK))

            return lax.fori_loop(0, settings.rank_blocks.astype(int), add, vector)

        def leapfrog(point: Point, step: Array) -> tuple[Point, Array, Array]:
            momentum = point.momentum + step / 2 * point.force
            position = point.position + step * scale * spread(momentum)
            lp, gradient = evaluate(position)
            force = spread(scale * gradient)
            momentum += step / 2 * force
            # Or XLA copies the sums that make these two into each of their uses.
            lp, energy = lax.optimization_barrier((lp, (momentum * momentum).sum() / 2 - lp))
            return Point(position, momentum, force), lp, energy

        def draw(row: Array, carried: Any) -> Any:
            rows, last, step_size = carried
            # The start is evaluated by a step of size zero, so the density is compiled only once.
            is_start, normals = row == 0, _at(noise, row)
            point = Point(last[:size], normals[:size], last[size : 2 * size])
            chosen, stats = transition(
                leapfrog,
                point,
                last[2 * size],
                lax.select(is_start, 0.0, step_size),
                settings._replace(length=lax.select(is_start, 1.0, settings.length)),
                lax.bitcast_convert_type(normals[size], np.uint64),
            )
            last = jnp.concatenate([chosen, jnp.stack([s.astype(float) for s in stats])])
            rate = lax.select(is_start, 0.0, settings.gain / jnp.sqrt(settings.age + row))
            step_size *= jnp.exp(rate * (stats[0] - settings.acceptance))
            return lax.dynamic_update_index_in_dim(rows, last, row, 0), last, step_size

        first = jnp.concatenate([position, jnp.zeros(size), jnp.full(len(Stats._fields), NOWHERE)])
        carried = jnp.zeros((len(noise), len(first))), first, settings.step_size
        rows, _, step_size = lax.fori_loop(0, draws + 1, draw, carried)
        return rows, step_size

    return jax.vmap(run, (None, None, 0, 0, 0, 0)) if in_step else run


class _Tree(NamedTuple):
    """A trajectory in the making. Weights are logarithms, relative to the start's."""

    here: Point
    points: Array
    ending: Array
    accepted: Array
    spans: Array
    proposal: Array
    proposal_weight: Array


def nuts(
    leapfrog: Leapfrog, start: Point, lp: Array, step_size: Array, settings: Settings, word: Array
) -> tuple[Array, tuple[Any, ...]]:
    """One multinomial NUTS transition, with U-turns also sought across the joins of subtrees.

    Points are numbered as they are made, from 0 for the start. `spans[k]` holds the first and last
    momentum, and the sum of all, of the finished tree of depth k that awaits its other half.
    """
    energy = (start.momentum * start.momentum).sum() / 2 - lp

    turns = (_uniform(word, jnp.array(0)) * 2**DEEPEST).astype(int)  # a coin for each doubling

    def double(state: Any) -> Any:
        tree, other_end, step, depth, chosen, weight = state
        turns_round = (turns >> depth) & 1 == 1
        here = jax.tree.map(lambda a, b: lax.select(turns_round, a, b), other_end, tree.here)
        other_end = jax.tree.map(lambda a, b: lax.select(turns_round, a, b), tree.here, other_end)
        step = lax.select(turns_round, -step, step)
        whole = jnp.stack([other_end.momentum, here.momentum, _at(tree.spans, depth)[2]])
        spans = lax.dynamic_update_index_in_dim(tree.spans, whole, depth, 0)
        tree = lax.while_loop(
            lambda tree: (tree.ending == GOING) & (tree.points < 2 << depth),
            lambda tree: extend(tree, step, depth),
            tree._replace(here=here, spans=spans, proposal_weight=jnp.array(-np.inf)),
        )
        is_whole = tree.ending <= TURNED
        moves = is_whole & (_uniform(word, -1 - depth) < jnp.exp(tree.proposal_weight - weight))
        chosen = lax.select(moves, tree.proposal, chosen)
        return tree, other_end, step, depth + 1, chosen, _log_add(weight, tree.proposal_weight)

    def extend(tree: _Tree, step: Array, depth: Array) -> _Tree:
        here, new_lp, new_energy = leapfrog(tree.here, step)
        has_climbed = (new_lp - lp > settings.greed) & (new_energy < np.inf)
        gained = lax.select(has_climbed, new_lp - lp, energy - new_energy)
        gained, failure = _judge(gained, new_lp)
        weight = _log_add(tree.proposal_weight, gained)
        moves = _uniform(word, tree.points) < jnp.exp(gained - weight)

        def join(state: Any) -> Any:
            level, first, total, _ = state
            far, near, earlier = _at(tree.spans, level)
            both, onward, back = earlier + total, earlier + first, total + near
            last = here.momentum
            pairs = (
                (both, far),
                (both, last),
                (onward, far),
                (onward, first),
                (back, near),
                (back, last),
            )
            products = lax.reduce([a * b for a, b in pairs], [0.0] * 6, _add_each, [0])
            turned = jnp.stack(products).min() <= 0
            return level + 1, far, both, turned & (level + 1 >= settings.least_depth)

        level, first, total, turned = lax.while_loop(
            lambda state: ((tree.points >> state[0]) & 1 == 1) & ~state[3],
            join,
            (0, here.momentum, here.momentum, False),
        )
        turn = lax.select(turned, lax.select(level > depth, TURNED, SUBTREE_TURNED), GOING)
        span = jnp.stack([first, here.momentum, total])
        return _Tree(
            here,
            tree.points + 1,
            lax.max(failure, turn),
            tree.accepted + jnp.exp(jnp.minimum(gained, 0)),
            lax.dynamic_update_index_in_dim(tree.spans, span, level, 0),
            lax.select(moves, _record(here, new_lp, new_energy), tree.proposal),
            weight,
        )

    record = _record(start, lp, energy)
    spans = jnp.broadcast_to(start.momentum, (DEEPEST + 1, 3, len(start.momentum)))
    tree, _, _, depth, chosen, _ = lax.while_loop(
        lambda state: (state[0].ending == GOING) & (state[3] < settings.length),
        double,
        (_Tree(start, 1, GOING, 0.0, spans, record, 0.0), start, step_size, 0, record, 0.0),  # type: ignore[arg-type]
    )
    steps = tree.points - 1
    return chosen, (tree.accepted / steps, steps, depth, tree.ending, step_size)


def hmc(
    leapfrog: Leapfrog, start: Point, lp: Array, step_size: Array, settings: Settings, word: Array
) -> tuple[Array, tuple[Any, ...]]:
    """A fixed number of steps, accepted or rejected as a whole."""
    energy, steps = (start.momentum * start.momentum).sum() / 2 - lp, settings.length.astype(int)
    end = lax.fori_loop(0, steps, lambda _, at: leapfrog(at[0], step_size), (start, lp, energy))
    gained, failure = _judge(energy - end[2], end[1])
    acceptance = jnp.exp(jnp.minimum(gained, 0))
    moves = _uniform(word, steps) < acceptance
    chosen = lax.select(moves, _record(*end), _record(start, lp, energy))
    return chosen, (acceptance, steps, jnp.zeros(()), failure, step_size)


def _judge(gained: Array, lp: Array) -> tuple[Array, Array]:
    """A new point's log weight, and whether it ends the trajectory."""
    is_sound = (gained > -DIVERGENCE) & (gained < np.inf)
    failure = lax.select(is_sound, GOING, lax.select(lp == -np.inf, HIT_WALL, DIVERGED))
    return lax.select(is_sound, gained, -np.inf), failure


def _record(point: Point, lp: Array, energy: Array) -> Array:
    return jnp.concatenate([point.position, point.force, lp[None], energy[None]])


def _uniform(word: Array, index: Array) -> Array:
    """SplitMix64, which costs a fraction of JAX's generators to compile and to run."""
    bits = word + index.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> 31)) >> 11).astype(float) * 2.0**-53


def _log_add(a: Array, b: Array) -> Array:
    return lax.max(a, b) + lax.log1p(lax.exp(-lax.abs(a - b)))


def _add_each(a: Any, b: Any) -> list[Array]:
    return list(map(lax.add, a, b))


def _at(array: Array, index: Array) -> Array:
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)
