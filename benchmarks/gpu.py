"""Logistic regression with 100 correlated predictors, against NumPyro: `gpu.py [rows]`.

It is meant for a GPU, and also runs without one.
"""

import json
import sys
import time

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from processes import in_new_process

import credo
from credo.results.mixing import mixing

# Chains, warm-up draws, draws, and whether the metric is dense.
PEERS = [(*sizes, dense) for sizes in [(4, 500, 1000), (64, 300, 300)] for dense in (False, True)]
TARGET = 3


def regression(x, y):
    b = numpyro.sample("b", dist.Normal().expand([x.shape[1]]))
    numpyro.sample("y", dist.Bernoulli(logits=x @ b), obs=y)


def data(rows, predictors=100):
    random, index = np.random.default_rng(0), np.arange(predictors)
    root = np.linalg.cholesky(0.7 ** abs(index - index[:, None]))
    x = random.normal(size=(rows, predictors)) @ root.T
    return x, random.binomial(1, 1 / (1 + np.exp(-x @ random.normal(0, 0.15, predictors))))


def whole_call(rows, peer):
    x, y = data(rows)
    began = time.perf_counter()
    if peer:
        numpyro.enable_x64()
        chains, warmup, draws, dense = peer
        sizes = {"num_chains": chains, "num_warmup": warmup, "num_samples": draws}
        kernel = numpyro.infer.NUTS(regression, dense_mass=dense)
        run = numpyro.infer.MCMC(kernel, **sizes, chain_method="vectorized", progress_bar=False)
        run.run(jax.random.key(0), x, y)
        b = np.asarray(run.get_samples(group_by_chain=True)["b"])
    else:
        b = credo.sample(credo.Model.from_function(regression, x, y), seed=0).posterior.b.values
    seconds, table = time.perf_counter() - began, mixing({"b": b})
    ess = table[["ess_bulk", "ess_tail"]].min(axis=None)
    return {"seconds": seconds, "ess": ess, "r_hat": table.r_hat.max(), "on": jax.default_backend()}


def main(rows):
    runs = []
    for peer in (None, *PEERS):
        runs.append(run := in_new_process(sys.executable, __file__, "--run", request=[rows, peer]))
        print(f"NumPyro {peer}" if peer else "Credo", run)
    own, *peers = runs
    converged = [run for run in runs if run["r_hat"] <= 1.01 and run["ess"] >= 400]
    rate = own["ess"] / own["seconds"] / max(run["ess"] / run["seconds"] for run in peers)
    sooner = min([run["seconds"] for run in peers if run in converged] or [np.inf]) / own["seconds"]
    print(f"On the {own['on']}: {rate:.1f}x the ESS/s, and converged {sooner:.1f}x sooner.")
    sys.exit(own not in converged or min(rate, sooner) < TARGET)


if __name__ == "__main__":
    if sys.argv[1:] == ["--run"]:
        print(json.dumps(whole_call(*json.load(sys.stdin))))
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
