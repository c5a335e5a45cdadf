"""How time and memory grow with rows, with parameters and with repeated calls.

Each case runs in a new process. Exits with 1 if memory grows over the repeated calls.
"""

import json
import resource
import subprocess
import sys
import time

import numpy as np
import numpyro
import numpyro.distributions as dist

import credo

SIZES = {
    "linear": (10**4, 10**5, 10**6),
    "logistic": (10**3, 10**4, 10**5),
    "groups": (100, 1000, 10**4),
}


def regression(x, y):
    b = numpyro.sample("b", dist.Normal(0, 1).expand([x.shape[1]]))
    mean = numpyro.deterministic("mean", x @ b)
    if y.dtype == bool:
        numpyro.sample("outcome", dist.Bernoulli(logits=mean), obs=y)
    else:
        numpyro.sample("outcome", dist.Normal(mean, numpyro.sample("s", dist.HalfNormal(2))), obs=y)


def groups(y):
    effects = dist.Normal(0, numpyro.sample("spread", dist.HalfNormal(1))).expand([len(y)])
    numpyro.sample("outcome", dist.Normal(numpyro.sample("effect", effects), 1), obs=y)


def build(kind, size, seed=0):
    random = np.random.default_rng(seed)
    if kind == "groups":
        return credo.Model.from_function(groups, random.normal(0, 1.5, size))
    x = random.normal(size=(size, 10))
    y = x.sum(1) / 3 + random.logistic(size=size)
    return credo.Model.from_function(regression, x, y > 0 if kind == "logistic" else y)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(kind, size):
    if kind == "repeats":
        peaks = []
        for seed in range(size + 20):
            credo.sample(build("linear", 1000, seed), seed=seed)
            peaks.append(peak_megabytes())
        return peaks[19], peaks[-1]
    model, seconds = build(kind, size), []
    for seed in range(2):
        began = time.perf_counter()
        credo.sample(model, log_likelihood=True, seed=seed)
        seconds.append(time.perf_counter() - began)
    return *seconds, peak_megabytes()


def in_new_process(kind, size):
    return json.loads(subprocess.check_output([sys.executable, __file__, kind, str(size)]))


def main():
    print("| Model | Size | First call | Repeat | Peak memory |")
    for kind, sizes in SIZES.items():
        for size in sizes:
            first, repeat, peak = in_new_process(kind, size)
            print(
                f"| {kind} | {size:,} | {first:.1f} s | {repeat:.2f} s | {peak:,.0f} MB |",
                flush=True,
            )
    before, after = in_new_process("repeats", 200)
    print(
        f"Peak memory after 20 calls with new data: {before:.0f} MB; after 200 more: {after:.0f} MB"
    )
    return after < 1.03 * before


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(measure(sys.argv[1], int(sys.argv[2]))))
    else:
        sys.exit(not main())
