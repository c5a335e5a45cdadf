"""The ways in which `sample` can draw."""

from dataclasses import dataclass

from credo.errors import InputError
from credo.runtime.checks import positive_number, real_number, whole_number
from credo.sampling.kernels import DEEPEST


@dataclass(frozen=True, kw_only=True)
class NUTS:
    """The No-U-Turn sampler, with everything tuned in warm-up. The default.

    Attributes:
        acceptance: The mean acceptance that the step size is tuned for. By default it is between
            0.8 and 0.97, and higher for posteriors that are further from normal.
        max_depth: A draw takes fewer than 2 ** max_depth gradients.
        vectorised: Move the chains in step, as one program. By default they do so on a GPU.
    """

    acceptance: float | None = None
    max_depth: int = 10
    vectorised: bool | None = None

    def __post_init__(self) -> None:
        whole_number(self.max_depth, "max_depth", most=DEEPEST)
        if self.acceptance is not None and not 0 < real_number(self.acceptance, "acceptance") < 1:
            raise InputError(f"acceptance must lie between 0 and 1, not {self.acceptance!r}.")


@dataclass(frozen=True)
class HMC:
    """Plain Hamiltonian Monte Carlo, with a unit metric in unconstrained coordinates.

    Nothing is tuned or mended, and warm-up only discards draws.
    """

    step_size: float
    steps: int

    def __post_init__(self) -> None:
        positive_number(self.step_size, "step_size")
        whole_number(self.steps, "steps", most=100_000)


@dataclass(frozen=True, kw_only=True)
class Variational:
    """An approximation, with a Pareto-k verdict on it.

    It is the model's `q` method, as a NumPyro guide, if there is one. Otherwise it is a normal
    distribution in the coordinates that NUTS would use.

    Attributes:
        steps, learning_rate: For fitting `q`, by Adam on the ELBO. The rate decays to zero.
    """

    steps: int = 5000
    learning_rate: float = 0.05

    def __post_init__(self) -> None:
        whole_number(self.steps, "steps")
        positive_number(self.learning_rate, "learning_rate")


type Method = NUTS | HMC | Variational
