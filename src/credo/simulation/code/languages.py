"""Write declarations in NumPyro, PyMC and Stan."""

import json
import keyword
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from credo.errors import InputError
from credo.simulation.code.declarations import Declaration

# Each family in PyMC and in Stan, with NumPyro's arguments in braces.
_FORMS = {
    "Normal": ("Normal(mu={loc}, sigma={scale})", "normal({loc}, {scale})"),
    "LogNormal": ("LogNormal(mu={loc}, sigma={scale})", "lognormal({loc}, {scale})"),
    "Cauchy": ("Cauchy(alpha={loc}, beta={scale})", "cauchy({loc}, {scale})"),
    "Laplace": ("Laplace(mu={loc}, b={scale})", "double_exponential({loc}, {scale})"),
    "Logistic": ("Logistic(mu={loc}, s={scale})", "logistic({loc}, {scale})"),
    "Gumbel": ("Gumbel(mu={loc}, beta={scale})", "gumbel({loc}, {scale})"),
    "HalfNormal": ("HalfNormal(sigma={scale})", "normal(0, {scale})"),
    "HalfCauchy": ("HalfCauchy(beta={scale})", "cauchy(0, {scale})"),
    "Gamma": ("Gamma(alpha={concentration}, beta={rate})", "gamma({concentration}, {rate})"),
    "InverseGamma": (
        "InverseGamma(alpha={concentration}, beta={rate})",
        "inv_gamma({concentration}, {rate})",
    ),
    "Exponential": ("Exponential(lam={rate})", "exponential({rate})"),
    "StudentT": ("StudentT(nu={df}, mu={loc}, sigma={scale})", "student_t({df}, {loc}, {scale})"),
    "Beta": (
        "Beta(alpha={concentration1}, beta={concentration0})",
        "beta({concentration1}, {concentration0})",
    ),
    "Weibull": (
        "Weibull(alpha={concentration}, beta={scale})",
        "weibull({concentration}, {scale})",
    ),
    "Uniform": ("Uniform(lower={low}, upper={high})", "uniform({low}, {high})"),
    "LogUniform": ("", ""),
    "Pareto": ("Pareto(alpha={alpha}, m={scale})", "pareto({scale}, {alpha})"),
    "Dirichlet": ("Dirichlet(a={concentration})", "dirichlet({concentration})"),
    "MultivariateNormal": (
        "MvNormal(mu={loc}, chol={scale_tril})",
        "multi_normal_cholesky({loc}, {scale_tril})",
    ),
    "LKJCholesky": ("", "lkj_corr_cholesky({concentration})"),
    "Poisson": ("Poisson(mu={rate})", "poisson({rate})"),
    "GammaPoisson": (
        "NegativeBinomial(mu={concentration} / {rate}, alpha={concentration})",
        "neg_binomial({concentration}, {rate})",
    ),
}
_EVENT_AXES = {"Dirichlet": 1, "MultivariateNormal": 1, "LKJCholesky": 2}
_COUNTS = ("Poisson", "GammaPoisson")
_TAKEN = {
    *(
        "np",
        "pm",
        "dist",
        "numpyro",
        "real",
        "int",
        "vector",
        "matrix",
        "array",
        "complex",
        "tuple",
    ),
    *("data", "model", "parameters", "target", "lower", "upper", "offset", "multiplier", "print"),
    *("simplex", "ordered", "var", "then", "repeat", "until", "true", "false", "void", "profile"),
    *keyword.kwlist,
}


def written_in(language: str, declarations: list[Declaration]) -> str:
    writers: dict[str, Callable[..., str]] = {"numpyro": _numpyro, "pymc": _pymc, "stan": _stan}
    if str(language).lower() not in writers:
        raise InputError(f"The language must be 'numpyro', 'pymc' or 'stan', not {language!r}.")
    names: dict[str, str] = {}
    for each in declarations:
        name = re.sub(r"^(?![A-Za-z])", "p", re.sub(r"[^A-Za-z0-9]+", "_", each.name))
        while name in _TAKEN or name in names.values():
            name += "1"
        names[each.name] = name
    return writers[language.lower()](declarations, names)


def _numpyro(declarations: list[Declaration], names: dict[str, str]) -> str:
    lines = []
    for each in declarations:
        if not each.family:
            lines.append(_comment("#", each))
            continue
        text = f"dist.{each.family}({_keywords(each, each.arguments, names)})"
        if each.limits:
            text = f"dist.TruncatedDistribution({text}, {_keywords(each, each.limits, names)})"
        if (each.shift, each.factor) != (0, 1):
            move = f"dist.transforms.AffineTransform({_number(each.shift)}, {_number(each.factor)}"
            domain = "unit_interval" if each.family == "Beta" else "positive"
            is_plain = (
                each.support[0] is not None and not np.any(each.support[0]) and not each.limits
            )
            move += f", dist.constraints.{domain})" if is_plain else ")"
            text = f"dist.TransformedDistribution({text}, {move})"
        if batch := each.shape[: len(each.shape) - _EVENT_AXES.get(each.family, 0)]:
            text += f".expand({list(batch)})"
        lines.append(f"{names[each.name]} = numpyro.sample({json.dumps(each.name)}, {text})")
    return "\n".join(lines)


def _pymc(declarations: list[Declaration], names: dict[str, str]) -> str:
    lines = []
    for each in declarations:
        if not (each.family and _FORMS[each.family][0]):
            lines.append(_comment("#", each))
            continue
        given = {n: _python(each, value, names) for n, value in each.arguments.items()}
        family, _, settings = _FORMS[each.family][0].format(**given)[:-1].partition("(")
        if each.limits:
            ends = {{"low": "lower", "high": "upper"}[n]: v for n, v in each.limits.items()}
            settings = f"pm.{family}.dist({settings}), {_keywords(each, ends, names)}"
            family = "Truncated"
        settings += f", shape={each.shape}" if each.shape else ""
        is_moved = (each.shift, each.factor) != (0, 1)
        text = f"pm.{family}({json.dumps(each.name + '_raw' * is_moved)}, {settings})"
        if is_moved:
            moved = f"{_number(each.shift)} + {_number(each.factor)} * {text}"
            text = f"pm.Deterministic({json.dumps(each.name)}, {moved})"
        lines.append(f"{names[each.name]} = {text}")
    return "\n".join(lines)


def _stan(declarations: list[Declaration], names: dict[str, str]) -> str:
    blocks: dict[str, list[str]] = {"data": [], "parameters": [], "model": []}
    for each in declarations:
        axes = _EVENT_AXES.get(each.family, 0)
        is_count, name = each.family in _COUNTS, names[each.name]
        if not (each.family and _FORMS[each.family][1]) or len(each.shape) > (axes or 1):
            blocks["model"].append(_comment("//", each))
            continue
        given = {n: _in_stan(each, value, names) for n, value in each.arguments.items()}
        form = _FORMS[each.family][1].format(**given)
        # Stan has no whole-number parameters.
        blocks["data" if is_count else "parameters"].append(f"{_stan_type(each, names)} {name};")
        if (each.shift, each.factor) != (0, 1):
            moved = f"({name} - ({_number(each.shift)})) / {_number(each.factor)}"
            blocks["model"].append(f"target += {form.replace('(', f'_lpdf({moved} | ', 1)};")
        elif each.limits and any(
            isinstance(v, str) for v in (each.arguments | each.limits).values()
        ):
            ends = (
                _in_stan(each, each.limits[e], names) if e in each.limits else ""
                for e in ("low", "high")
            )
            blocks["model"].append(f"{name} ~ {form} T[{', '.join(ends)}];")
        else:
            blocks["model"].append(f"{name} ~ {form};")
    return "\n".join(
        "\n".join([f"{title} {{", *(f"  {line}" for line in lines), "}"])
        for title, lines in blocks.items()
        if lines
    )


def _stan_type(each: Declaration, names: dict[str, str]) -> str:
    if whole := {"Dirichlet": "simplex", "LKJCholesky": "cholesky_factor_corr"}.get(each.family):
        return f"{whole}[{each.shape[0]}]"
    if each.family in _COUNTS:
        return f"array[{each.shape[0]}] int<lower=0>" if each.shape else "int<lower=0>"
    ends = [
        e if e is None or isinstance(e, str) else each.shift + each.factor * e for e in each.support
    ]
    bounds = ", ".join(
        f"{side}={_in_stan(each, end, names)}"
        for side, end in zip(("lower", "upper"), ends[:: 1 if each.factor > 0 else -1], strict=True)
        if isinstance(end, str) or (end is not None and np.isfinite(end).all())
    )
    bounds = f"<{bounds}>" if bounds else ""
    return f"vector{bounds}[{each.shape[0]}]" if each.shape else f"real{bounds}"


def _keywords(each: Declaration, values: dict[str, Any], names: dict[str, str]) -> str:
    return ", ".join(f"{name}={_python(each, value, names)}" for name, value in values.items())


def _python(each: Declaration, value: Any, names: dict[str, str]) -> str:
    if isinstance(value, str):
        return names[value]
    return (
        f"np.array({_nested(value)})" if (value := _compact(each, value)).ndim else _nested(value)
    )


def _in_stan(each: Declaration, value: Any, names: dict[str, str]) -> str:
    if isinstance(value, str):
        return names[value]
    return _nested(value := _compact(each, value)) + "'" * (value.ndim == 1)


def _compact(each: Declaration, value: Any) -> np.ndarray:
    """One number in place of many equal ones, where the family allows it."""
    value = np.asarray(value)
    return (
        np.asarray(value.flat[0]) if each.family not in _EVENT_AXES and not np.ptp(value) else value
    )


def _nested(value: np.ndarray) -> str:
    if value.ndim:
        return f"[{', '.join(map(_nested, value))}]"
    return str(int(value)) if value.dtype.kind in "iu" else _number(value)


def _number(value: Any) -> str:
    """Six digits, and every one before the point with three after it."""
    digits = int(np.clip(np.log10(abs(float(value)) + 1) + 4, 6, 15))
    return repr(float(f"{float(value):.{digits}g}"))


def _comment(mark: str, each: Declaration) -> str:
    return f"{mark} Write by hand: {' '.join(each.words.split())}"
