"""Score default calls against reference posteriors over many seeds, and check their calibration.

Exits with 1 if any of the first three seeds fails or warns, or if the ranks are not uniform.
"""

import sys
import warnings

import numpy as np
from posterior_data import BY_QUADRATURE, REFERENCED, worst_error
from posteriors import calibration_ranks, case, funnel
from scipy import stats

import credo

SEEDS, SIMULATIONS = 30, 1000
FUNNEL = {"v": {"mean": 0, "sd": 3, "q05": -4.9346, "q95": 4.9346}}


def main():
    cases = {name: case(name)[::2] for name in [*BY_QUADRATURE, *REFERENCED, "schools_centred"]}
    cases["funnel"] = credo.Model.from_function(funnel), FUNNEL
    passed = True
    print(f"| Model | Worst error, seeds 0 to 2 | Seeds of {SEEDS} that fail | That warn |")
    for name, (model, reference) in cases.items():
        traces = (credo.sample(model, seed=seed) for seed in range(SEEDS))
        errors, doubts = np.transpose(
            [(worst_error(t.posterior, reference), bool(t.attrs["doubts"])) for t in traces]
        )
        print(f"| {name} | {errors[:3].max():.2f} | {(errors > 1).sum()} | {doubts.sum():.0f} |")
        passed &= errors[:3].max() <= 1 and not doubts[:3].any()
    ranks = calibration_ranks(SIMULATIONS)
    p_values = [stats.chisquare(np.bincount(each, minlength=20)).pvalue for each in ranks.T]
    print(f"Calibration over {SIMULATIONS:,} simulations: p-values {np.round(p_values, 2)}")
    return passed and min(p_values) > 0.01 / len(p_values)


if __name__ == "__main__":
    warnings.simplefilter("ignore", credo.ConvergenceWarning)
    sys.exit(not main())
