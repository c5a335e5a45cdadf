"""How firmly the answers hold each direction of the hyperparameters."""

from dataclasses import dataclass

import numpy as np

from credo.elicitation.least_squares.landscape import Slopes


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The singular value decomposition of the Jacobian, in natural units.

    Attributes:
        values: The change in the residuals for a unit step along each row of `directions`.
        is_faint: Directions whose value cannot be told from zero.
        is_live: Hyperparameters that have any effect on a target.
    """

    values: np.ndarray
    directions: np.ndarray
    is_faint: np.ndarray
    is_live: np.ndarray

    @classmethod
    def of(cls, slopes: Slopes) -> "Spectrum":
        jacobian = slopes.jacobian * slopes.units
        rows, count = jacobian.shape
        _, values, directions = np.linalg.svd(jacobian, full_matrices=rows < count)
        values = np.pad(values, (0, count - len(values)))
        noise = np.linalg.norm(slopes.noise * slopes.units @ directions.T, axis=0)
        # Differences are exact for a pure shift, and good to about 0.001 for anything else.
        is_curved = np.abs(slopes.entropy) * slopes.units > 1e-3
        bias = 1e-3 * np.linalg.norm(directions * is_curved, axis=1) + 1e-6
        return cls(values, directions, values < 3 * noise + bias, slopes.moves.max(0) > 0)

    @property
    def is_null(self) -> np.ndarray:
        """Faint directions that are small too, and not merely lost in noise."""
        return self.is_faint & (self.values < 0.002)

    @property
    def has_ties(self) -> bool:
        """Whether the tie-break has to choose among hyperparameters that matter."""
        return bool(self.is_faint.sum() > (~self.is_live).sum())

    @property
    def least_determined(self) -> float:
        return float(self.values[~self.is_faint].min(initial=np.inf))
