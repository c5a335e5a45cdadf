"""Tumours in 70 groups of laboratory rats (Tarone, 1982): a hierarchy of binomial rates."""

from dataclasses import dataclass

import numpy as np
import numpyro
import numpyro.distributions as dist

import credo

STUDIES = """
    0/20 0/20 0/20 0/20 0/20 0/20 0/20 0/19 0/19 0/19 0/19 0/18 0/18 0/17 1/20 1/20 1/20 1/20 1/19
    1/19 1/18 1/18 3/27 2/25 2/24 2/23 2/20 2/20 2/20 2/20 2/20 2/20 1/10 5/49 2/19 5/46 2/17 7/49
    7/47 3/20 3/20 2/13 9/48 10/50 4/20 4/20 4/20 4/20 4/20 4/20 4/20 10/48 4/19 4/19 4/19 5/22
    11/46 12/49 5/20 5/20 6/23 5/19 6/22 6/20 6/20 6/20 16/52 15/46 15/47 9/24
"""


@dataclass
class Rats(credo.Model):
    rats: np.ndarray
    tumours: np.ndarray | None = None

    def call(self):
        mu = numpyro.sample("mu", dist.Uniform(0, 1))
        nu = numpyro.sample("nu", dist.Uniform(0, 1))
        with numpyro.plate("study", len(self.rats)):
            theta = numpyro.sample("theta", dist.Beta(mu / nu**2, (1 - mu) / nu**2))
            return numpyro.sample("tumours", dist.Binomial(self.rats, theta))


tumours, rats = np.array([study.split("/") for study in STUDIES.split()], int).T
MODEL = Rats(rats, tumours)


def main(seed=None):
    trace = credo.sample(MODEL, seed=seed)
    print(trace)

    new_study = MODEL.with_data(rats=[14], tumours=None)
    predicted = credo.predict(new_study, trace, redraw="theta", seed=seed).posterior_predictive
    chance = float((predicted.tumours >= 4).mean())
    print(f"\nThe chance of 4 or more tumours among 14 rats in a new study is {chance:.0%}.")
    return trace


if __name__ == "__main__":
    main()
