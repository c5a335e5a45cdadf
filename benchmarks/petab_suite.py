"""Hold every SBML case of the PEtab test suite against its solution. Exits with 1 if one differs.

`PETAB_DATA` is a folder with the suite under suite/v1 and suite/v2, and problems under benchmarks.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import credo

DATA = Path(os.environ.get("PETAB_DATA", Path(__file__).parents[2] / "shared/data/petab"))


def faults(case):
    """The figures that are outside the solution's own tolerances."""
    folder = DATA / "suite" / case
    solution = yaml.safe_load((folder / f"_{folder.name}_solution.yaml").read_text())
    problem = credo.from_petab(folder / f"_{folder.name}.yaml")
    nominal, files = problem.nominal, solution["simulation_files"]
    expected = pd.concat(pd.read_csv(folder / name, sep="\t") for name in files)
    pairs = {
        "llh": (problem.log_likelihood(nominal), solution["llh"]),
        "simulations": (problem.simulate().simulation.to_numpy(), expected.simulation.to_numpy()),
    }
    if priors := solution.get("log_prior"):
        alone = {p.name: credo.Problem(np.sum, p) for p in problem.parameters if p.name in priors}
        found = [alone[name].log_prior({name: nominal[name]}) for name in priors]
        pairs["log_prior"] = found, list(priors.values())
        pairs["unnorm_log_posterior"] = (
            problem.log_posterior(nominal),
            solution["unnorm_log_posterior"],
        )
    return {
        name: pair
        for name, pair in pairs.items()
        if not np.allclose(*pair, rtol=0, atol=float(solution[f"tol_{name}"]))
    }


if __name__ == "__main__":
    cases = sys.argv[1:] or sorted(f"{p.parent.name}/{p.name}" for p in DATA.glob("suite/v?/0*"))
    wrong = 0
    for case in cases:
        print(case, (found := faults(case)) or "matches", flush=True)
        wrong += bool(found)
    print(f"{len(cases) - wrong} of {len(cases)} match")
    sys.exit(bool(wrong) or not cases)
