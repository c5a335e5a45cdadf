"""Write a Bayesian model once, learn its priors from an expert, and sample its posterior."""

import importlib
from importlib.metadata import version
from typing import Any

from credo.compiling import compile
from credo.elicitation.default import LeastSquares
from credo.elicitation.elicit import dry_run, elicit
from credo.elicitation.gradient.losses import L2, EnergyMMD, GaussianMMD
from credo.elicitation.gradient.method import GradientDescent
from credo.elicitation.gradient.starts import Starts
from credo.elicitation.oracle import oracle
from credo.errors import ConvergenceWarning, InputError
from credo.judgements.base import Judgement, answer
from credo.judgements.kinds import (
    Correlation,
    Draws,
    Histogram,
    Interval,
    Moments,
    Probability,
    Quantiles,
    Statistic,
)
from credo.judgements.targets import log_r2, r2
from credo.models.hypers import hyper
from credo.models.model import Model
from credo.results.elicitation import Elicitation
from credo.sampling.methods import HMC, NUTS, Variational
from credo.sampling.sample import sample
from credo.simulation.predict import predict
from credo.simulation.prior import Prior

__version__ = version("credo")
__all__ = [
    "HMC",
    "L2",
    "NUTS",
    "ConvergenceWarning",
    "Correlation",
    "Draws",
    "Elicitation",
    "EnergyMMD",
    "GaussianMMD",
    "GradientDescent",
    "Histogram",
    "InputError",
    "Interval",
    "Judgement",
    "LeastSquares",
    "Model",
    "Moments",
    "Prior",
    "Probability",
    "Quantiles",
    "Starts",
    "Statistic",
    "Variational",
    "answer",
    "compile",
    "dry_run",
    "elicit",
    "hyper",
    "log_r2",
    "oracle",
    "predict",
    "r2",
    "sample",
]


def __getattr__(name: str) -> Any:
    if name == "plots":  # loaded on first use, since Matplotlib is slow to import
        return importlib.import_module("credo.plots")
    raise AttributeError(f"module 'credo' has no attribute {name!r}")
