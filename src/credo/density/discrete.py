"""Sum over finite discrete latent sites, and draw them again afterwards, with NumPyro's tools."""

from collections.abc import Callable, Collection
from typing import Any

import jax
import jax.numpy as jnp
from numpyro import handlers

from credo.density.placing import log_jacobian
from credo.errors import InputError
from credo.models.source import Message
from credo.models.survey import Survey
from credo.text import listing


class Enumeration:
    """The discrete latent sites of one model.

    Attributes:
        can_draw: False for sites in a scan, which NumPyro can sum over but not draw again.
    """

    def __init__(self, found: Survey, names: Collection[str]) -> None:
        self._found, self._names, self._whole = found, names, set()
        self.can_draw = not any(found.sites[name].is_scanned for name in names)
        depth = 0
        for name, site in found.sites.items():
            batch, plates = site.shape[: len(site.shape) - site.event_dim], found.plates[name]
            loose = [
                a for a in range(site.is_scanned, len(batch)) if batch[a] > 1 and a not in plates
            ]
            if loose and not (plates or site.has_parents or site.is_discrete or site.is_scanned):
                self._whole.add(name)
            elif loose:
                raise InputError(
                    f"Site {name!r} has an axis of length {batch[loose[0]]} that no plate "
                    f"declares. To sum over the discrete {listing(map(repr, names))}, put the site "
                    "in a numpyro.plate."
                )
            else:
                depth = max(depth, len(batch) - site.is_scanned)
        self._first_free_axis = -1 - depth

    def _configured(self, model: Callable[[], Any]) -> Callable[[], Any]:
        from numpyro.contrib import funsor  # slow to import

        def join_axes(site: Message) -> dict[str, Any]:
            if site["name"] in self._whole:
                site["fn"] = site["fn"].to_event()
            return {}

        return funsor.config_enumerate(handlers.infer_config(model, join_axes))

    def log_marginal(self, model: Callable[[], Any]) -> jax.Array:
        from numpyro.contrib import funsor

        enumerated = funsor.enum(self._configured(model), self._first_free_axis)
        try:
            total, trace = funsor.log_density(enumerated, (), {}, {})
        except Exception as error:
            raise InputError(
                f"The discrete {listing(map(repr, self._names))} cannot be summed over. The "
                f"code that uses it must allow for more axes on the left. {error}"
            ) from error
        return total + log_jacobian(trace)

    def draw(self, model: Callable[[], Any], key: jax.Array) -> dict[str, jax.Array]:
        """Values of the discrete sites, from their posterior given all other sites."""
        from numpyro.contrib import funsor

        if not self.can_draw:
            zero = 0 * jax.random.key_data(key)[0].astype(int)  # marks what depends on it
            return {n: jnp.broadcast_to(zero, self._found.sites[n].shape) for n in self._names}
        with handlers.trace() as trace:
            funsor.infer_discrete(self._configured(model), self._first_free_axis, rng_key=key)()
        return {
            name: jnp.reshape(trace[name]["value"], self._found.sites[name].shape)
            for name in self._names
        }
