"""What decides where the answers do not.

Wider priors are rewarded by their entropy. The reward fades, and then pulls back, once a prior is
wider than the answers could allow, or so wide that it has stopped mattering to them. So a
direction that nothing resists comes to rest. Free locations are drawn, very weakly, to zero. The
weights of a flow are drawn there by their standard normal prior.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from credo.elicitation.least_squares.landscape import Landscape, Slopes
from credo.elicitation.least_squares.misfit import Frame

_ROUGH_CAUTION = 2.0  # e-folds by which priors are held back while the locations are unknown
_LEEWAY = 2.0  # e-folds by which the room seen from far away may be wrong


@dataclass(frozen=True, eq=False)
class TieBreak:
    """The reward as it looks from the point `origin`.

    Attributes:
        direction: The way that widens each coordinate's prior: 1, -1, or 0 for a pure location.
        fold: The change in a coordinate that widens by about a factor of e.
        room: The folds of widening before the reward starts to fade.
        leeway: The folds to add to that when it is used at another point.
        lacks_entropy: Scales that are rewarded by their logarithm instead.
        pull_to_zero: The stiffness that holds each free location.
    """

    origin: np.ndarray
    direction: np.ndarray
    fold: np.ndarray
    room: np.ndarray
    leeway: np.ndarray
    lacks_entropy: np.ndarray
    pull_to_zero: np.ndarray
    is_weight: np.ndarray

    @classmethod
    def at(cls, landscape: Landscape, free: np.ndarray, slopes: Slopes, frame: Frame) -> "TieBreak":
        misfit, outward = landscape.misfit, landscape.outward
        is_live = (slopes.moves.max(0) > 0) & ~landscape.is_weight
        gain = np.abs(slopes.entropy) * slopes.units
        # A scale used in arithmetic, as in mu + sigma * z, shapes no density but scatters draws.
        is_scattering = slopes.scatters.sum(0) > 0.75 * slopes.moves.sum(0)
        lacks_entropy = (gain <= 1e-3) & is_scattering & (outward != 0)
        direction = is_live * np.where(
            gain > 1e-3, np.sign(slopes.entropy), lacks_entropy * outward
        )
        fold = np.where(lacks_entropy, 1.0, slopes.units / np.clip(gain, 0.5, 1))

        # A target with no stated spread may be about as wide as its stated value is large.
        has_spread, size = ~np.isnan(misfit.stated.spread), np.nan_to_num(misfit.stated.size, nan=1)
        size = size if frame.is_rough else np.maximum(size, frame.spread) / np.e
        allowed = np.where(has_spread, frame.spread / frame.stretch, size)
        shares = slopes.scatters * fold / allowed[:, None]
        stated = shares[has_spread].max(0, initial=0)
        share = np.where(stated > 1e-9, stated, shares.max(0))
        room = -np.log(np.where(share > 1e-14, share, 1)) - _ROUGH_CAUTION * frame.is_rough
        saturation = -2 * direction * fold * slopes.growth
        room = np.where(saturation > 0.2, np.minimum(room, 0.2 - saturation), room)
        if frame.is_rough:  # the answers narrow what is too wide, where they state a spread
            room = np.where(stated > 1e-9, np.maximum(room, -1), room)

        is_location = is_live & (direction == 0) & (outward == 0)
        magnitude = np.max(1 + np.abs(frame.centre) / frame.spread)
        reach = 5 * np.maximum(np.abs(free), slopes.units * magnitude)
        leeway = _LEEWAY * (stated > 1e-9)
        pull_to_zero = np.where(landscape.is_weight, 1.0, is_location / reach**2)
        return cls(
            free, direction, fold, room, leeway, lacks_entropy, pull_to_zero, landscape.is_weight
        )

    def fade(self, free: Any, leeway: Any = 0) -> Any:
        """One while there is room, zero a fold later, and then a gentle pull back."""
        travelled = self.direction * (free - self.origin) / self.fold
        return (1 + self.room + leeway - travelled).clip(-1, 1)

    def reward(self, entropy: Any, fade: Any, xp: Any = np) -> Any:
        """The pull towards width, in nats, given the entropy's gradient."""
        pull = xp.where(self.lacks_entropy, self.direction, entropy) * (self.direction != 0)
        return xp.where(pull * self.direction > 0, fade * pull, pull)

    def forces(
        self, slopes: Slopes, first: "TieBreak", is_close: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The pull on each coordinate here, and about how fast it falls along the way.

        The view from the `first` point ends a journey along which nothing ever changes. A
        location counts as free only if the fit `is_close`: far away, every probability is flat.
        """
        spent = np.where(
            first.direction == self.direction, first.fade(self.origin, first.leeway), 1
        )
        fade = np.minimum(self.fade(self.origin), np.maximum(spent, 0))
        force = (
            self.reward(slopes.entropy, fade)
            - (is_close | self.is_weight) * self.pull_to_zero * self.origin
        )
        return force, np.abs(self.direction) / self.fold**2 + self.pull_to_zero
