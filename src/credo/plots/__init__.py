"""Plots of results. Each returns a Matplotlib figure, to save or to show in a notebook."""

from credo.plots.fits import measurements
from credo.plots.fitting import loss, paths, starts
from credo.plots.modes import histories, parallel, profiles, waterfall
from credo.plots.panels import disagreement
from credo.plots.posterior import intervals, predictive_check, prior_posterior, residuals, traces
from credo.plots.priors import averaging, feedback, joint, marginals, predictive

__all__ = [
    "averaging",
    "disagreement",
    "feedback",
    "histories",
    "intervals",
    "joint",
    "loss",
    "marginals",
    "measurements",
    "parallel",
    "paths",
    "predictive",
    "predictive_check",
    "prior_posterior",
    "profiles",
    "residuals",
    "starts",
    "traces",
    "waterfall",
]
