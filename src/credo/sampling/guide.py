"""Fit a model's own `q` method, a NumPyro guide, by the ELBO."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpyro import handlers
from numpyro.distributions import biject_to, constraints

from credo.density.of_model import ModelDensity
from credo.density.points import Outputs, Points
from credo.errors import InputError
from credo.models.blame import blame
from credo.models.hypers import lookup
from credo.models.log_joint import log_term
from credo.models.source import Message
from credo.runtime.devices import computing
from credo.runtime.keys import key_of, key_words
from credo.runtime.programs import Code, Program, executable
from credo.runtime.seeds import stream
from credo.sampling.job import Job
from credo.sampling.methods import Variational
from credo.text import listing

_PARTICLES, _STEPS_A_CALL = 8, 100


def fit_guide(density: ModelDensity, job: Job, method: Variational) -> tuple[Points, np.ndarray]:
    """Return draws from the fitted guide, and their log importance weights."""
    random = stream(job.seed, "guide")
    if density.is_averaged:
        raise InputError("A model's own q cannot be fitted under an averaged prior.")
    words = functools.partial(key_words, random)
    params = Program.trace(lambda key: _initial(density, key), words())(words())
    program = Program.trace(lambda *both: _run(density, *both), params, words())
    objective = program.select(lambda outputs: outputs["log_weight"])
    descend = executable(_descent, objective.code)
    with computing():
        state = optax.scale_by_adam().init(params)
    for done in range(0, method.steps, _STEPS_A_CALL):
        job.report("fitting", done, method.steps)
        progress = np.minimum((done + np.arange(_STEPS_A_CALL)) / method.steps, 1)
        rates = method.learning_rate * (1 + np.cos(np.pi * progress)) / 2
        keys = words(_STEPS_A_CALL, _PARTICLES)
        params, state = jax.device_get(descend(objective.on(), params, state, rates, keys))
    arguments = params, words(job.chains * job.draws)
    points = Points(Outputs(program, (None, 0)), arguments, job.chains, job.draws)
    paths = [("values", name) for name in density.found.unobserved]
    for (_, name), draws in zip(paths, points.compute(paths), strict=True):
        if points.chains * points.draws > 1 and (draws == draws[0, 0]).all():
            raise InputError(
                f"The guide q gives site {name!r} a single value, which is no approximation of a "
                "posterior. Use a distribution with some spread."
            )
    return points, points.compute([("log_weight",)])[0].ravel()


def _descent(code: Code) -> Callable[..., Any]:
    def run(constants: Any, params: Any, state: Any, rates: jax.Array, keys: jax.Array) -> Any:
        def elbo(params: Any, keys: jax.Array) -> jax.Array:
            return jax.vmap(code, (None, None, 0))(constants, params, keys).mean()

        def step(carried: Any, inputs: Any) -> Any:
            (params, state), (rate, keys) = carried, inputs
            slopes = jax.tree.map(
                lambda s: jnp.where(jnp.isfinite(s), s, 0), jax.grad(elbo)(params, keys)
            )
            # A short memory, so that the huge first gradients do not stall the later steps.
            moves, state = optax.scale_by_adam(b2=0.99).update(slopes, state)
            return (jax.tree.map(lambda p, move: p + rate * move, params, moves), state), None

        return jax.lax.scan(step, (params, state), (rates, keys))[0]

    return run


def _trace_guide(density: ModelDensity, words: jax.Array, params: Any) -> dict[str, Message]:
    def constrained(site: Message) -> Any:
        is_known = site["type"] == "param" and site["name"] in params
        return _transform(site)(params[site["name"]]) if is_known else None

    key = key_of(words)
    guide = handlers.substitute(handlers.seed(density.source.guide, key), substitute_fn=constrained)
    try:
        return handlers.trace(guide).get_trace()
    except Exception as error:
        raise blame(f"The guide {density.source.name}.q", error) from error


def _transform(site: Message) -> Any:
    return biject_to(site["kwargs"].get("constraint", constraints.real))


def _initial(density: ModelDensity, words: jax.Array) -> dict[str, jax.Array]:
    return {
        name: _transform(site).inv(jnp.asarray(site["value"], float))
        for name, site in _trace_guide(density, words, {}).items()
        if site["type"] == "param"
    }


def _run(density: ModelDensity, params: Any, words: jax.Array) -> dict[str, Any]:
    source, found = density.source, density.found
    guide = {n: s for n, s in _trace_guide(density, words, params).items() if s["type"] == "sample"}
    for name, shape in found.unobserved.items():
        if name not in guide or jnp.shape(guide[name]["value"]) != shape:
            raise InputError(f"The guide q must sample site {name!r}, with shape {shape}.")
    if rough := [repr(name) for name, site in guide.items() if site["fn"].is_discrete]:
        raise InputError(
            f"The guide q samples the discrete {listing(rough)}, which has no gradient."
        )
    point = {name: guide[name]["value"] for name in found.unobserved}
    with handlers.trace() as trace, handlers.substitute(data=point):
        source.run(lookup(source.priors.covering(found.hypers).heaviest))
    terms = {name: log_term(site) for name, site in trace.items() if site["type"] == "sample"}
    log_q = sum(log_term(site).sum() for site in guide.values())
    return {
        "log_weight": sum(term.sum() for term in terms.values()) - log_q,
        "values": {name: jnp.asarray(trace[name]["value"]) for name in found.shapes},
        "terms": terms,
    }
