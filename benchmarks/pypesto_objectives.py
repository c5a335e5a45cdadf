"""pyPESTO at its best: half the starts in each of two forked processes, one BLAS thread each.

The priors and scales are folded into the objective by hand, which is faster than pyPESTO's own.
Reads a request from standard input, and prints the seconds and the values.
"""

import json
import logging
import multiprocessing
import os
import sys
import time

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import fides
import numpy as np
import pypesto
import pypesto.optimize
from objectives import case


def working_objective(own):
    columns = np.array(list(own.priors), int)
    means, scales = np.reshape(list(own.priors.values()), (-1, 2)).T
    constant = np.log(scales * (2 * np.pi) ** 0.5).sum()

    def with_priors(x):
        value, gradient = own.by_hand(x)
        z = (x[columns] - means) / scales
        gradient[columns] += z / scales
        return value + z @ z / 2 + constant, gradient

    def on_scales(point):
        x = np.where(own.is_log, 10**point, point)
        value, gradient = own.by_hand(x)
        return value, np.where(own.is_log, gradient * x * np.log(10), gradient)

    return with_priors if own.priors else on_scales


def descend(name, solver, starts):
    own = case(name)
    objective = pypesto.Objective(working_objective(own), grad=True)
    problem = pypesto.Problem(objective, *own.working_bounds, x_guesses=starts)
    optimizer = pypesto.optimize.ScipyOptimizer()
    if solver == "Fides":
        optimizer = pypesto.optimize.FidesOptimizer(fides.BFGS(), verbose=logging.CRITICAL)
    result = pypesto.optimize.minimize(problem, optimizer, len(starts), progress_bar=False)
    return [float(value) for value in result.optimize_result.fval]


def main(name, solver, count, seed, processes):
    starts, began = case(name).starts(count, seed), time.perf_counter()
    if processes == 1:
        values = descend(name, solver, starts)
    else:
        with multiprocessing.get_context("fork").Pool(2) as pool:
            halves = [(name, solver, half) for half in np.array_split(starts, 2)]
            values = [value for half in pool.starmap(descend, halves) for value in half]
    return {"seconds": time.perf_counter() - began, "values": values}


if __name__ == "__main__":
    print(json.dumps(main(**json.load(sys.stdin))))
