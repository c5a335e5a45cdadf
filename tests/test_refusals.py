"""Bad input to `elicit` is named before anything compiles."""

from dataclasses import dataclass

import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from cases import TOY, TRUE, single
from numpyro.contrib.control_flow import scan

import credo
from credo import Moments, hyper

wrap = credo.Model.from_function
SERIES = np.array([0.3, 1.1, 0.7, -0.2, 0.4])


def unused():
    hyper("idle")
    return dist.Normal(hyper("m"))


def branching():
    return dist.Normal(1 if hyper("m") > 0 else 0)


def on(target, **settings):
    return [Moments(target, 1, **settings)]


@pytest.mark.parametrize(
    ("model", "judgements", "message"),
    [
        (TOY, on("sigm"), "'sigm' names no site. Did you mean 'sigma'"),
        (TOY, on("y[3]"), r"'y\[3\]' is out of range"),
        (TOY, on("y[0:2]"), "An element is written as"),
        (TOY, on("__import__('os')"), "names no site"),
        (TOY, on("y"), r"y has shape \(3,\)"),
        (TOY, on(lambda z: z), "takes 'z'"),
        (TOY, on(lambda b0: np.log(b0)), "cannot be traced"),
        (TOY, on(credo.r2, at={"x": 1.0}), "at least two points"),
        (TOY, on("y", at={"z": 1}), "no data or site named 'z'"),
        (TOY, on("y[0]", at={"b0": 1}), "'b0' is a site"),
        (TOY, on("b0", weight=0), "weight zero"),
        (TOY, [Moments("b0")], r"no values in Moments\('b0'\)"),
        (TOY, [], "no judgements"),
        (TOY, [("b0", 1)], "Expected judgements"),
        (TOY.with_priors(TRUE), on("b0"), "no hyperparameters to learn"),
        (single(dist.Normal), on("x"), "no hyperparameters to learn"),
        (single(unused), on("x"), "hyperparameter 'idle'"),
        (single(branching), on("x"), r"cannot be traced by JAX at test_refusals.py:\d+"),
        (unused, on("x"), "from_function"),
    ],
)
def test_bad_input_is_refused(model, judgements, message, compilations):
    with pytest.raises(credo.InputError, match=message):
        credo.elicit(model, judgements)
    assert not compilations


@pytest.mark.parametrize(
    "settings", [{"seed": -1}, {"replicates": 0}, {"method": "adam"}, {"executor": 2}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(credo.InputError, match=next(iter(settings))):
        credo.elicit(TOY, on("b0"), **settings)


def test_a_model_that_is_nowhere_finite_is_refused():
    with pytest.raises(credo.InputError, match="the draws of x are not finite"):
        credo.elicit(single(lambda: dist.Normal(hyper("m") * np.inf * 0)), on("x"), seed=0)


def regress(outcome, covariate):
    b = numpyro.sample("b", dist.Normal(hyper("m")))
    numpyro.sample("y", dist.Normal(b * covariate), obs=outcome)


@dataclass
class ScaledByData(credo.Model):
    y: np.ndarray

    def call(self):
        numpyro.sample("y", dist.Normal(numpyro.sample("b", dist.Normal(hyper("m"))), self.y.std()))


class Lagged(credo.Model):
    def __init__(self, series):
        self.y, self.lag = series[1:], series[:-1].copy()

    def call(self):
        regress(None, self.lag)


@pytest.mark.parametrize(
    "model",
    [
        ScaledByData(SERIES),
        Lagged(SERIES),
        wrap(lambda y: regress(y[1:], y[:-1]), SERIES),
        wrap(lambda y: regress(y[1:], y[:-1]), np.array([3, 1, 4, 1])),
        wrap(lambda y: regress(np.exp(y[1:]), y[:-1]), np.c_[SERIES, -SERIES]),
        wrap(lambda t: regress(t.y.values, t.y.mean()), pd.DataFrame({"y": SERIES})),
        wrap(lambda: regress(SERIES[1:], SERIES[:-1])),
    ],
)
def test_observations_that_feed_the_computation_are_refused(model):
    with pytest.raises(credo.InputError, match="observations of site 'y' also feed"):
        credo.elicit(model, on("b"))


def carried(y):
    b = numpyro.sample("b", dist.Normal(hyper("m")))
    scan(lambda last, now: (numpyro.sample("y", dist.Normal(b * last), obs=now), None), 0.0, y)


@pytest.mark.parametrize(
    "model",
    [
        wrap(carried, SERIES),
        wrap(lambda y: regress(y, np.ones(len(y))), SERIES),
        wrap(lambda table: regress(table[:, 0], table[:, 1]), np.c_[SERIES, 2 * SERIES]),
        wrap(lambda y, exposure: regress(y / exposure, exposure), SERIES, SERIES + 1),
        wrap(lambda t: regress(t.y.values, t.x.values), pd.DataFrame({"y": SERIES, "x": SERIES})),
        wrap(regress, np.ma.masked_less(SERIES, 0), SERIES),
    ],
)
def test_observations_that_do_not_are_welcome(model):
    learned = credo.elicit(model, on("b"), seed=0)
    assert learned.hyperparameters["m"] == pytest.approx(1, abs=0.01)
    assert "observed: y (5)" in repr(learned)


def test_a_target_may_read_a_whole_observed_site():
    model = wrap(regress, np.arange(100.0), np.full(100, 2.0))
    learned = credo.elicit(model, on(lambda y: y.mean()), seed=0)
    assert learned.hyperparameters["m"] == pytest.approx(0.5, abs=0.01)


def grouped(group, exposure):
    a = numpyro.sample("a", dist.Normal(hyper("m", shape=3)))
    numpyro.sample("y", dist.Normal(a[group] * exposure))


@pytest.mark.parametrize(
    ("groups", "judgements", "message"),
    [
        ([1, 2, 3], on("y[0]"), r"index 3 is out of range.*length 3.*test_refusals.py"),
        ([0, 1, 2], on("y", at={"group": 3, "exposure": 1}), "index 3 is out of range"),
        ([0, 1, 2], on(lambda a: a[-4]), "index -4 is out of range"),
        ([0, 1, 2], on("y", at={"group": 2}), "'exposure' still has 3 rows"),
    ],
)
def test_indices_and_rows_are_checked(groups, judgements, message):
    with pytest.raises(credo.InputError, match=message):
        credo.elicit(wrap(grouped, np.array(groups), np.ones(3)), judgements)
