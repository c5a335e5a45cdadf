"""Points spread over a problem's priors, or where it has none, over its box."""

import functools
from dataclasses import dataclass

import numpy as np
from numpyro.distributions import Distribution
from scipy import special

from credo.problems.layout import Layout
from credo.problems.marginals import draws_of

_FEWEST_DRAWS, _LEARNED_DRAWS = 32, 4096
_LOG_SPREAD = 2.0  # the standard deviation of a logarithm about which nothing is known


@dataclass(frozen=True, eq=False)
class Spread:
    layout: Layout

    def points(self, shares: np.ndarray) -> np.ndarray:
        """Map rows of numbers between 0 and 1, one for each free element, to working points."""
        layout, box = self.layout, self.layout.box
        points = self._over_the_box(shares)
        wide = np.full((len(shares), len(box.lower)), 0.5)
        wide[:, box.free] = shares
        drawn, (low, high) = np.full_like(wide, np.nan), self._prior_bounds
        for standard, at in layout.standard:
            drawn[:, at] = standard.quantiles(wide[:, at], low[at], high[at])
        for draws, at in self._draws:
            # One share picks a whole row, which keeps the dependence between its elements.
            share = wide[:, np.intersect1d(at, box.free)[0]]
            drawn[:, at] = draws[(share * len(draws)).astype(int)]
        drawn = layout.prior_scales.natural(drawn)
        for parameter in (each for each in layout.estimated if each.standard_starts):
            at, starts = layout.naming.columns(parameter.name), parameter.standard_starts
            drawn[:, at] = starts.quantiles(wide[:, at], box.lower[at], box.upper[at])  # type: ignore[union-attr]
        drawn = box.points(drawn)
        lower, upper = box.inner.ends
        return np.where((lower < drawn) & (drawn < upper), drawn, points)

    @functools.cached_property
    def quantiles(self) -> np.ndarray:
        """Working points a standard deviation below the middle, at it, and above it."""
        levels = special.ndtr([-1, 0, 1])[:, None]
        points = self.points(np.tile(levels, len(self.layout.box.free)))
        box, scales = self.layout.box, self.layout.prior_scales
        for draws, at in self._draws:
            vectors = np.full((3, len(box.lower)), np.nan)
            vectors[:, at] = np.quantile(draws, levels[:, 0], axis=0)
            own = box.points(scales.natural(vectors))
            points = np.where(np.isfinite(own), own, points)
        return points

    @functools.cached_property
    def _prior_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        box, scales = self.layout.box, self.layout.prior_scales
        return scales.scaled(box.lower), scales.scaled(box.upper)

    @functools.cached_property
    def _draws(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For priors with no closed form: draws within the bounds, and their columns."""
        layout, groups = self.layout, []
        for parameter in layout.estimated:
            if isinstance(parameter.prior, Distribution) and not parameter.standard:
                draws = draws_of(parameter.prior, parameter.dimensions)
                columns = layout.naming.columns(parameter.name)
                if parameter.prior.event_dim:
                    groups.append((draws, columns))
                else:
                    groups += [(draws[:, [at]], columns[[at]]) for at in range(len(columns))]
        for prior, names in layout.learned:
            named = prior.sample(_LEARNED_DRAWS, seed=0)
            draws = np.hstack([named[name].reshape(_LEARNED_DRAWS, -1) for name in names])
            groups.append((draws, np.hstack([layout.naming.columns(name) for name in names])))
        (low, high), kept = self._prior_bounds, []
        for draws, at in groups:
            is_fixed = low[at] == high[at]
            inside = draws[(is_fixed | ((low[at] < draws) & (draws < high[at]))).all(1)]
            if len(inside) >= _FEWEST_DRAWS and not is_fixed.all():
                kept.append((inside[np.argsort(inside[:, 0])], at))
        return kept

    def _over_the_box(self, shares: np.ndarray) -> np.ndarray:
        box = self.layout.box
        (lower, upper), factors = box.inner.ends, box.inner.scales.factors
        normal, nominal = special.ndtri(shares), box.points(self.layout.nominal)
        has_lower, has_upper = np.isfinite(lower), np.isfinite(upper)
        end, way = np.where(has_lower, lower, upper), np.where(has_lower, 1, -1)
        with np.errstate(all="ignore"):
            centre = np.where(np.isfinite(nominal), nominal, 0)
            width = np.where(factors > 0, _LOG_SPREAD / factors, np.where(centre, abs(centre), 2))
            gap = np.where(way * (centre - end) > 0, abs(centre - end), np.maximum(abs(end), 1))
            # Beside one bound, a linear value's distance is lognormal. A logarithm is reflected.
            beside = end + way * gap * np.exp(way * normal * np.where(np.isfinite(nominal), 1, 2))
            around = centre + width * normal
            reflected = end + way * abs(
                np.where(way * (centre - end) > 0, around - end, width * normal)
            )
            return np.select(
                [has_lower & has_upper, has_lower | has_upper],
                [lower + shares * (upper - lower), np.where(factors > 0, reflected, beside)],
                around,
            )
