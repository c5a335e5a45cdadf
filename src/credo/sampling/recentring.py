"""Choose, from warm-up draws, how far to centre each nested element. See `density.centring`."""

from dataclasses import replace

import numpy as np

from credo.density.centring import Centring
from credo.density.density import Density
from credo.sampling.chains import Stretch

_REWEIGHTINGS = 4
_TOLERATED_LOSS = 1.15


def recentre(
    density: Density, old: Centring, window: Stretch, sound: np.ndarray
) -> tuple[Centring, Stretch]:
    """Fit to the `sound` chains. Also return the window in the new coordinates."""
    nested = density.is_nested
    if not nested.any():
        return old, window
    rows = window.positions.reshape(-1, density.size)
    frames = density.frames(rows, old)
    value, location, scale = (
        frame.reshape(window.positions.shape)[..., nested] for frame in frames
    )
    variance = Centring(*(part[nested] for part in old)).standardisation(location, scale)[1]
    gradient = window.forces[..., nested] / np.sqrt(variance)
    fitted = _fit(*(a[sound].reshape(-1, a.shape[-1]) for a in (value, gradient, location, scale)))

    new = Centring.plain(density.size)
    for whole, part in zip(new, fitted, strict=True):
        whole[nested] = part
    mean, variance = fitted.standardisation(location, scale)
    positions, forces = window.positions.copy(), window.forces.copy()
    positions[..., nested] = (value - mean) / np.sqrt(variance)
    forces[..., nested] = gradient * np.sqrt(variance)
    return new, replace(window, positions=positions, forces=forces)


def _fit(
    value: np.ndarray, gradient: np.ndarray, location: np.ndarray, scale: np.ndarray
) -> Centring:
    """Regress what the prior leaves of the gradient on the value, as for a normal likelihood."""
    weight = scale**-2.0
    rest = gradient + weight * (value - location)
    precision = np.zeros(value.shape[1])
    for _ in range(_REWEIGHTINGS):
        share = 1 / (weight + precision)
        share /= share.sum(0)
        centre = (share * value).sum(0)
        offset = value - centre
        slope = (share * offset * rest).sum(0) / (share * offset**2).sum(0)
        precision = np.maximum(-slope, 0)
    fitted = Centring(
        np.ones_like(precision), precision, (share * rest).sum(0) + precision * centre
    )
    mean, variance = fitted.standardisation(location, scale)
    misfit = ((value - mean) / np.sqrt(variance)).var(0) * (gradient * np.sqrt(variance)).var(0)
    is_better = misfit < _TOLERATED_LOSS * value.var(0) * gradient.var(0)
    plain = Centring.plain(len(precision))
    return Centring(*(np.where(is_better, a, b) for a, b in zip(fitted, plain, strict=True)))
