"""Losses for gradient descent.

A loss takes the stated numbers of one judgement, shape (n,), and those that one batch of draws
implies, also (n,), both in units of the target's spread. It returns a number.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp

from credo.runtime.checks import positive_number

type Loss = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class L2:
    """The Euclidean distance."""

    def __call__(self, said: Any, implied: Any) -> Any:
        return jnp.sqrt(jnp.sum((said - implied) ** 2) + 1e-24)  # the root has no slope at zero


@dataclass(frozen=True)
class EnergyMMD:
    """The squared maximum mean discrepancy between the two sets, with kernel -|x - y|."""

    def __call__(self, said: Any, implied: Any) -> Any:
        return _discrepancy(lambda gap: -jnp.abs(gap), said, implied)


@dataclass(frozen=True)
class GaussianMMD:
    """The same with a Gaussian kernel, whose `bandwidth` is in units of the target's spread."""

    bandwidth: float = 1.0

    def __post_init__(self) -> None:
        positive_number(self.bandwidth, "bandwidth")

    def __call__(self, said: Any, implied: Any) -> Any:
        return _discrepancy(lambda gap: jnp.exp(-((gap / self.bandwidth) ** 2) / 2), said, implied)


def _discrepancy(kernel: Callable[[Any], Any], one: Any, other: Any) -> Any:
    def mean(a: Any, b: Any) -> Any:
        return kernel(a[:, None] - b).mean()

    return mean(one, one) - 2 * mean(one, other) + mean(other, other)
