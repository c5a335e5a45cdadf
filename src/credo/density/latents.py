"""Which of a model's sites a sampler moves, and why some models have no posterior to find."""

from math import prod

import numpy as np
from numpyro.distributions import Delta

from credo.density.placing import Block
from credo.density.priors import is_locatable
from credo.errors import InputError
from credo.models.source import Source
from credo.models.survey import Survey
from credo.text import listing

_HOW_TO_OBSERVE = "give the model an attribute of that name, or pass obs="


def blocks_of(found: Survey) -> dict[str, Block]:
    for name in found.subsampled:
        raise InputError(
            f"The plate {name!r} takes a subsample, and sampling needs all of the data at each "
            "step. Remove its subsample_size."
        )
    blocks, size = {}, 0
    for name, site in found.sites.items():
        if site.is_observed or site.is_discrete:
            continue
        if site.unconstrained_shape is None or site.kind is Delta:
            raise InputError(
                f"Site {name!r} has a {site.family} distribution, whose support has no "
                "unconstrained coordinates to sample in. Use numpyro.deterministic for a value "
                "that is computed, or reparameterise the site with numpyro.handlers.reparam."
            )
        is_nested = site.has_parents and is_locatable(site.kind)
        blocks[name] = Block(size, site.unconstrained_shape, is_nested)
        size += prod(site.unconstrained_shape)
    if not size:
        raise InputError(
            "The model has no continuous latent site, so there is nothing to sample. It observes "
            f"{listing(found.observed)}, and leaves unobserved {listing(found.unobserved)}."
        )
    return blocks


def discrete_sites(found: Survey) -> list[str]:
    names = [name for name in found.unobserved if found.sites[name].is_discrete]
    for name in names:
        if not found.sites[name].is_enumerable:
            raise InputError(
                f"Site {name!r} is discrete ({found.sites[name].family}) and not observed, and its "
                f"values cannot be listed to sum over. If it is an outcome, {_HOW_TO_OBSERVE}. "
                "Otherwise use a continuous or a finite distribution."
            )
    return names


def refuse_forgotten_data(source: Source, found: Survey) -> None:
    """A model that observes nothing is sampled, unless its last site looks like an outcome."""
    if found.observed or found.factors or not found.sites:
        return
    name, site = list(found.sites.items())[-1]
    shapes = [value.shape for value in source.data.values() if hasattr(value, "shape")]
    has_rows = np.prod(site.shape) > 1 and any(shape[:1] == site.shape[:1] for shape in shapes)
    if site.has_parents and (has_rows or any(value is None for value in source.data.values())):
        raise InputError(
            f"The model observes no site, and {name!r} looks like an outcome without its data. To "
            f"observe it, {_HOW_TO_OBSERVE}. For draws from the prior, use credo.predict."
        )
