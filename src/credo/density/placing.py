"""Give a model's latent sites their values from one flat vector."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import biject_to

from credo.density.centring import Centring
from credo.density.priors import Series, location_and_scale, series_of
from credo.models.source import Message


@dataclass(frozen=True, eq=False)
class Block:
    """A continuous latent site's part of the vector.

    Attributes:
        shape: In unconstrained coordinates, where a simplex has one element less.
        is_nested: Whether its prior depends on other sites, so that centring applies to it.
        idle: The elements that have no density of their own, and no use.
    """

    start: int
    shape: tuple[int, ...]
    is_nested: bool
    idle: np.ndarray | bool = False

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + prod(self.shape))


class Placed(NamedTuple):
    """What became of one site's coordinates, and where its prior lies in them."""

    log_jacobian: Any
    unconstrained: Any
    location: Any
    scale: Any
    step: Any


@dataclass(frozen=True, eq=False)
class Placer:
    """A substitution for NumPyro. `given` holds the values of discrete sites."""

    blocks: Mapping[str, Block]
    position: jax.Array
    centring: Centring
    given: Mapping[str, Any]

    def __call__(self, site: Message) -> Any:
        name = site["name"]
        if site["type"] != "sample" or site["value"] is not None:
            return None
        if name not in self.blocks:
            return self.given.get(name)
        block, step = self.blocks[name], site["infer"].get("_scan_current_index")

        def own(vector: jax.Array) -> jax.Array:
            part = jax.lax.slice(vector, (block.span.start,), (block.span.stop,))
            return part.reshape(block.shape)[() if step is None else step]

        transform = biject_to(site["fn"].support)
        free, variance = own(self.position), jnp.ones(())
        centring = Centring(*map(own, self.centring))
        if block.is_nested and (series := series_of(site["fn"], free.shape)):
            free, variance, location, scale = _in_turn(series, free, centring)
        else:
            location, scale = (
                jnp.broadcast_to(jnp.asarray(part, float), free.shape)
                for part in location_and_scale(site["fn"], transform)
            )
            if block.is_nested:
                free, variance = _uncentred(free, centring, location, scale)
        value = transform(free)
        batch = value.shape[: value.ndim - transform.codomain.event_dim]
        log_jacobians = jnp.broadcast_to(transform.log_abs_det_jacobian(free, value), batch)
        log_jacobian = jnp.log(variance).sum() / 2 if block.is_nested else 0.0
        if block.idle is not False:
            idle = jnp.asarray(block.idle)[() if step is None else step]
            log_jacobians = jnp.where(idle.reshape(*batch, -1).all(-1), 0, log_jacobians)
            log_jacobian -= jnp.where(idle, free**2, 0).sum() / 2
        # A substituted site never uses `args`, and a scan stacks them as it does values.
        site["args"] = Placed(log_jacobian + log_jacobians.sum(), free, location, scale, step)
        return value


def _uncentred(position: Any, centring: Centring, location: Any, scale: Any) -> tuple[Any, Any]:
    mean, variance = centring.standardisation(location, scale)
    return mean + jnp.sqrt(variance) * position, variance


def _in_turn(series: Series, position: jax.Array, centring: Centring) -> list[jax.Array]:
    """Place each element along the last axis given those before it."""

    def place(state: Any, inputs: Any) -> Any:
        at, own, own_centring, scale = inputs
        location = series.location(state, at)
        value, variance = _uncentred(own, own_centring, location, scale)
        return series.update(state, at, value), (value, variance, location, scale)

    inputs = jax.tree.map(lambda a: jnp.moveaxis(a, -1, 0), (position, centring, series.scale))
    placed = jax.lax.scan(place, series.state, (jnp.arange(position.shape[-1]), *inputs))[1]
    return [jnp.moveaxis(part, 0, -1) for part in placed]


def log_jacobian(trace: Mapping[str, Message]) -> Any:
    placed = (site.get("args") for site in trace.values())
    return sum(jnp.sum(each.log_jacobian) for each in placed if isinstance(each, Placed))


def frame(trace: Mapping[str, Message], blocks: Mapping[str, Block]) -> list[jax.Array]:
    """The unconstrained values, and the priors' locations and scales, as three flat vectors."""
    parts = []
    for name in blocks:
        placed = trace[name]["args"]
        order = np.s_[...] if placed.step is None else placed.step  # a scan may run backwards
        parts.append([part[order].ravel() for part in placed[1:4]])
    return [jnp.concatenate(column) for column in zip(*parts, strict=True)]
