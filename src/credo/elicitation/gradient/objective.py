"""The loss of batches of draws, as a differentiable JAX function."""

from collections.abc import Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from credo.elicitation.forward import columns
from credo.elicitation.gradient.losses import Loss
from credo.elicitation.study import Study
from credo.errors import InputError
from credo.judgements.statements import Claim, Custom, Limit, Mass, Pearson, Quantile
from credo.models.blame import blame


class Objective:
    """The simulation and the losses, over noise for `batch` batches of draws.

    Args:
        losses: The loss of each judgement that has any weight, by its index.
        scales: The unit of each of `claims`.
    """

    def __init__(
        self,
        study: Study,
        claims: list[Claim],
        scales: np.ndarray,
        losses: Mapping[int, Loss],
        batch: int,
    ) -> None:
        self._study, self._claims, self._losses, self._batch = study, claims, losses, batch
        self._scales = scales

    def _blocks(self, free: Any, noises: Any) -> Iterator[jax.Array]:
        forward = self._study.forward
        for block, noise in zip(forward.blocks, noises, strict=True):
            yield columns(*block.settings)(block.constants, forward.flat(free, jnp), *noise)

    def draws(self, free: Any, noises: Any) -> jax.Array:
        """The draws, in the shape (columns, batch, samples)."""
        first, *rest = self._blocks(free, noises)
        draws = jnp.concatenate([first[: len(first) - self._study.forward.densities], *rest])
        return draws.reshape(len(draws), self._batch, -1)

    def entropy(self, free: Any, noises: Any) -> jax.Array:
        """The priors' collision entropy, from one batch."""
        few = jax.tree.map(lambda array: array[: len(array) // self._batch], noises)
        first = next(self._blocks(free, few))
        return -jax.nn.logsumexp(first[len(first) - self._study.forward.densities :], -1).sum()

    def parts(self, free: Any, noises: Any, order: jax.Array) -> jax.Array:
        """Each judgement's weighted loss. `order` sorts the draws: NumPy does that much faster."""
        draws = self.draws(free, noises)
        parts = [jnp.zeros(())] * len(self._study.judgements)
        for index, loss in self._losses.items():
            judgement = self._study.judgements[index]
            own = [
                (c, s) for c, s in zip(self._claims, self._scales, strict=True) if c.origin == index
            ]
            said, implied = _compare(own, draws, order)
            try:
                parts[index] = judgement.weight * jax.vmap(loss, (None, 0))(said, implied).mean()
            except Exception as error:
                raise blame(f"The loss of {judgement.title}", error) from error
        return jnp.stack(parts)


def _compare(claims: list[tuple[Claim, float]], draws: Any, order: Any) -> tuple[np.ndarray, Any]:
    """One judgement's stated numbers, and what each batch implies, both in their units."""
    ranked: list[tuple[Any, float]] = []
    said, implied = [], []
    for claim, scale in claims:
        statement, own = claim.statement, [draws[column] for column in claim.columns]
        if isinstance(statement, Mass | Quantile):
            ranked += [(prob, value / scale) for prob, value in _as_quantiles(statement, own[0])]
            continue
        if isinstance(statement, Custom):
            value = jax.vmap(statement.function)(jnp.stack(own, -1))
        else:
            value = statement.implied(own)
        if isinstance(statement, Limit):
            value = statement.said + statement.side * jax.nn.relu(
                statement.side * (value - statement.said)
            )
        unit = 1.0 if isinstance(statement, Pearson) else scale
        said.append(statement.said / unit)
        implied.append(value[:, None] / np.array([unit]))
    if ranked:
        column = claims[0][0].columns[0]
        scale = next(s for c, s in claims if isinstance(c.statement, Mass | Quantile))
        probs = jnp.stack([jnp.asarray(prob, float) for prob, _ in ranked])
        said += [value for _, value in ranked]
        implied.append(_quantiles(draws[column], order[column], probs) / np.array([scale]))
    return np.array(said), jnp.concatenate(implied, -1)


def _as_quantiles(statement: Mass | Quantile, draws: Any) -> list[tuple[Any, float]]:
    pairs: list[tuple[Any, float]] = list(statement.quantiles)
    if not pairs:
        raise InputError(
            "Gradient descent cannot fit a range of probability zero; the default can."
        )
    if len(pairs) == 1:
        return pairs
    # The two tails of a range share what is left over as they do now.
    (_, low), (_, high), rest = *pairs, 1 - statement.prob
    under, over = (draws < low).sum() + 1, (draws > high).sum() + 1
    lower_tail = rest * under / (under + over)
    return [(lower_tail, low), (lower_tail + statement.prob, high)]


def _quantiles(draws: Any, order: Any, probs: Any) -> Any:
    size = draws.shape[-1]
    # These plotting positions keep the quantiles of small samples nearly free of bias.
    position = jnp.clip(probs * (size + 1 / 3) - 2 / 3, 0, size - 1.001)
    index = position.astype(int)
    below, above = (jnp.take_along_axis(draws, order[:, index + step], -1) for step in (0, 1))
    return below + (position - index) * (above - below)
