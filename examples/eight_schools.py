"""Eight schools (Rubin, 1981): sample with no settings, then look at the fit.

Usage: python examples/eight_schools.py [FOLDER_FOR_PLOTS]
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

import credo


@dataclass
class Schools(credo.Model):
    standard_error: np.ndarray
    effect: np.ndarray | None = None

    def call(self):
        mu = numpyro.sample("mu", dist.Normal(0, 10))
        log_tau = numpyro.sample("log_tau", dist.Normal(5, 1))
        with numpyro.plate("school", len(self.standard_error)):
            z = numpyro.sample("z", dist.Normal(0, 1))
            theta = numpyro.deterministic("theta", mu + jnp.exp(log_tau) * z)
            return numpyro.sample("effect", dist.Normal(theta, self.standard_error))


MODEL = Schools(
    standard_error=np.array([15.0, 10, 16, 11, 9, 11, 10, 18]),
    effect=np.array([28.0, 8, -3, 7, -1, 1, 18, 12]),
)


def main(folder, seed=None):
    trace = credo.sample(MODEL, seed=seed)
    print(trace)

    at_the_mean = credo.predict(MODEL, trace.posterior.mean(("chain", "draw")), seed=seed)
    over_all_draws = credo.predict(MODEL, trace, seed=seed)
    figures = {
        "traces": credo.plots.traces(trace),
        "effects": credo.plots.intervals(trace, "theta"),
        "predictions_at_the_mean": credo.plots.intervals(at_the_mean),
        "predictions": credo.plots.intervals(over_all_draws),
        "predictive_check": credo.plots.predictive_check(over_all_draws),
        "residuals": credo.plots.residuals(over_all_draws),
        "prior_posterior": credo.plots.prior_posterior(MODEL, trace, ["mu", "log_tau"]),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(folder / f"schools_{name}.png")
    return trace


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "figures"))
