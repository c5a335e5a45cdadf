"""Learn the joint-prior study with elicito 0.7's flow. Reads the answers from standard input."""

import json
import sys
import time

import elicito as el
import numpy as np
import tensorflow as tf


class Groups:
    def __call__(self, prior_samples):
        design = tf.constant(
            np.column_stack([np.ones(3), np.eye(3)[:, 1:]]).repeat(30, 0), "float32"
        )
        mu = prior_samples[..., :3] @ tf.transpose(design)
        y = mu + prior_samples[..., 3:] * tf.random.normal(tf.shape(mu))
        return {"mu": mu, "y": y, **{f"y{at}": y[..., 30 * at] for at in range(3)}}


def r2(y, mu):
    explained = tf.math.reduce_variance(mu, -1)
    return explained / (explained + tf.math.reduce_variance(y - mu, -1))


def main(quantiles, correlations, epochs):
    began, five = time.perf_counter(), el.queries.quantiles((0.05, 0.25, 0.5, 0.75, 0.95))
    targets = [el.target(f"y{at}", el.losses.MMD2("energy"), five) for at in range(3)]
    targets.append(el.target("R2", el.losses.MMD2("energy"), five, target_method=r2, weight=10.0))
    said = {f"quantiles_{t['name']}": values for t, values in zip(targets, quantiles, strict=True)}
    targets.append(el.target("correlation", el.losses.L2, el.queries.correlation(), weight=1.0))
    layers = {"dense_args": {"units": 128, "activation": "relu", "kernel_regularizer": None}}
    network = {
        "num_params": 4,
        "num_coupling_layers": 3,
        "coupling_design": "affine",
        "coupling_settings": {"dropout": False, "num_dense": 2, **layers},
        "permutation": "fixed",
    }
    study = el.Elicit(
        model=el.model(Groups),
        parameters=[*(el.parameter(f"b{at}") for at in range(3)), el.parameter("sigma", lower=0)],
        targets=targets,
        expert=el.expert.data(said | {"cor_correlation": correlations}),
        optimizer=el.optimizer(tf.keras.optimizers.Adam, learning_rate=0.001, clipnorm=1.0),
        trainer=el.trainer("deep_prior", seed=0, epochs=epochs, progress=0),
        network=el.networks.NF(el.networks.InvertibleNetwork, network, el.networks.base_normal),
    )
    study.fit()
    seconds, prior = time.perf_counter() - began, study.results.prior
    draws = [prior[name].values.ravel().tolist() for name in ("b0", "b1", "b2", "sigma")]
    return {"seconds": seconds, "draws": draws}


if __name__ == "__main__":
    print(json.dumps(main(**json.load(sys.stdin))))
