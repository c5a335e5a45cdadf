"""pyPESTO with Fides on a PEtab problem: half the starts in each of two forked processes.

Reads a request from standard input. The model is compiled before the clock starts.
"""

import json
import logging
import multiprocessing
import os
import sys
import time

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
import pypesto.optimize
import pypesto.petab


def descend(starts):
    problem.set_x_guesses(problem.get_full_vector(starts))
    optimizer = pypesto.optimize.FidesOptimizer(verbose=logging.CRITICAL)
    result = pypesto.optimize.minimize(problem, optimizer, len(starts), progress_bar=False)
    return [float(value) for value in result.optimize_result.fval]


if __name__ == "__main__":
    request = json.load(sys.stdin)
    logging.disable(logging.CRITICAL)
    importer = pypesto.petab.PetabImporter.from_yaml(
        request["path"], output_folder=request["folder"]
    )
    problem = importer.create_problem()
    if request["tolerances"]:
        problem.objective.amici_solver.set_relative_tolerance(request["tolerances"][0])
        problem.objective.amici_solver.set_absolute_tolerance(request["tolerances"][1])
    names = [problem.x_names[at] for at in problem.x_free_indices]
    starts, began = np.transpose([request["starts"][name] for name in names]), time.perf_counter()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        values = [value for half in pool.map(descend, np.array_split(starts, 2)) for value in half]
    print(json.dumps({"seconds": time.perf_counter() - began, "values": values}))
