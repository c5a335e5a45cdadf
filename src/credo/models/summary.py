"""What a model prints."""

from typing import Any

from credo.errors import InputError
from credo.models.source import Source
from credo.models.survey import Survey, survey
from credo.text import listing, numbers, with_shape


def summarise(source: Source) -> str:
    try:
        found = survey(source)
    except InputError as error:
        return f"{source.name}, which cannot run: {error}"
    values = source.priors.heaviest
    known = [f"{name} = {numbers(values[name])}" for name in found.hypers if name in values]
    if known and len(source.priors.weights) > 1:
        known = [
            f"an average of {len(source.priors.weights)} sets, the heaviest with {known[0]}",
            *known[1:],
        ]
    latent = [
        f"{with_shape(name, site.shape)} ~ {site.family}"
        for name, site in found.sites.items()
        if not site.is_observed
    ]
    rows: dict[str, list[Any]] = {
        "unobserved": latent,
        "deterministic": [with_shape(name, shape) for name, shape in found.deterministic.items()],
        "hyperparameters": known,
        "to be learned": [
            declared for name, declared in found.hypers.items() if name not in values
        ],
    }
    lines = [source.name, f"  {'observed':16} {observed_sites(found)}"]
    lines += [f"  {title:16} {listing(items, 40)}" for title, items in rows.items() if items]
    return "\n".join(lines)


def observed_sites(found: Survey) -> str:
    sites = [with_shape(name, found.sites[name].shape) for name in found.observed]
    return listing(sites + [f"{name} (factor)" for name in found.factors], 40)
