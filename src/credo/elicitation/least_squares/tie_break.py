"""What decides where the answers do not.

Wider priors are rewarded by their entropy. The reward fades once a prior is wider than the
answers could allow, so a direction that nothing resists comes to rest. Free locations are drawn,
very weakly, to zero.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from credo.elicitation.least_squares.landscape import Slopes
from credo.elicitation.least_squares.misfit import Frame, Misfit

_LEEWAY = 1.0
_FADED = 2.0  # where the reward is spent, in e-folds beyond the scale of the answers


@dataclass(frozen=True, eq=False)
class TieBreak:
    """The reward, as set up at one point.

    Attributes:
        direction: The way that widens each coordinate's prior: 1, -1, or 0 for a pure location.
        wall: Where the reward starts to fade.
        fold: The change in a coordinate that widens by about a factor of e.
        lacks_entropy: Scales that are rewarded by their logarithm instead.
    """

    direction: np.ndarray
    wall: np.ndarray
    fold: np.ndarray
    lacks_entropy: np.ndarray

    @classmethod
    def around(
        cls, free: np.ndarray, slopes: Slopes, frame: Frame, misfit: Misfit, outward: np.ndarray
    ) -> "TieBreak":
        """`outward` is the way from each coordinate's bound: 1, -1, or 0 without one."""
        is_live = slopes.moves.max(0) > 0
        has_entropy = np.abs(slopes.entropy) * slopes.units > 1e-3
        # A scale used in arithmetic, as in mu + sigma * z, shapes no density but scatters draws.
        is_scattering = slopes.scatters.sum(0) > 0.75 * slopes.moves.sum(0)
        lacks_entropy = ~has_entropy & is_scattering & (outward != 0)
        direction = is_live * np.where(
            has_entropy, np.sign(slopes.entropy), lacks_entropy * outward
        )
        fold = slopes.units / np.clip(np.abs(slopes.entropy) * slopes.units, 0.5, 1)
        fold = np.where(lacks_entropy, 1.0, fold)

        has_spread = ~np.isnan(misfit.spread)
        size = np.where(np.isnan(misfit.size), frame.spread, misfit.size)
        size = size if frame.is_rough else np.maximum(size, frame.spread) / np.exp(_FADED)
        shares = slopes.scatters * fold / np.where(has_spread, misfit.spread, size)[:, None]
        stated = shares[has_spread].max(0, initial=0)
        share = np.where(stated > 1e-9, stated, shares.max(0))
        room = -np.log(np.where(share > 0, share, 1))
        room += -_FADED if frame.is_rough else _LEEWAY
        return cls(direction, free + direction * fold * room, fold, lacks_entropy)

    def fade(self, free: Any) -> Any:
        """One up to the wall, zero an e-fold past it, and then a gentle pull back."""
        return (1 - self.direction * (free - self.wall) / self.fold).clip(-1, 1)

    def reward(self, free: Any, entropy: Any, xp: Any = np) -> Any:
        """The pull towards width, given the entropy's gradient. A pull back never fades."""
        pull = xp.where(self.lacks_entropy, self.direction, entropy) * (self.direction != 0)
        return xp.where(pull * self.direction > 0, self.fade(free) * pull, pull)

    def forces(
        self, free: np.ndarray, slopes: Slopes, frame: Frame, is_bounded: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The pull on each coordinate, in nats, and about how fast it falls along the way."""
        force = self.reward(free, slopes.entropy)
        stiffness = np.abs(self.direction) / self.fold**2

        is_location = (self.direction == 0) & ~is_bounded & (slopes.moves.max(0) > 0)
        magnitude = np.max(1 + np.abs(frame.centre) / frame.spread)
        reach = 5 * np.maximum(np.abs(free), slopes.units * magnitude)
        return force - is_location * free / reach**2, stiffness + is_location / reach**2
