"""Float64 code that a caller's float32 `jit`, `grad` or `vmap` can use.

JAX cannot lower or differentiate every float64 operation outside the float64 scope. So the
function and its derivatives are lowered inside it, and take and return only 32-bit values.
"""

import functools
from collections.abc import Callable, Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree


def call_sealed(
    build: Callable[..., Callable[..., Any]], parts: tuple[Hashable, ...], data: Any, point: Any
) -> jax.Array:
    """Evaluate `build(*parts)(data, point)`, where `data` is concrete and `point` may be traced."""
    leaves, structure = jax.tree.flatten(data)
    leaves = [np.array(leaf) for leaf in leaves]
    types = tuple(leaf.dtype for leaf in leaves)
    words = [leaf[..., None].view(np.uint32) if leaf.itemsize == 8 else leaf for leaf in leaves]
    reals = {name: v for name, v in point.items() if jnp.issubdtype(v.dtype, jnp.floating)}
    counts = {name: value for name, value in point.items() if name not in reals}
    flat = ravel_pytree(reals)[0].astype(np.float32)
    shapes = tuple((name, reals[name].shape) for name in sorted(reals))
    spec, spec_structure = jax.tree.flatten(jax.eval_shape(lambda *a: a, flat, counts, words))

    def derivative(order: int) -> Callable[..., jax.Array]:
        @jax.custom_jvp
        def evaluate(flat: jax.Array, counts: Any) -> jax.Array:
            exported = _export(
                build, parts, structure, types, shapes, tuple(spec), spec_structure, order
            )
            return jax.custom_batching.sequential_vmap(lambda *a: exported.call(*a, words))(
                flat, counts
            )

        @evaluate.defjvp
        def rule(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
            return evaluate(*primals), derivative(order + 1)(*primals) @ tangents[0]

        return evaluate

    return derivative(0)(flat, counts)


@functools.lru_cache(maxsize=64)
def _export(
    build: Callable[..., Callable[..., Any]],
    parts: tuple[Hashable, ...],
    structure: Any,
    types: tuple[np.dtype, ...],
    shapes: tuple[tuple[str, tuple[int, ...]], ...],
    spec: tuple[Any, ...],
    spec_structure: Any,
    order: int,
) -> jax.export.Exported:
    def function(flat: jax.Array, counts: Any, words: Any) -> jax.Array:
        leaves = [
            jax.lax.bitcast_convert_type(word, kind) if kind.itemsize == 8 else word
            for word, kind in zip(words, types, strict=True)
        ]
        unravel = ravel_pytree({name: jnp.zeros(shape) for name, shape in shapes})[1]
        wide = {name: count.astype(int) for name, count in counts.items()}

        def value(flat: jax.Array) -> jax.Array:
            return build(*parts)(jax.tree.unflatten(structure, leaves), unravel(flat) | wide)

        result: Callable[..., Any] = value
        for taken in range(order):
            result = jax.jacfwd(result) if taken else jax.jacrev(result)
        return result(flat.astype(float)).astype(np.float32)

    with jax.enable_x64(True):
        return jax.export.export(jax.jit(function))(*jax.tree.unflatten(spec_structure, spec))
