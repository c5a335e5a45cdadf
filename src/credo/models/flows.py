"""A normalising flow in place of the priors of some sites.

It is autoregressive, so each site keeps a distribution of its own, given the sites before it. From
standard normal `scores`, one for each unconstrained element:

1. A score is stretched by those before it, and mixed with them and with their sizes.
2. A rising curve, whose log slope is linear between knots, gives it skew and tails.
3. It is scaled, moved, and mapped to the site's support.

Its `weights` are hyperparameters, and with all of them zero the elements are independent normals.
"""

from collections.abc import Callable, Collection, Iterable
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import Distribution, biject_to
from numpyro.primitives import Messenger

from credo.errors import InputError
from credo.models.hypers import Hyper

MOST_ELEMENTS = 24
_LOCATION, WEIGHTS = ".flow_location", ".flow_weights"
_KNOTS = np.linspace(-2.4, 2.4, 7)
_GAP = _KNOTS[1] - _KNOTS[0]
_NEIGHBOURS = 3  # that an element depends on by more than a correlation
_FURTHEST = 30.0
_MEAN_SIZE = 1.3545  # of hypot(score, 1)
# The weights have standard normal priors, so these set what counts as a large departure.
_BEND, _STRETCH = 0.3, 0.15
_WAVES = np.polynomial.chebyshev.chebvander(_KNOTS / _KNOTS[-1], 6)[:, 1:]
_WAVES = ((_WAVES - _WAVES[3]) * [1.2, 0.7, 0.45, 0.3, 0.2, 0.15]).T


def flowing_sites(hyperparameters: Iterable[str]) -> frozenset[str]:
    """The sites whose flows have these hyperparameters."""
    names = (str(name) for name in hyperparameters)
    return frozenset(name.removesuffix(_LOCATION) for name in names if name.endswith(_LOCATION))


class Flow(Distribution):
    """One site's part of the flow.

    Attributes:
        location, scale: In unconstrained coordinates, and in their shape.
        log_slopes: Of each element's curve, at each knot.
        links: For each element, three weights on each score before it, the `earlier` ones first.
    """

    pytree_data_fields = ("location", "scale", "log_slopes", "links", "earlier", "domain")

    def __init__(self, like: Distribution, *arrays: Any) -> None:
        self.location, self.scale, self.log_slopes, self.links, self.earlier = arrays
        self.domain = like.support
        super().__init__(like.batch_shape, like.event_shape, validate_args=False)

    @property
    def support(self) -> Any:
        return self.domain

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        return self.at_scores(jax.random.normal(key, (*sample_shape, len(self.links))))

    def at_scores(self, scores: Any) -> Any:
        shift, log_stretch = self._given(scores, slice(None))
        curved = _curve(self.log_slopes, shift + jnp.exp(log_stretch) * scores)
        free = curved.reshape(*scores.shape[:-1], *self.location.shape)
        return biject_to(self.support)(self.location + self.scale * free)

    def log_prob(self, value: Any) -> Any:
        transform = biject_to(self.support)
        value = jnp.broadcast_to(value, np.broadcast_shapes(np.shape(value), self.shape()))
        free, batch = transform.inv(value), value.shape[: value.ndim - self.event_dim]
        scores, log_slopes = self._scores(free)
        terms = -(scores**2 + np.log(2 * np.pi)) / 2 - log_slopes
        jacobians = transform.log_abs_det_jacobian(free, value)
        jacobians = jnp.broadcast_to(
            jacobians, value.shape[: value.ndim - transform.codomain.event_dim]
        )
        total = terms.reshape(*batch, -1).sum(-1) - jacobians.reshape(*batch, -1).sum(-1)
        is_inside = self.support(value).reshape(*batch, -1).all(-1)
        return jnp.where(is_inside, total, -jnp.inf)

    def scores(self, value: Any) -> Any:
        return self._scores(biject_to(self.support).inv(value))[0]

    def _scores(self, free: Any) -> tuple[Any, Any]:
        """Also returns the logarithm of each element's slope by its own score."""
        leading = free.shape[: free.ndim - self.location.ndim]
        mixed = _uncurve(
            self.log_slopes, ((free - self.location) / self.scale).reshape(*leading, -1)
        )
        scores = jnp.zeros_like(mixed)
        for at in range(len(self.links)):
            shift, log_stretch = self._given(scores, slice(at, at + 1))
            own = (mixed[..., at : at + 1] - shift) * jnp.exp(-log_stretch)
            scores = jnp.where(np.arange(len(self.links)) == at, own, scores)
        log_slopes = _log_slope(self.log_slopes, mixed) + jnp.log(self.scale).ravel()
        return scores, log_slopes + self._given(scores, slice(None))[1]

    def _given(self, scores: Any, rows: slice) -> tuple[Any, Any]:
        """The shift and the log stretch of some elements' scores, from the scores before them."""
        earlier = jnp.broadcast_to(self.earlier, (*scores.shape[:-1], len(self.earlier)))
        before = jnp.concatenate([earlier, scores], -1)[..., None, :]
        slope, bend, stretch = jnp.moveaxis(self.links[rows], -1, 0)
        size, variance = jnp.sqrt(before**2 + 1), 1 + (slope**2).sum(-1)
        shift = (slope * before + _BEND * bend * (size - _MEAN_SIZE)).sum(-1) / jnp.sqrt(variance)
        return shift, _STRETCH * (stretch * before / size).sum(-1) - jnp.log(variance) / 2


class Flowing(Messenger):
    """Gives the named sites their parts of one flow."""

    def __init__(self, names: Collection[str], supplier: Callable[[Hyper], Any]) -> None:
        super().__init__()
        self._names, self._supplier = names, supplier
        self._earlier: Any = jnp.zeros(0)

    def process_message(self, msg: dict[str, Any]) -> None:
        if self._is_own(msg):
            like = msg["fn"].expand_by(msg["kwargs"]["sample_shape"])
            if msg["is_observed"] or like.support.is_discrete:
                kind = "observed" if msg["is_observed"] else "discrete"
                raise InputError(
                    f"A flow is for continuous parameters, and site {msg['name']!r} is {kind}."
                )
            msg["fn"] = self._flow = self._part(msg["name"], like)
            msg["kwargs"] = msg["kwargs"] | {"sample_shape": ()}

    def postprocess_message(self, msg: dict[str, Any]) -> None:
        if self._is_own(msg):
            # A value that has rounded onto its bound has no finite score.
            scores = jnp.nan_to_num(self._flow.scores(msg["value"])).clip(-_FURTHEST, _FURTHEST)
            self._earlier = jnp.append(self._earlier, scores)

    def _is_own(self, msg: dict[str, Any]) -> bool:
        if msg["type"] != "sample" or msg["name"] not in self._names:
            return False
        if msg.get("_control_flow_done"):
            raise InputError(f"Site {msg['name']!r} is inside a scan, where a flow cannot reach.")
        return True

    def _part(self, site: str, like: Distribution) -> Flow:
        shape = tuple(biject_to(like.support).inverse_shape(like.shape()))
        count, before = prod(shape), len(self._earlier)
        if before + count > MOST_ELEMENTS:
            raise InputError(
                f"A flow covers at most {MOST_ELEMENTS} numbers, and site {site!r} makes it "
                f"{before + count:,}. Give many like parameters a family with learned settings."
            )

        def learned(name: str, own: tuple[int, ...], least: float = -np.inf, **kind: Any) -> Any:
            bounds = np.full(own, least), np.full(own, np.inf)
            return jnp.asarray(self._supplier(Hyper(site + name, *bounds, None, **kind)))

        distance = (before + np.arange(count)[:, None] - np.arange(before + count))[..., None]
        is_link = (distance > 0) & (distance <= [np.inf, _NEIGHBOURS, _NEIGHBOURS])
        bends = count * len(_WAVES)
        weights = learned(WEIGHTS, (bends + int(is_link.sum()),), is_weight=True)
        places = bends - 1 + np.cumsum(is_link).reshape(is_link.shape)
        return Flow(
            like,
            learned(_LOCATION, shape),
            learned(".flow_scale", shape, 0.0),
            weights[:bends].reshape(count, -1) @ _WAVES,
            jnp.where(is_link, weights[places], 0),
            self._earlier,
        )


def _curve(log_slopes: Any, x: Any) -> Any:
    slopes, rates, rises = _pieces(log_slopes)
    runs = jnp.clip(x[..., None] - _KNOTS[:-1], 0, _GAP)
    inner = (slopes[:, :-1] * runs * _relative(jnp.expm1, rates * runs)).sum(-1)
    tails = slopes[:, 0] * (x - _KNOTS[0]).clip(max=0) + slopes[:, -1] * (x - _KNOTS[-1]).clip(0)
    return inner + tails - rises[:, : len(_KNOTS) // 2].sum(-1)


def _uncurve(log_slopes: Any, y: Any) -> Any:
    slopes, rates, rises = _pieces(log_slopes)
    y, ends = y + rises[:, : len(_KNOTS) // 2].sum(-1), rises @ np.tri(len(_KNOTS) - 1).T
    runs = jnp.clip(y[..., None] - (ends - rises), 0, rises) / slopes[:, :-1]
    tails = y.clip(max=0) / slopes[:, 0] + (y - ends[:, -1]).clip(0) / slopes[:, -1]
    return _KNOTS[0] + (runs * _relative(jnp.log1p, rates * runs)).sum(-1) + tails


def _log_slope(log_slopes: Any, x: Any) -> Any:
    shares = jnp.clip((x[..., None] - _KNOTS[:-1]) / _GAP, 0, 1)
    return log_slopes[:, 0] + (jnp.diff(log_slopes) * shares).sum(-1)


def _pieces(log_slopes: Any) -> tuple[Any, Any, Any]:
    """The slopes at the knots; and between them, the rate at which they grow, and the rise."""
    slopes, rates = jnp.exp(log_slopes), jnp.diff(log_slopes) / _GAP
    return slopes, rates, slopes[:, :-1] * _GAP * _relative(jnp.expm1, rates * _GAP)


def _relative(function: Callable[[Any], Any], x: Any) -> Any:
    """expm1(x) / x or log1p(x) / x, with the right slope at zero."""
    safe = jnp.where(is_tiny := abs(x) < 1e-6, 1, x)
    return jnp.where(
        is_tiny, 1 + x * (0.5 if function is jnp.expm1 else -0.5), function(safe) / safe
    )
