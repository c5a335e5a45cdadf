"""Random streams that depend on a seed and a purpose, and never on where they run."""

import secrets
import zlib

import numpy as np

from credo.runtime.checks import whole_number


def resolve_seed(seed: int | None) -> int:
    """Return the user's seed, or a fresh one to record."""
    return secrets.randbits(31) if seed is None else whole_number(seed, "seed", least=0)


def name_code(name: str) -> int:
    return zlib.crc32(name.encode())


def stream(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    return np.random.default_rng(
        np.random.SeedSequence(seed, spawn_key=(name_code(purpose), index))
    )
