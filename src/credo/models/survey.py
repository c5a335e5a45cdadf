"""Find a model's sites and hyperparameters, and check its data, without running any numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.distributions import Distribution, MaskedDistribution

from credo.errors import InputError
from credo.models.hypers import Hyper
from credo.models.indices import refuse_bad_indices
from credo.models.source import Message, Source, free_shape, is_factor, shape_mismatch, unwrapped
from credo.runtime.programs import Program
from credo.text import listing


@dataclass(frozen=True)
class Site:
    """A sample site.

    Attributes:
        free_shape: The shape that it would have without its observation.
        couples_rows: Whether its first axis runs within one draw of a multivariate family.
    """

    family: str
    shape: tuple[int, ...]
    free_shape: tuple[int, ...]
    is_observed: bool
    is_discrete: bool
    couples_rows: bool


@dataclass(frozen=True, eq=False)
class Survey:
    hypers: dict[str, Hyper]
    sites: dict[str, Site]
    deterministic: dict[str, tuple[int, ...]]
    factors: list[str]
    observed: dict[str, Any]

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the sample sites and the deterministic ones."""
        return {name: site.shape for name, site in self.sites.items()} | self.deterministic

    @property
    def unobserved(self) -> dict[str, tuple[int, ...]]:
        return {name: site.shape for name, site in self.sites.items() if not site.is_observed}


def survey(source: Source) -> Survey:
    found, program = outline(source)
    observed = {
        name: _observed_value(name, program)
        for name, site in found.sites.items()
        if site.is_observed
    }
    refuse_bad_indices(program)
    _refuse_missing_inputs(program)
    _refuse_nan_inputs(source, program)
    return replace(found, observed=observed)


def outline(source: Source) -> tuple[Survey, Program]:
    """Trace with stand-ins for everything unknown.

    The program maps two dummies, for unknowns and for masked outcomes, to each observed site's
    `values` and `masks`, and to the arguments of each site's distribution, its `inputs`.
    """
    found = Survey({}, {}, {}, [], {})

    def run(unknown: jax.Array, missing: jax.Array) -> dict[str, Any]:
        outputs: dict[str, Any] = {"values": {}, "masks": {}, "inputs": {}}

        def declare(declared: Hyper) -> jax.Array:
            found.hypers[declared.name] = found.hypers.get(declared.name, declared).merge(declared)
            return jnp.broadcast_to(unknown, declared.shape)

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
            if site["type"] == "deterministic":
                found.deterministic[name] = np.shape(site["value"])
            elif site["type"] == "sample":
                outputs["inputs"][name] = jax.tree.leaves(unwrapped(site["fn"]))
                if is_factor(site):
                    found.factors.append(name)
                    continue
                found.sites[name] = _describe(site)
                if site["is_observed"]:
                    outputs["values"].setdefault(name, site["value"])
                    outputs["masks"][name] = masks_of(site["fn"])
        return outputs

    return found, Program.trace(run, 1.0, 1.0)


def stand_in(site: Message, unknown: jax.Array) -> jax.Array:
    """A traced value with the shape and type of a site."""
    return jnp.broadcast_to(unknown, free_shape(site)).astype(int if is_discrete(site) else float)


def is_discrete(site: Message) -> bool:
    return bool(getattr(site["fn"].support, "is_discrete", False))


def _describe(site: Message) -> Site:
    family, shape = unwrapped(site["fn"]), np.shape(site["value"])
    couples_rows = len(shape) <= family.event_dim
    observed = site["is_observed"]
    return Site(
        type(family).__name__, shape, free_shape(site), observed, is_discrete(site), couples_rows
    )


def _check_shape(site: Message) -> None:
    # Broadcasting (N, 1) against (N,) would score N x N terms. One number against many is a way
    # of writing a soft constraint.
    given, needed = np.shape(site["value"]), free_shape(site)
    pairs = zip(given[::-1] + (1,) * len(needed), needed[::-1], strict=False)
    if given and not is_factor(site) and any(size not in (1, have) for have, size in pairs):
        raise shape_mismatch(site)


def masks_of(distribution: Distribution) -> list[Any]:
    masks = []
    while distribution is not unwrapped(distribution):
        if isinstance(distribution, MaskedDistribution):
            mask, event = distribution._mask, (1,) * distribution.event_dim
            masks.append(np.reshape(mask, np.shape(mask) + event))
        distribution = distribution.base_dist
    return masks


def _observed_value(name: str, program: Program) -> np.ndarray | None:
    part = program.select(lambda outputs: (outputs["values"][name], outputs["masks"][name]))
    value, masks = part(1.0, 1.0)
    if part.select(lambda outputs: outputs[0]).reads(part.inputs[0]):
        return None  # computed from parameters, so it has no value of its own
    value, hidden = np.array(value), np.array(False)
    for mask in masks:
        hidden = hidden | ~np.asarray(mask, bool)
    value, hidden = (np.array(array) for array in np.broadcast_arrays(value, hidden))
    if (gaps := np.isnan(value) & ~hidden).any():
        raise InputError(
            f"Site {name!r} is observed with {gaps.sum()} NaN, the first at index "
            f"{np.argwhere(gaps)[0].tolist()}. To leave missing outcomes out of the likelihood, "
            f"mask them: numpy.ma.masked_invalid({name})."
        )
    return np.ma.masked_array(value, hidden) if hidden.any() else value


def _refuse_missing_inputs(program: Program) -> None:
    missing = program.inputs[1]
    for name in program.outputs["inputs"] if program.reads(missing) else ():
        if program.select(lambda outputs, name=name: outputs["inputs"][name]).reads(missing):  # type: ignore[misc]
            raise InputError(
                f"Site {name!r} depends on an outcome that has masked values, so those cannot "
                "simply drop out. Sample the missing values, for instance with NumPyro's obs_mask=."
            )


def _refuse_nan_inputs(source: Source, program: Program) -> None:
    # A model may impute its own NaN, so only those that reach a distribution count.
    if not any(map(_has_nan, program.constants)):
        return
    part = program.select(lambda outputs: outputs["inputs"])
    cleaned = [np.nan_to_num(c, nan=1.0) if _has_nan(c) else c for c in part.constants]
    without = replace(part, constants=tuple(cleaned))(1.0, 1.0)
    for name, inputs in part(1.0, 1.0).items():
        if any(map(_has_nan, inputs)) and not any(map(_has_nan, without[name])):
            raise InputError(
                f"NaN in the data{_holders(source.data)} reaches site {name!r}. Drop or fill those "
                "rows. Only outcomes can be masked, with numpy.ma.masked_invalid."
            )


def _has_nan(value: Any) -> bool:
    is_real = isinstance(value, np.ndarray | jax.Array) and value.dtype.kind == "f"
    return is_real and bool(np.isnan(np.asarray(value)).any())


def _holders(data: Mapping[str, Any]) -> str:
    names = [repr(name) for name, value in data.items() if _has_nan(value)]
    return f" ({listing(names)})" if names else ""
