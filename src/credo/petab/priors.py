"""The prior types of both versions, as NumPyro's distributions and back."""

from collections.abc import Callable
from typing import Any

import numpy as np
import numpyro.distributions as dist

from credo.problems.marginals import LogLaplace

# Densities of the natural value. Exponential and gamma take a scale, where NumPyro takes a rate.
VERSION_2: dict[str, Callable[..., dist.Distribution]] = {
    "uniform": lambda low, high: dist.Uniform(low, high),
    "log-uniform": lambda low, high: dist.LogUniform(low, high),
    "normal": lambda mean, sd: dist.Normal(mean, sd),
    "log-normal": lambda mean, sd: dist.LogNormal(mean, sd),
    "laplace": lambda location, scale: dist.Laplace(location, scale),
    "log-laplace": lambda location, scale: LogLaplace(location, scale),
    "cauchy": lambda location, scale: dist.Cauchy(location, scale),
    "chisquare": lambda freedom: dist.Chi2(freedom),
    "exponential": lambda scale: dist.Exponential(1 / scale),
    "gamma": lambda shape, scale: dist.Gamma(shape, 1 / scale),
    "rayleigh": lambda scale: dist.Weibull(np.sqrt(2) * scale, 2.0),
}
# The same type in version 2, and whether it is a density of the value on the parameter's scale.
VERSION_1 = {
    "uniform": ("uniform", False),
    "normal": ("normal", False),
    "laplace": ("laplace", False),
    "logNormal": ("log-normal", False),
    "logLaplace": ("log-laplace", False),
    "parameterScaleUniform": ("uniform", True),
    "parameterScaleNormal": ("normal", True),
    "parameterScaleLaplace": ("laplace", True),
}
# From NumPyro's families. A half is its whole, which the bounds then cut.
WRITTEN: dict[str, Callable[..., tuple[Any, ...]]] = {
    "Uniform": lambda low, high: ("uniform", low, high),
    "LogUniform": lambda low, high: ("log-uniform", low, high),
    "Normal": lambda loc, scale: ("normal", loc, scale),
    "HalfNormal": lambda scale: ("normal", 0, scale),
    "LogNormal": lambda loc, scale: ("log-normal", loc, scale),
    "Laplace": lambda loc, scale: ("laplace", loc, scale),
    "Cauchy": lambda loc, scale: ("cauchy", loc, scale),
    "HalfCauchy": lambda scale: ("cauchy", 0, scale),
    "Exponential": lambda rate: ("exponential", 1 / rate),
    "Gamma": lambda concentration, rate: ("gamma", concentration, 1 / rate),
}
