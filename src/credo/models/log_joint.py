"""Log densities at named values."""

import contextlib
import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import handlers
from numpyro.primitives import Messenger

from credo.errors import InputError
from credo.models.hypers import HyperMixture, lookup
from credo.models.source import Message, Source
from credo.models.survey import Survey, learned_priors, stand_in
from credo.runtime.programs import Code, Program, executable
from credo.runtime.sealed import call_sealed
from credo.text import choices, listing


def log_density(
    source: Source,
    found: Survey,
    values: Mapping[str, Any],
    sites: Collection[str] | None = None,
    counted: Collection[str] = (),
) -> Any:
    """Add up the terms of `sites`, or of all, at values that may share leading batch axes.

    If only some of them are `counted`, the rest just have values.
    """
    needed = found.unobserved if sites is None else {name: found.unobserved[name] for name in sites}
    batch = _batch_shape(found, needed, values)
    priors = learned_priors(source, found)

    def total(hypers: Mapping[str, Any], point: Mapping[str, Any], unknown: jax.Array) -> Any:
        def fill(site: Message) -> Any:
            is_latent = site["type"] == "sample" and site["value"] is None
            return point.get(site["name"], stand_in(site, unknown)) if is_latent else None

        with handlers.trace() as trace, handlers.substitute(substitute_fn=fill):
            source.run(lookup(hypers))
        return _sum_terms(trace, lambda site: sites is None or site["name"] in (counted or sites))

    types = {name: np.int64 if found.sites[name].is_discrete else np.float64 for name in needed}
    example = {name: jax.ShapeDtypeStruct(shape, types[name]) for name, shape in needed.items()}
    program = Program.trace(total, priors.heaviest, example, 1.0)
    data = program.constants, priors.components, np.log(priors.weights)
    is_wide = jax.config.read("jax_enable_x64")
    if not is_wide and any(isinstance(values[name], jax.core.Tracer) for name in needed):
        point = {
            n: jnp.asarray(_own(values[n]), jax.dtypes.canonicalize_dtype(types[n])) for n in needed
        }
        sealed = functools.partial(call_sealed, _mixed, (program.code, 0), data)
        for _ in batch:
            sealed = jax.vmap(sealed)
        return sealed(point)
    with contextlib.nullcontext() if is_wide else jax.core.eval_context(), jax.enable_x64(True):
        point = {name: jnp.asarray(_own(values[name]), types[name]) for name in needed}
        density = executable(_mixed, program.code, len(batch))(data, point)
    return density if is_wide else np.asarray(density)[()]


def _own(value: Any) -> Any:
    return value if isinstance(value, jax.Array) else np.array(value)


def _mixed(code: Code, batch_axes: int) -> Callable[..., Any]:
    def density(data: Any, point: Any) -> Any:
        constants, components, log_weights = data
        parts = [code(constants, hypers, point, 1.0) for hypers in components]
        return parts[0] if len(parts) == 1 else jax.nn.logsumexp(jnp.stack(parts) + log_weights)

    for _ in range(batch_axes):
        density = jax.vmap(density, (None, 0))
    return density


def log_term(site: Message) -> jax.Array:
    """A sample site's log density, element by element."""
    term = site["fn"].log_prob(jnp.asarray(site["value"]))
    return term if site["scale"] is None else site["scale"] * term


def _sum_terms(trace: Mapping[str, Message], counts: Callable[[Message], bool]) -> Any:
    total, impossible = jnp.zeros(()), jnp.array(False)
    for site in trace.values():
        if site["type"] == "sample" and counts(site):
            term = jnp.sum(log_term(site))
            total, impossible = total + term, impossible | (term == -jnp.inf)
    # A value outside its support makes later terms NaN, and the density is still zero.
    return jnp.where(impossible, -jnp.inf, total)


def _batch_shape(
    found: Survey, needed: Mapping[str, tuple[int, ...]], values: Mapping[str, Any]
) -> tuple[int, ...]:
    if not isinstance(values, Mapping):
        raise InputError(f"log_prob takes a mapping from {listing(needed)} to their values.")
    for name in values:
        if name in found.observed:
            raise InputError(f"Site {name!r} is observed. Change its value with with_data.")
        if name not in found.sites and name not in found.deterministic:
            raise InputError(f"The model has no site {name!r}. {choices(name, found.unobserved)}")
    if missing := [repr(name) for name in needed if name not in values]:
        raise InputError(f"log_prob needs a value for the unobserved {listing(missing)}.")
    batch = None
    for name, shape in needed.items():
        given = np.shape(values[name])
        batch = given[: max(len(given) - len(shape), 0)] if batch is None else batch
        if given != batch + shape:
            raise InputError(f"The value of {name!r} has shape {given}, not {batch + shape}.")
    return batch or ()


def as_numpyro(source: Source, priors: HyperMixture) -> Callable[[], Any]:
    """Return a function that plain NumPyro can both simulate from and condition."""
    components = priors.components

    def run(hypers: Mapping[str, Any]) -> Any:
        return source.run(lookup(hypers))

    def averaged() -> Any:
        # Simulation draws from one component. The density of its draws is then replaced by the
        # mixture's, which needs no discrete site.
        key, weights = numpyro.prng_key(), np.array(priors.weights)
        chosen = 0 if key is None else jax.random.choice(key, len(weights), p=weights)
        with handlers.trace() as trace, _MaskLatents():
            returned = run(jax.tree.map(lambda *each: jnp.stack(each)[chosen], *components))
        point = {
            name: site["value"]
            for name, site in trace.items()
            if site["type"] == "sample" and not site["is_observed"]
        }
        joints = []
        for hypers in components:
            with handlers.block(), handlers.trace() as other, handlers.substitute(data=point):
                run(hypers)
            joints.append(_sum_terms(other, lambda _: True))
        counted = _sum_terms(trace, lambda site: site["is_observed"])
        numpyro.factor("averaged_prior", jax.nn.logsumexp(jnp.stack(joints), b=weights) - counted)
        return returned

    return averaged if len(components) > 1 else lambda: run(components[0])


class _MaskLatents(Messenger):
    def process_message(self, msg: Message) -> None:
        if msg["type"] == "sample" and not msg["is_observed"]:
            msg["fn"] = msg["fn"].mask(False)
