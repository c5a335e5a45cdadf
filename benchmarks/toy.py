"""The toy regression's reference answers, and a score that uses nothing of Credo's."""

import sys
from pathlib import Path

import numpy as np

sys.path[:0] = [str(Path(__file__).parents[1] / folder) for folder in ("examples", "tests")]

from cases import EXACT, TOY, TRUE, exact, expert, toy_gaps
from toy_regression import EXPERT, QUESTIONS, X

__all__ = ["EXACT", "EXPERT", "QUESTIONS", "TOY", "X", "exact", "expert"]


def worst_error(values, scale=1.0, shift=0.0):
    """The largest relative error of a hyperparameter learned from the exact answers."""
    values = values | {"mu0": values["mu0"] - shift}
    return max(abs(values[name] / scale / true - 1) for name, true in TRUE.items())


def expert_error(values):
    """The root mean square probability error on the illustrative expert."""
    return float(np.sqrt(np.mean(toy_gaps(values, EXPERT) ** 2)))
