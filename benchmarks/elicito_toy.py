"""Fit the toy regression with elicito 0.7 at its tutorial's settings, and print JSON.

Runs in the peer's own environment; `elicitation.py` starts it.
"""

import json
import resource
import sys
import time

import elicito as el
import tensorflow as tf
import tensorflow_probability as tfp

tfd = tfp.distributions


class Regression:
    def __call__(self, prior_samples, x):
        b0, b1, sigma = tf.split(prior_samples, 3, axis=-1)
        mu = b0 + b1 * x
        y = tfd.Normal(mu, sigma).sample()
        return {"mu": mu, "y": y, **{f"y{i}": y[..., i] for i in range(3)}}


def r2(y, mu):
    explained = tf.math.reduce_variance(mu, -1)
    return explained / (explained + tf.math.reduce_variance(y - mu, -1))


def fit(x, answers, seed):
    def normal(i):
        learned = {"loc": el.hyper(f"mu{i}"), "scale": el.hyper(f"sigma{i}", lower=0)}
        return el.parameter(f"b{i}", tfd.Normal, learned)

    noise = el.parameter("sigma", tfd.HalfNormal, {"scale": el.hyper("sigma2", lower=0)})
    five = el.queries.quantiles((0.05, 0.25, 0.5, 0.75, 0.95))
    three = el.queries.quantiles((0.05, 0.5, 0.95))
    targets = [el.target(f"y{i}", el.losses.MMD2("energy"), five) for i in range(3)]
    targets.append(el.target("R2", el.losses.L2, three, target_method=r2, weight=0.5))
    said = {f"quantiles_{t['name']}": a for t, a in zip(targets, answers, strict=True)}
    study = el.Elicit(
        model=el.model(Regression, x=tf.constant(x)),
        parameters=[normal(0), normal(1), noise],
        targets=targets,
        expert=el.expert.data(said),
        optimizer=el.optimizer(tf.keras.optimizers.Adam, learning_rate=0.1, clipnorm=1.0),
        trainer=el.trainer("parametric_prior", seed=seed, epochs=500, progress=0),
        initializer=el.initializer(
            "sobol", el.initialization.uniform(radius=2.0, mean=0.0), iterations=32
        ),
    )
    study.fit()
    history = study.results.history_stats.hyperparameter
    names = ["mu0", "sigma0", "mu1", "sigma1", "sigma2"]
    return {name: float(history[name].values.ravel()[-30:].mean()) for name in names}


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    fits = []
    for seed, answers in enumerate(job["answers"]):
        began = time.perf_counter()
        learned = fit(job["x"], answers, seed)
        fits.append({"seconds": time.perf_counter() - began, "hyperparameters": learned})
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps({"fits": fits, "peak_mb": peak}))
