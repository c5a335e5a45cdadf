"""One result of each type. Run this file to write the fixtures of a new format version."""

import functools
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpyro.distributions as dist
from numpyro import deterministic, sample

import credo
from credo import Quantiles, hyper
from credo.storage.files import FORMAT

FOLDER = Path(__file__).parent / "saved"


@dataclass
class Location(credo.Model):
    y: np.ndarray | None = None

    def call(self):
        mu = sample("mu", dist.Normal(hyper("m"), hyper("s", lower=0)))
        sigma = sample("sigma", dist.HalfNormal(hyper("h", lower=0)))
        deterministic("twice", 2 * mu)
        sample("y", dist.Normal(mu, sigma))


def said(shift=0.0, expert=None):
    return [
        Quantiles("mu", [10, 50, 90], np.add([2.437, 5, 7.563], shift), expert=expert, unit="cm"),
        Quantiles(lambda sigma: 2 * sigma, [50], [2.698], expert=expert, note="From a pilot."),
    ]


def observed():
    return Location(np.array([4.0, 6.5, 5.1, 3.2, 5.9, 7.0])).with_priors({"m": 5, "s": 2, "h": 2})


_MAKERS = {
    "elicitation": lambda: credo.elicit(Location(), said(), seed=0),
    "flow": lambda: credo.elicit(
        Location(), [*said(), credo.Correlation("mu", "sigma", 0.4)], flow=["mu", "sigma"], seed=0
    ),
    "panel": lambda: credo.elicit_panel(Location(), said(0, "A") + said(3, "B"), seed=0),
    "prior": lambda: credo.Prior(observed()),
    "ranking": lambda: credo.elicit_quantity(said()[0], families=["normal", "gamma"], seed=0),
    "suggestions": lambda: credo.suggest(Location(), made("elicitation")),
    "optimum": lambda: credo.optimize(observed(), seed=0),
    "profiles": lambda: credo.profile(observed(), made("optimum")),
    "trace": lambda: credo.sample(observed(), draws=100, check=False, log_likelihood=True, seed=0),
    "predictions": lambda: credo.predict(observed(), made("trace"), seed=0),
    "prior_check": lambda: credo.check_priors(observed(), seed=0),
}
NAMES = list(_MAKERS)


@functools.cache
def made(name):
    return _MAKERS[name]()


def thinned(result):
    """With few draws, to keep the repository small."""
    fits = [*getattr(result, "experts", {}).values(), getattr(result, "consensus", result)]
    trees = [getattr(fit, "results", None) for fit in fits]
    for tree in filter(None, [*trees, *getattr(result, "traces", {}).values()]):
        for name, group in list(tree.children.items()):
            tree[name] = group.isel(draw=slice(100), missing_dims="ignore")
    return result


if __name__ == "__main__":
    warnings.simplefilter("error", credo.ConvergenceWarning)
    (folder := FOLDER / str(FORMAT)).mkdir(exist_ok=True)
    for name, result in {name: made(name) for name in NAMES}.items():
        credo.save(thinned(result), folder / f"{name}.nc")
