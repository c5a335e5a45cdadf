"""Human growth, by model 1 of Preece and Baines (1978), as in Hartmann et al. (2020)."""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import sample

import credo

AGES = {"at birth": 0.0, "at two and a half": 2.5, "at ten": 10.0, "at seventeen and a half": 17.5}


def positive(name, near):
    location = credo.hyper(f"{name}_loc", init=np.log(near))
    return sample(name, dist.LogNormal(location, credo.hyper(f"{name}_sd", lower=0)))


@dataclass
class Growth(credo.Model):
    age: np.ndarray = field(default_factory=lambda: np.array([*AGES.values()]))
    height: np.ndarray | None = None

    def call(self):
        h1, h0, t0 = positive("h1", 175), positive("h0", 160), positive("t0", 14)
        s0, s1 = positive("s0", 0.1), positive("s1", 1.2)
        # A Weibull's draws overflow as its shape nears zero.
        excess = sample("excess", dist.Gamma(credo.hyper("a", lower=0), credo.hyper("b", lower=0)))
        shape = 1 + excess
        fade = jnp.exp(-jnp.logaddexp(s0 * (self.age - t0), s1 * (self.age - t0)))
        mean = jax.nn.softplus(h1 - 2 * (h1 - h0) * fade)
        sample("height", dist.Weibull(mean * jnp.exp(-jax.lax.lgamma(1 + 1 / shape)), shape))


questions = [
    credo.Quantiles(
        "height", [10, 25, 50, 75, 90], at={"age": age}, name=f"Height {when}", unit="cm"
    )
    for when, age in AGES.items()
]
