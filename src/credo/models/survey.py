"""Find a model's sites and hyperparameters, and check its data, without running any numbers."""

import contextlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.distributions import biject_to

from credo.models.data_checks import (
    DUMMIES,
    observed_value,
    refuse_impossible,
    refuse_infinite_means,
    refuse_missing_inputs,
    refuse_nan_inputs,
)
from credo.models.hypers import Hyper, HyperMixture, unlearned
from credo.models.indices import refuse_bad_indices
from credo.models.source import Message, Source, free_shape, is_factor, shape_mismatch
from credo.models.wrappers import masks_of, unwrapped
from credo.runtime.programs import Packed, Program


@dataclass(frozen=True)
class Site:
    """A sample site.

    Attributes:
        free_shape: The shape that it would have without its observation.
        couples_rows: Whether its first axis runs within one draw of a multivariate family.
        unconstrained_shape: Of a continuous latent site, if its support has such coordinates.
        has_parents: Whether its distribution depends on an unobserved site.
        has_moving_bounds: Whether its support does.
    """

    kind: type
    shape: tuple[int, ...]
    free_shape: tuple[int, ...]
    is_observed: bool
    is_discrete: bool
    couples_rows: bool
    is_enumerable: bool
    is_scanned: bool
    event_dim: int
    unconstrained_shape: tuple[int, ...] | None
    has_parents: bool = False
    has_moving_bounds: bool = False

    @property
    def family(self) -> str:
        return self.kind.__name__


@dataclass(frozen=True, eq=False)
class Survey:
    """What a model holds. `plates` has, for each site, the names of its axes that plates give."""

    hypers: dict[str, Hyper]
    sites: dict[str, Site]
    deterministic: dict[str, tuple[int, ...]]
    factors: list[str]
    observed: dict[str, Any]
    plates: dict[str, dict[int, str]]
    subsampled: list[str]

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the sample sites and the deterministic ones."""
        return {name: site.shape for name, site in self.sites.items()} | self.deterministic

    @property
    def unobserved(self) -> dict[str, tuple[int, ...]]:
        return {name: site.shape for name, site in self.sites.items() if not site.is_observed}


def survey(source: Source, *, strict: bool = False) -> Survey:
    """`strict` is for computing a likelihood: each observation must then be possible."""
    found, program = outline(source)
    observed = {
        name: observed_value(name, program)
        for name, site in found.sites.items()
        if site.is_observed
    }
    refuse_bad_indices(program, program.outputs["inputs"])
    refuse_missing_inputs(program)
    refuse_nan_inputs(source, program)
    for name, value in observed.items() if strict else ():
        refuse_impossible(name, value, program)
    if strict:
        refuse_infinite_means(source, program)
    latents, outputs = {program.inputs[0]: True}, program.outputs

    def varies(variables: Any) -> bool:
        return any(program.depends(variable, latents) for variable in jax.tree.leaves(variables))

    sites = {
        name: replace(
            site,
            has_parents=varies(outputs["inputs"][name]),
            has_moving_bounds=varies(outputs["supports"][name]),
        )
        for name, site in found.sites.items()
    }
    return replace(found, sites=sites, observed=observed)


def learned_priors(source: Source, found: Survey) -> HyperMixture:
    """The values of all hyperparameters; if any is unlearned, an error that names its sites."""
    if missing := [name for name in found.hypers if name not in source.priors.heaviest]:
        program = outline(source, missing)[1]
        marked, inputs = {program.inputs[2]: True}, program.outputs["inputs"]
        sites = [n for n in found.sites if any(program.depends(v, marked) for v in inputs[n])]
        raise unlearned(missing, sites)
    return source.priors.covering(found.hypers)


def is_unused(source: Source, name: str) -> bool:
    """Whether no site depends on a hyperparameter, as when a flow has replaced its prior."""
    program = outline(source, [name])[1]
    part = program.select(lambda outputs: (outputs["inputs"], outputs["derived"]))
    return not part.reads(part.inputs[2])


def outline(source: Source, marked: Collection[str] | None = None) -> tuple[Survey, Program]:
    """Trace with stand-ins for everything unknown.

    The program maps three dummies, for latent sites, masked outcomes and hyperparameters, to each
    observed site's `values` and `masks`, to each distribution's `inputs`, `means` and
    `supports`, and to the `derived` values of deterministic sites. If some hyperparameters are
    `marked`, the others count as latent.
    """
    found = Survey({}, {}, {}, [], {}, {}, [])

    def run(unknown: jax.Array, missing: jax.Array, hyper: jax.Array) -> dict[str, Any]:
        groups = "values", "masks", "inputs", "means", "supports", "derived"
        outputs: dict[str, Any] = {group: {} for group in groups}

        def declare(declared: Hyper) -> jax.Array:
            found.hypers[declared.name] = found.hypers.get(declared.name, declared).merge(declared)
            return jnp.broadcast_to(
                hyper if marked is None or declared.name in marked else unknown, declared.shape
            )

        def fill(site: Message) -> Any:
            if site["type"] != "sample":
                return None
            if site["value"] is None:
                return stand_in(site, unknown)
            _check_shape(site)
            if "missing" in site["infer"]:
                outputs["values"][site["name"]] = site["value"]
                return site["value"] + missing.astype(site["value"].dtype)
            return None

        with handlers.trace() as trace, handlers.seed(rng_seed=0):
            with handlers.substitute(substitute_fn=fill):
                source.run(declare)
        for name, site in trace.items():
            if site["type"] in ("deterministic", "sample"):
                found.plates[name] = _plates(site)
            if site["type"] == "plate" and site["args"][1] not in (None, site["args"][0]):
                found.subsampled.append(name)
            elif site["type"] == "deterministic":
                found.deterministic[name] = np.shape(site["value"])
                outputs["derived"][name] = site["value"]
            elif site["type"] == "sample":
                family = unwrapped(site["fn"])
                outputs["inputs"][name] = jax.tree.leaves(family)
                outputs["means"][name] = [
                    v for n, v in vars(family).items() if n in ("loc", "rate")
                ]
                if is_factor(site):
                    found.factors.append(name)
                    continue
                found.sites[name] = _describe(site)
                outputs["supports"][name] = Packed.of(site["fn"].support)
                if site["is_observed"]:
                    outputs["values"].setdefault(name, site["value"])
                    outputs["masks"][name] = masks_of(site["fn"])
        return outputs

    return found, Program.trace(run, *DUMMIES)


def stand_in(site: Message, unknown: jax.Array) -> jax.Array:
    """A traced value with the shape and type of a site."""
    return jnp.broadcast_to(unknown, free_shape(site)).astype(int if is_discrete(site) else float)


def is_discrete(site: Message) -> bool:
    return bool(getattr(site["fn"].support, "is_discrete", False))


def _describe(site: Message) -> Site:
    family, shape = unwrapped(site["fn"]), np.shape(site["value"])
    couples_rows = len(shape) <= family.event_dim
    unconstrained_shape = None
    if not site["is_observed"] and not is_discrete(site):
        with contextlib.suppress(NotImplementedError):
            unconstrained_shape = tuple(biject_to(site["fn"].support).inverse_shape(shape))
    return Site(
        type(family),
        shape,
        free_shape(site),
        site["is_observed"],
        is_discrete(site),
        couples_rows,
        site["fn"].has_enumerate_support,
        "_scan_current_index" in site["infer"],
        site["fn"].event_dim,
        unconstrained_shape,
    )


def _plates(site: Message) -> dict[int, str]:
    shape = np.shape(site["value"])
    batch = shape[: len(shape) - (site["fn"].event_dim if site["type"] == "sample" else 0)]
    return {
        len(batch) + frame.dim: frame.name
        for frame in site.get("cond_indep_stack", ())
        if -frame.dim <= len(batch) and batch[frame.dim] == frame.size
    }


def _check_shape(site: Message) -> None:
    # Broadcasting (N, 1) against (N,) would score N x N terms. One number against many is a way
    # of writing a soft constraint.
    given, needed = np.shape(site["value"]), free_shape(site)
    pairs = zip(given[::-1] + (1,) * len(needed), needed[::-1], strict=False)
    if given and not is_factor(site) and any(size not in (1, have) for have, size in pairs):
        raise shape_mismatch(site)
