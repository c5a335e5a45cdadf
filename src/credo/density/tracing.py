"""Run a model once at a flat vector, and collect all that `Density.program` has."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers

from credo.density.centring import Centring
from credo.density.discrete import Enumeration
from credo.density.linear import normal_parts
from credo.density.placing import Block, Placer, frame, log_jacobian
from credo.density.terms import lean_term
from credo.models.blame import blame
from credo.models.hypers import HyperMixture, lookup
from credo.models.source import Message, Source
from credo.models.wrappers import masks_of
from credo.runtime.keys import key_of


def run_model(
    source: Source,
    priors: HyperMixture,
    blocks: Mapping[str, Block],
    enumeration: Enumeration | None,
    has_outcomes: bool,
    position: jax.Array,
    centring: Centring,
    words: jax.Array,
) -> dict[str, Any]:
    def model(hypers: Mapping[str, Any], given: Mapping[str, Any]) -> Callable[[], Any]:
        supply = lookup(hypers)
        placer = Placer(blocks, position, centring, given)
        run = handlers.substitute(lambda: source.run(supply), substitute_fn=placer)
        return run if has_outcomes else handlers.substitute(run, substitute_fn=_mask_outcome)

    def marginal(hypers: Mapping[str, Any]) -> Any:
        if enumeration:
            return enumeration.log_marginal(model(hypers, {}))[0]
        return sum(_terms(handlers.trace(model(hypers, {})).get_trace())[1].values())

    key = key_of(words)
    hypers, component, total = priors.heaviest, jnp.zeros((), int), None
    summed_terms: dict[str, jax.Array] = {}
    if len(priors.weights) > 1:
        totals = jnp.stack(list(map(marginal, priors.components))) + np.log(priors.weights)
        totals = jnp.where(jnp.isnan(totals), -jnp.inf, totals)
        component = jax.random.categorical(jax.random.fold_in(key, 1), totals)
        hypers = jax.tree.map(lambda *each: jnp.stack(each)[component], *priors.components)
        total = jax.nn.logsumexp(totals)
    elif enumeration:
        total, summed_terms = enumeration.log_marginal(model(hypers, {}))
    given = enumeration.draw(model(hypers, {}), key) if enumeration else {}
    trace = handlers.trace(model(hypers, given)).get_trace()
    terms, addends = _terms(trace)
    kept = {n: site for n, site in trace.items() if site["type"] in ("sample", "deterministic")}
    return {
        "total": sum(addends.values()) if total is None else total,
        "addends": addends,
        "normal": normal_parts(trace) if total is None else {},
        "component": component,
        "values": {name: jnp.asarray(site["value"]) for name, site in kept.items()},
        "terms": terms | summed_terms,
        "masks": {name: masks_of(trace[name]["fn"]) for name in blocks},
        "frame": frame(trace, blocks),
    }


def _mask_outcome(site: Message) -> None:
    if site["type"] == "sample" and site["is_observed"]:
        site["fn"] = site["fn"].mask(False)


def _terms(trace: Mapping[str, Message]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each site's log density element by element, and summed, with the Jacobians under ""."""
    terms: dict[str, Any] = {}
    for name, site in trace.items():
        try:
            terms |= {name: lean_term(site)} if site["type"] == "sample" else {}
        except Exception as error:
            raise blame(f"The log density of site {name!r}", error) from error
    return terms, {name: term.sum() for name, term in terms.items()} | {"": log_jacobian(trace)}
