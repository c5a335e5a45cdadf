"""Time Credo beside nutpie and NumPyro, each model and tool in a new process, imports excluded.

Usage: PYTHONPATH=examples python benchmarks/sampling.py PYTHON_THAT_HAS_NUTPIE [MODEL ...]
Exits with 1 if a target is missed.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from posterior_data import SEEDS, TIMED, score
from processes import in_new_process

PATIENCE = 30  # seconds for a process that makes a first call


def time_first_call(name):
    from posteriors import case

    import credo

    model, began = case(name)[0], time.perf_counter()
    credo.sample(model)
    return time.perf_counter() - began


def time_credo(name):
    from posteriors import case

    import credo

    model, data, reference = case(name)
    seconds = []
    for seed in range(6):
        began = time.perf_counter()
        trace = credo.sample(model, seed=seed)
        seconds.append(time.perf_counter() - began)
    compiled = credo.compile(model)

    def run(seed):
        return credo.sample(compiled, chains=4, draws=1000, check=False, seed=seed).posterior

    return {
        "repeat": statistics.median(seconds[1:]),
        "scores": [score(lambda seed=seed: run(seed), reference) for seed in SEEDS],
        "request": {
            "name": name,
            "data": {key: np.asarray(value).tolist() for key, value in data.items()},
            "reference": reference,
            "sites": list(trace.posterior.data_vars),
        },
    }


def time_numpyro(name):
    import numpyro

    numpyro.set_host_device_count(4)
    numpyro.enable_x64()
    import jax
    from numpyro.infer import MCMC, NUTS
    from posteriors import case

    function, began = case(name)[0].to_numpyro(), time.perf_counter()
    run = MCMC(NUTS(function), num_warmup=1000, num_samples=1000, num_chains=4, progress_bar=False)
    run.run(jax.random.key(0))
    jax.block_until_ready(run.get_samples())
    return time.perf_counter() - began


def first_call(*command, request=None):
    try:
        return statistics.median(
            in_new_process(*command, request=request, timeout=PATIENCE) for _ in range(3)
        )
    except subprocess.TimeoutExpired:
        return PATIENCE


def median(scores, key):
    return statistics.median(each[key] for each in scores)


def compare(name, nutpie_python):
    own = in_new_process(sys.executable, __file__, "--credo", name)
    peer = nutpie_python, Path(__file__).with_name("nutpie_posteriors.py")
    request = own["request"] | {"modes": ["diag", "low_rank"], "first_only": False}
    modes = in_new_process(*peer, request=request)
    best = max(modes, key=lambda mode: median(modes[mode], "rate"))
    # By now PyMC's cache on disk holds this very model, which favours it.
    nutpie_first = first_call(*peer, request=request | {"modes": [best], "first_only": True})
    numpyro_first = first_call(sys.executable, __file__, "--numpyro", name)
    own["first"] = first_call(sys.executable, __file__, "--first", name)
    rate, peer_rate = median(own["scores"], "rate"), median(modes[best], "rate")
    first_ratio = min(nutpie_first, numpyro_first) / own["first"]
    error = max(each["error"] for each in own["scores"])
    print(
        f"| {name} | {rate:,.0f} | {peer_rate:,.0f} ({best}) | {rate / peer_rate:.1f}x "
        f"| {error:.2f} | {own['first']:.1f} s | {nutpie_first:.1f} s | {numpyro_first:.1f} s "
        f"| {first_ratio:.1f}x | {own['repeat']:.2f} s |",
        flush=True,
    )
    return rate / peer_rate, first_ratio, error


def main(nutpie_python, *names):
    print("| Model | ESS/s | nutpie | Ratio | Error | First | nutpie | NumPyro | Ratio | Repeat |")
    ratios, firsts, errors = zip(*(compare(n, nutpie_python) for n in names or TIMED), strict=True)
    mean = statistics.geometric_mean(ratios)
    print(f"ESS per second: geometric mean {mean:.1f}x, least {min(ratios):.1f}x")
    print(f"First call: least {min(firsts):.1f}x")
    return mean >= 2 and min(ratios) >= 1 and min(firsts) >= 2 and max(errors) <= 1


if __name__ == "__main__":
    if timer := {"--credo": time_credo, "--first": time_first_call, "--numpyro": time_numpyro}.get(
        sys.argv[1]
    ):
        print(json.dumps(timer(sys.argv[2])))
    else:
        sys.exit(not main(*sys.argv[1:]))
