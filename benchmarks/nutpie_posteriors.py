"""Time nutpie on the same posteriors, written in PyMC. It reads its request from standard input."""

import contextlib
import functools
import json
import sys
import time

import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
from posterior_data import ODE_STEPS, SEEDS, as_arrays, score

PATIENCE = 10  # seconds for one run, after which a mode counts as having lost


def kidiq(kid_score, mom_hs, mom_iq, **_):
    x = np.column_stack([np.ones(len(mom_iq)), mom_hs, mom_iq, mom_hs * mom_iq])
    pm.Normal("y", x @ pm.Flat("beta", shape=4), pm.HalfCauchy("sigma", 2.5), observed=kid_score)


def diamonds(X, Y, **_):
    centred = X[:, 1:] - X[:, 1:].mean(0)
    b = pm.Normal("b", 0, 1, shape=centred.shape[1])
    intercept = pm.StudentT("Intercept", nu=3, mu=8, sigma=10)
    pm.Normal("y", intercept + centred @ b, pm.HalfStudentT("sigma", nu=3, sigma=10), observed=Y)


def ar5(y, K, **_):
    lags = np.column_stack([y[K - k : -k] for k in range(1, K + 1)])
    mean = pm.Normal("alpha", 0, 10) + lags @ pm.Normal("beta", 0, 10, shape=K)
    pm.Normal("y", mean, pm.HalfCauchy("sigma", 2.5), observed=y[K:])


def garch(y, sigma1, **_):
    mu, alpha0, alpha1 = pm.Flat("mu"), pm.HalfFlat("alpha0"), pm.Uniform("alpha1", 0, 1)
    beta1 = pm.Uniform("beta1", 0, 1 - alpha1)
    pm.Potential("jointly_flat", pt.log(1 - alpha1))
    first = pt.as_tensor(np.float64(sigma1**2))
    later = pytensor.scan(
        lambda shock, variance, beta1: shock + beta1 * variance,
        sequences=alpha0 + alpha1 * (y[:-1] - mu) ** 2,
        outputs_info=first,
        non_sequences=beta1,
        return_updates=False,
    )
    pm.Normal("y", mu, pt.sqrt(pt.concatenate([first[None], later])), observed=y)


def mixture(y, **_):
    ordered = pm.distributions.transforms.ordered
    mu = pm.Normal("mu", 0, 2, shape=2, transform=ordered, initval=np.array([-1.0, 1.0]))
    sigma, theta = pm.HalfNormal("sigma", 2, shape=2), pm.Beta("theta", 5, 5)
    pm.NormalMixture("y", pt.stack([theta, 1 - theta]), mu, sigma, observed=y)


def gp_poisson(x, k, **_):
    rho, alpha = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2)
    kernel = alpha**2 * pt.exp(-((x[:, None] - x) ** 2) / (2 * rho**2)) + 1e-10 * np.eye(len(x))
    f = pm.Deterministic("f", pt.linalg.cholesky(kernel) @ pm.Normal("z", 0, 1, shape=len(x)))
    pm.Poisson("y", pt.exp(f), observed=k)


def lynx_hare(y_init, y, **_):
    means, sds = np.array([1, 0.05, 1, 0.05]), np.array([0.5, 0.05, 0.5, 0.05])
    # From the default starts, chains stay in minor modes.
    theta = pm.TruncatedNormal(
        "theta", means, sds, lower=0, initval=np.array([0.55, 0.028, 0.8, 0.024])
    )
    sigma = pm.LogNormal("sigma", -1, 1, shape=2)
    z_init = pm.LogNormal("z_init", np.log(10), 1, shape=2, initval=y_init.astype(float))

    def runge_kutta(u, v, *theta, h=1 / ODE_STEPS):
        def slope(step, du, dv):
            u1, v1 = u + step * du, v + step * dv
            return (theta[0] - theta[1] * v1) * u1, (theta[3] * u1 - theta[2]) * v1

        a = slope(0, 0, 0)
        b = slope(h / 2, *a)
        c = slope(h / 2, *b)
        d = slope(h, *c)
        return [z + h / 6 * (a[i] + 2 * b[i] + 2 * c[i] + d[i]) for i, z in enumerate((u, v))]

    paths = pytensor.scan(
        runge_kutta,
        outputs_info=[z_init[0], z_init[1]],
        non_sequences=[theta[i] for i in range(4)],
        n_steps=ODE_STEPS * len(y),
        return_updates=False,
    )
    yearly = pt.stack(paths, axis=1)[ODE_STEPS - 1 :: ODE_STEPS]
    pm.LogNormal("first", pt.log(z_init), sigma, observed=y_init)
    pm.LogNormal("y", pt.log(yearly), sigma, observed=y)


def radon(J, county_idx, floor_measure, log_radon, **_):
    mu, b = pm.Normal("mu", 0, 10), pm.Normal("b", 0, 10)
    tau, sigma = pm.HalfNormal("tau", 1), pm.HalfNormal("sigma", 1)
    z = pm.Normal("z", 0, 1, shape=J)
    pm.Normal("y", mu + tau * z[county_idx - 1] + b * floor_measure, sigma, observed=log_radon)


def schools(effect, standard_error):
    mu, log_tau = pm.Normal("mu", 0, 10), pm.Normal("log_tau", 5, 1)
    theta = pm.Deterministic("theta", mu + pt.exp(log_tau) * pm.Normal("z", 0, 1, shape=8))
    pm.Normal("y", theta, standard_error, observed=effect)


def rats(tumours, rats):
    mu, nu = pm.Uniform("mu", 0, 1), pm.Uniform("nu", 0, 1)
    theta = pm.Beta("theta", mu / nu**2, (1 - mu) / nu**2, shape=len(rats))
    pm.Binomial("y", rats, theta, observed=tumours)


def measure(name, data, reference, sites, modes, first_only):
    began = time.perf_counter()
    with pm.Model() as model:
        globals()[name](**as_arrays(data))
    jittered = set() if name == "lynx_hare" else None
    compiled = nutpie.compile_pymc_model(model, jitter_rvs=jittered)

    def run(mode, seed):
        settings = {"chains": 4, "draws": 1000, "progress_bar": False, "save_warmup": False}
        sampler = nutpie.sample(compiled, adaptation=mode, seed=seed, blocking=False, **settings)
        try:
            return sampler.wait(timeout=PATIENCE).posterior.to_dataset()[sites]
        except TimeoutError:
            sampler.abort()
            raise

    if first_only:
        run(modes[0], 0)
        return time.perf_counter() - began
    scores = {}
    for mode in modes:
        with contextlib.suppress(TimeoutError):
            run(mode, 0)
            scores[mode] = [score(functools.partial(run, mode, seed), reference) for seed in SEEDS]
    return scores


if __name__ == "__main__":
    print(json.dumps(measure(**json.load(sys.stdin))))
