"""JAX's random keys, which travel between programs as two plain words."""

import jax
import numpy as np

NO_WORDS = np.zeros(2, np.uint32)  # for tracing, and for a program that draws nothing
NO_WORDS.flags.writeable = False


def key_words(random: np.random.Generator, *shape: int) -> np.ndarray:
    return random.integers(2**32, size=(*shape, 2), dtype=np.uint32)


def key_of(words: jax.Array) -> jax.Array:
    return jax.random.wrap_key_data(words, impl="threefry2x32")
