"""Judge a run's draws, and say what is wrong with them in words that a user can act on."""

import numpy as np
import pandas as pd
from numpyro.distributions import ImproperUniform

from credo.density.density import Density
from credo.density.points import Points
from credo.text import counted, listing

MOST_R_HAT, LEAST_ESS = 1.01, 400
_BEYOND_ANY_SCALE = 1e30


def draws_needed(table: pd.DataFrame, draws: int, most: int) -> int:
    """The draws that each chain should have; no more than it has, if more would not help."""
    if table.r_hat.isna().all():
        return min(2 * draws, most) if draws < 100 else draws
    ess = _ess(table).min()
    if _unmixed(table).empty or (draws >= 500 and ess * most / draws < LEAST_ESS / 4):
        return draws
    factor = np.clip(1.2 * LEAST_ESS / ess, 1.5, 4)
    return max(min(100 * int(np.ceil(draws * factor / 100)), most), draws)


def verdict(table: pd.DataFrame, diverging: np.ndarray, is_nested: bool) -> str:
    return (
        f"The largest {'nested ' * is_nested}R-hat is {table.r_hat.max():.3f}, and the smallest "
        f"effective sample size {_ess(table).min():,.0f}, with "
        f"{counted(diverging.sum(), 'divergence')}."
    )


def interrupted(draws: int) -> str:
    return f"Sampling was interrupted after {counted(draws, 'draw')} a chain, which are unchecked."


def explain(
    density: Density,
    table: pd.DataFrame,
    points: Points,
    diverging: np.ndarray,
    is_cut_short: np.ndarray,
) -> list[str]:
    found = []
    if table.r_hat.isna().all():
        found.append("The chains have not moved, or have too few draws to be checked.")
    elif not (unmixed := _unmixed(table)).empty:
        found.append(
            f"The chains have not converged for {listing(unmixed.index, 5)}: after "
            f"{counted(points.draws, 'draw')} each, R-hat is up to "
            f"{unmixed.r_hat.max():.3f} (wanted: at most {MOST_R_HAT}) and the effective sample "
            f"size down to {_ess(unmixed).min():.0f} (wanted: {LEAST_ESS}). "
            + _cause(density, unmixed, points, is_cut_short)
        )
    if diverging.any():
        found.append(
            f"{diverging.sum():,} of {diverging.size:,} draws diverged"
            f"{_where_diverging(density, points, diverging)}, so part of the posterior may be "
            "missed. Its curvature changes sharply there, or its density cannot be computed. "
            "Tighter priors or another parameterisation may help."
        )
    if not found and (runaways := _runaways(density, points)):
        found.append(_improper(runaways))
    return found


def missed_modes(density: Density, points: Points, modes: pd.DataFrame) -> list[str]:
    """`modes` has a row for each that a search found, and a column for each element."""
    if modes.empty or list(modes.columns) != density.naming.labels:
        return []
    positions, places = points.arguments[0], density.locate(modes.to_numpy())
    is_outside = (places < positions.min(0)) | (places > positions.max(0))
    if not (missed := int((is_outside & np.isfinite(places)).any(1).sum())):
        return []
    return [
        f"The fit found {counted(missed, 'other mode')} about as high as its best, which no chain "
        "has visited. The draws are of one mode alone; see the fit's rivals."
    ]


def _ess(table: pd.DataFrame) -> pd.Series:
    return np.minimum(table.ess_bulk, table.ess_tail)


def _unmixed(table: pd.DataFrame) -> pd.DataFrame:
    failing = table[(table.r_hat > MOST_R_HAT) | (_ess(table) < LEAST_ESS)]
    return failing.sort_values("r_hat", ascending=False)


def _cause(
    density: Density, unmixed: pd.DataFrame, points: Points, is_cut_short: np.ndarray
) -> str:
    worst = unmixed.iloc[0]
    if runaways := _runaways(density, points):
        return _improper(runaways)
    if worst.r_hat > 1.1 and worst.own_r_hat < 1.02:
        return (
            "Each chain mixes well alone, so they are in separate modes, and the share of draws in "
            "each mode says nothing of its probability. If the modes mirror each other, order the "
            "components or fix a sign."
        )
    sites = {label.partition("[")[0] for label in unmixed.index}
    flat = [
        n for n in density.blocks if n in sites and density.found.sites[n].kind is ImproperUniform
    ]
    if flat and worst.r_hat > 1.1:
        return _improper(flat)
    if is_cut_short.mean() > 0.2:
        return (
            f"{is_cut_short.mean():.0%} of trajectories reached the greatest depth, as on a long, "
            "curved ridge. Look for parameters that the data determine only in combination."
        )
    return "They move slowly, or seldom pass between modes. Raise max_draws, or tighten the priors."


def _runaways(density: Density, points: Points) -> list[str]:
    """Sites with flat priors that have drifted further than any data could hold them."""
    flat = [name for name in density.blocks if density.found.sites[name].kind is ImproperUniform]
    values = zip(flat, points.compute([("values", name) for name in flat]), strict=True)
    sizes = {name: np.median(abs(draws), 1) for name, draws in values}
    return [n for n, s in sizes.items() if (np.fmax(s, (s > 0) / s) > _BEYOND_ANY_SCALE).any()]


def _improper(names: list[str]) -> str:
    return (
        f"The posterior appears to be improper: {listing(map(repr, names))} can drift without end "
        "under a flat prior, which the data do not make up for. Use a proper prior."
    )


def _where_diverging(density: Density, points: Points, diverging: np.ndarray) -> str:
    """Name the site in which the divergent draws stand out most."""
    positions, diverging = points.arguments[0], diverging.ravel()
    shift = (positions[diverging].mean(0) - positions.mean(0)) / positions.std(0)
    at = int(np.argmax(np.nan_to_num(abs(shift))))
    if not abs(shift[at]) > max(0.5, 4 / np.sqrt(diverging.sum())):
        return ""
    name = next(name for name, block in density.blocks.items() if at < block.span.stop)
    return f", mostly where {name!r} is {'high' if shift[at] > 0 else 'low'}"
