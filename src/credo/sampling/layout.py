"""How many chains to run, and how many of them in step."""

from dataclasses import dataclass

from credo.density.density import Density
from credo.errors import InputError
from credo.sampling.chains import device_for

_FEW, _MANY, _WIDEST = 4, 64, 256
_DRAWS_IN_ALL, _FEWEST_DRAWS = 4000, 250
_NUMBERS_IN_STEP, _COORDINATES_IN_STEP = 2**29, 2**17
_SUPERCHAINS, _FEWEST_NESTED = 8, 32


@dataclass(frozen=True)
class Layout:
    """Groups of `width` chains move in step, as one vectorised program."""

    chains: int
    draws: int
    width: int

    @classmethod
    def of(
        cls, density: Density, chains: int | None, draws: int | None, vectorised: bool | None
    ) -> "Layout":
        """A GPU computes many gradients in the time of a few, so it gets many short chains."""
        if vectorised and not density.is_compiled:
            raise InputError("Only an objective that JAX can trace can be vectorised.")
        is_on_device = vectorised is not False and device_for(density) is not None
        widest = min(_NUMBERS_IN_STEP // density.total.size, _COORDINATES_IN_STEP // density.size)
        widest = min(1 << max(widest.bit_length() - 1, 1), _WIDEST)
        if is_on_device and chains is None and draws is None:
            chains = max(min(widest, _MANY), _FEW)
            draws = max(_DRAWS_IN_ALL // chains, _FEWEST_DRAWS)
        chains, draws = chains or _FEW, draws or _DRAWS_IN_ALL // _FEW
        return cls(chains, draws, min(max(chains, 2), widest) if vectorised or is_on_device else 1)

    @property
    def superchains(self) -> int:
        """Many chains in step set out from a few shared starts, as nested R-hat needs; else 0."""
        return _SUPERCHAINS if self.width > 1 and self.chains >= _FEWEST_NESTED else 0
