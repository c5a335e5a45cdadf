"""Say which site keeps a density from being evaluated."""

import jax
import numpy as np

from credo.density.centring import Centring
from credo.density.density import Density
from credo.errors import InputError
from credo.models.data_checks import has_any, holders
from credo.models.source import Source
from credo.runtime.devices import computing
from credo.runtime.keys import NO_WORDS
from credo.text import listing


def explain_failure(density: Density, source: Source, position: np.ndarray) -> InputError:
    """Evaluate site by site, at a position where the density or its gradient is not finite."""
    rest = Centring.plain(density.size), NO_WORDS
    program = density.program.select(lambda outputs: outputs["terms"])
    terms = program(position, *rest)
    ordered = [*density.found.sites, *density.found.factors]
    hint = ""
    if any(has_any(constant, np.isinf) for constant in program.constants):
        hint = f" There are infinite values in the data{holders(source, np.isinf)}."
    opening = "No starting point was found. At the centre of the priors,"
    for name in ordered:
        if (bad := ~np.isfinite(term := np.asarray(terms[name]))).any():
            where = f" at index {np.argwhere(bad)[0].tolist()}" if term.ndim else ""
            cause = (
                "an argument is invalid, as from a negative scale or an index out of range"
                if np.isnan(term[bad][0])
                else "its value is impossible under its distribution, or an argument overflows"
            )
            return InputError(
                f"{opening} site {name!r} has the log density {term[bad][0]}{where}: {cause}.{hint}"
            )
    for name in ordered:
        own = program.select(lambda outputs, name=name: outputs[name])  # type: ignore[misc]
        with computing():
            slope = jax.grad(lambda x, own=own: own(x, *rest).sum())(np.array(position))
        if not np.isfinite(np.asarray(slope)).all():
            return InputError(
                f"{opening} the log density of site {name!r} has no finite gradient. Look for a "
                f"square root or logarithm of zero, or a jnp.where with a NaN branch.{hint}"
            )
    return InputError(f"{opening} the density of {listing(map(repr, ordered))} underflows.{hint}")
