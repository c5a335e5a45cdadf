"""The names that `credo` offers."""

from credo.checking.check import check_priors
from credo.compiling import compile
from credo.elicitation.default import LeastSquares
from credo.elicitation.elicit import dry_run, elicit
from credo.elicitation.gradient.losses import L2, EnergyMMD, GaussianMMD
from credo.elicitation.gradient.method import GradientDescent
from credo.elicitation.gradient.starts import Starts
from credo.elicitation.oracle import oracle
from credo.elicitation.panel import elicit_panel
from credo.elicitation.single.quantity import elicit_quantity
from credo.elicitation.suggest import questions, suggest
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
from credo.optimization.optimize import optimize
from credo.optimization.profile import profile
from credo.petab.entry import from_petab, to_petab
from credo.problems.objective import LogDensity, Objective
from credo.problems.parameter import Parameter
from credo.problems.problem import Problem
from credo.reporting.report import report
from credo.results.elicitation import Elicitation
from credo.results.optimum import Optimum
from credo.results.panel import Panel
from credo.sampling.methods import HMC, NUTS, Variational
from credo.sampling.sample import sample
from credo.sheets.reading import read_judgements
from credo.sheets.writing import write_judgements
from credo.simulation.predict import predict
from credo.simulation.prior import Prior
from credo.storage.files import load, save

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
    "LogDensity",
    "Model",
    "Moments",
    "Objective",
    "Optimum",
    "Panel",
    "Parameter",
    "Prior",
    "Probability",
    "Problem",
    "Quantiles",
    "Starts",
    "Statistic",
    "Variational",
    "answer",
    "check_priors",
    "compile",
    "dry_run",
    "elicit",
    "elicit_panel",
    "elicit_quantity",
    "from_petab",
    "hyper",
    "load",
    "log_r2",
    "optimize",
    "oracle",
    "predict",
    "profile",
    "questions",
    "r2",
    "read_judgements",
    "report",
    "sample",
    "save",
    "suggest",
    "to_petab",
    "write_judgements",
]
