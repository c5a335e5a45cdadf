"""Sum over finite discrete latent sites, and draw them again afterwards, with NumPyro's tools."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from numpyro import handlers

from credo.density.placing import log_jacobian
from credo.errors import InputError
from credo.models.log_joint import log_term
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

    def log_marginal(self, model: Callable[[], Any]) -> tuple[jax.Array, dict[str, jax.Array]]:
        """The log density; and that of each outcome with labels of its own, pointwise."""
        from numpyro.contrib import funsor

        enumerated = funsor.enum(self._configured(model), self._first_free_axis)
        try:
            total, trace = funsor.log_density(enumerated, (), {}, {})
        except Exception as error:
            raise InputError(
                f"The discrete {listing(map(repr, self._names))} cannot be summed over. The "
                f"code that uses it must allow for more axes on the left. {error}"
            ) from error
        for name in (name for name in self._names if trace.get(name, {}).get("scale") is not None):
            raise InputError(
                f"The discrete site {name!r} is scaled, which would weigh its values and not the "
                "rows. To weigh rows, write the mixture as one distribution, such as "
                "MixtureSameFamily."
            )
        return total + log_jacobian(trace), self._pointwise(trace) if self.can_draw else {}

    def _pointwise(self, trace: Mapping[str, Message]) -> dict[str, jax.Array]:
        terms = {name: log_term(site) for name, site in trace.items() if site["type"] == "sample"}
        axes = {
            name: {a for a in range(-term.ndim, self._first_free_axis + 1) if term.shape[a] > 1}
            for name, term in terms.items()
        }
        summed = {}
        for name in self._found.observed:
            site = self._found.sites[name]
            batch = site.shape[: len(site.shape) - site.event_dim]
            labels = [other for other in terms if other != name and axes[other] & axes[name]]
            is_own = (
                label in self._names
                and self._found.sites[label].shape == batch
                and axes[label] <= axes[name]
                for label in labels
            )
            if labels and all(is_own):
                joint = terms[name] + sum(terms[label] for label in labels)
                summed[name] = jax.nn.logsumexp(joint, tuple(axes[name])).reshape(batch)
        return summed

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
