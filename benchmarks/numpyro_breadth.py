"""One step on one of the ten models, without Credo: `numpyro_breadth.py model step`."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import breadth_models
import jax
import numpy as np
import numpyro
from jax.flatten_util import ravel_pytree
from numpyro.infer import MCMC, NUTS, Predictive, util
from scipy import optimize as solvers
from threadpoolctl import threadpool_limits

STARTS, CORES = 20, 2


def sample(function, data, latent):
    """Four parallel chains, with a dense metric where there are few parameters."""
    kernel = NUTS(function, dense_mass=sum(site["value"].size for site in latent.values()) < 100)
    run = MCMC(kernel, num_warmup=500, num_samples=1000, num_chains=4, progress_bar=False)
    run.run(jax.random.key(0), **data)
    draws = jax.device_get(run.get_samples(group_by_chain=True))
    return lambda: {"ESS": breadth_models.least_ess({name: draws[name] for name in latent})}


def optimize(function, data, latent):
    """L-BFGS-B, as pyPESTO calls it, on the compiled log density and from NumPyro's usual box."""
    maps = {n: numpyro.distributions.biject_to(site["fn"].support) for n, site in latent.items()}
    shapes = {n: np.zeros(maps[n].inverse_shape(site["value"].shape)) for n, site in latent.items()}
    origin, unravel = ravel_pytree(shapes)

    @jax.jit
    @jax.value_and_grad
    def objective(vector):
        point = {name: maps[name](free) for name, free in unravel(vector).items()}
        return -util.log_density(function, (), data, point)[0]

    def descend(start):
        def both(vector):
            return jax.device_get(objective(vector))

        return solvers.minimize(both, start, jac=True, method="L-BFGS-B").fun

    starts = np.random.default_rng(0).uniform(-2, 2, (STARTS, len(origin)))
    with threadpool_limits(1), ThreadPoolExecutor(CORES) as threads:
        values = np.array(list(threads.map(descend, starts)))
    return lambda: breadth_models.reached(values)


def predict(function, data, _):
    predictive = Predictive(function, num_samples=breadth_models.predictions(data), parallel=True)
    jax.device_get(jax.jit(lambda key: predictive(key, **data | {"y": None}))(jax.random.key(0)))
    return dict


def main(name, step):
    numpyro.set_host_device_count(4 if step == "sample" else 1)
    numpyro.enable_x64()
    values = {}
    function, data, truth, _ = getattr(breadth_models, name)(
        np.random.default_rng(0), lambda key, **_: float(values[key])
    )
    values.update(truth)
    sites = numpyro.handlers.trace(numpyro.handlers.seed(function, 0)).get_trace(**data)
    latent = {name: site for name, site in sites.items() if site.get("is_observed") is False}
    began = time.perf_counter()
    score = {"sample": sample, "optimize": optimize, "predict": predict}[step](
        function, data, latent
    )
    return {"first": time.perf_counter() - began} | score()


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
