"""Give a model's latent sites their values from one flat vector."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import biject_to, constraints
from numpyro.distributions.transforms import StickBreakingTransform

from credo.density.centring import Centring
from credo.density.priors import Series, location_and_scale, series_of
from credo.models.source import Message
from credo.models.wrappers import element_support
from credo.runtime.differences import least_step

EDGE = 750.0  # so far out that exp(-EDGE) is zero
_SIMPLEX_EDGE = 60.0
_BOUNDED = constraints.interval, constraints.greater_than, constraints.less_than


@dataclass(frozen=True, eq=False)
class Block:
    """A continuous latent site's part of the vector.

    Attributes:
        shape: In unconstrained coordinates, where a simplex has one element less.
        is_nested: Whether its prior depends on other sites, so that centring applies to it.
        idle: The elements that have no density of their own, and no use.
        is_for_modes: Whether it has no Jacobian, and lies exactly on a bound from `EDGE` on.
    """

    start: int
    shape: tuple[int, ...]
    is_nested: bool
    idle: np.ndarray | bool = False
    is_for_modes: bool = False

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
        if block.is_for_modes:
            value, log_jacobians = (
                _to_the_edges(site["fn"].support, transform, free),
                jnp.zeros(batch),
            )
        if block.idle is not False:
            idle = jnp.asarray(block.idle)[() if step is None else step]
            log_jacobians = jnp.where(idle.reshape(*batch, -1).all(-1), 0, log_jacobians)
            log_jacobian -= jnp.where(idle, free**2, 0).sum() / 2
        # A substituted site never uses `args`, and a scan stacks them as it does values.
        site["args"] = Placed(log_jacobian + log_jacobians.sum(), free, location, scale, step)
        return value


def edges_of(support: Any) -> dict[int, Any]:
    """By the sign of the coordinate: each bound, or if it is left out, a number just inside."""
    support = element_support(support)
    edges: dict[int, Any] = {}
    for name, inwards in (("lower_bound", 1), ("upper_bound", -1)):
        if isinstance(support, _BOUNDED) and hasattr(support, name):
            bound = jnp.asarray(getattr(support, name), float)
            beside = bound + inwards * least_step(bound)
            edges[1 if edges else -1] = jnp.where(support(bound), bound, beside)
    return edges


def _to_the_edges(support: Any, transform: Any, free: jax.Array) -> jax.Array:
    if isinstance(getattr(transform, "base_transform", transform), StickBreakingTransform):
        return transform(jnp.clip(free, -_SIMPLEX_EDGE, _SIMPLEX_EDGE))
    value = transform(free)
    for sign, edge in edges_of(support).items():
        value = jnp.where(sign * free >= EDGE, edge, value)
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
