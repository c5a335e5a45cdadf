import copy
import pickle
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from cases import TOY, TRUE, positive, single
from hypothesis import given
from hypothesis import strategies as st
from numpyro.contrib.control_flow import scan
from numpyro.infer import Predictive
from numpyro.infer.reparam import LocScaleReparam
from numpyro.infer.util import log_density
from scipy import stats
from toy_regression import Regression, X

import credo

Y = np.array([6.0, 9.5, 8.0])
POINT = {"b0": 4.0, "b1": 1.5, "sigma": 3.0}
FITTED = Regression(X, Y).with_priors(TRUE)
wrap = credo.Model.from_function


def reference(b0, b1, sigma, x=X, y=Y):
    prior = stats.norm(5, 1).logpdf(b0) + stats.norm(2, 1).logpdf(b1)
    prior += stats.halfnorm(scale=7).logpdf(sigma)
    return prior + stats.norm(b0 + b1 * x, sigma).logpdf(y).sum()


def line(x, y=None, keep=True):
    b = numpyro.sample("b", dist.Normal())
    with numpyro.plate("rows", len(x)), numpyro.handlers.mask(mask=keep):
        numpyro.sample("obs", dist.Normal(b * x), obs=y)


def test_an_attribute_observes_its_site():
    assert TOY.observed == {}
    assert TOY.unobserved == {"b0": (), "b1": (), "sigma": (), "y": (3,)}
    assert list(FITTED.unobserved) == ["b0", "b1", "sigma"]
    np.testing.assert_array_equal(FITTED.observed["y"], Y)


def test_a_printed_model_lists_what_is_observed():
    assert "observed         y (3)" in repr(FITTED)
    assert "observed         none" in str(TOY)
    assert "sigma0 > 0" in repr(TOY)
    assert "sigma2 = 7" in repr(FITTED)
    assert "cannot run" in repr(Regression(X, np.ones(2)))


@given(st.floats(-50, 50), st.floats(-50, 50), st.floats(0.01, 50))
def test_log_prob_is_the_log_joint_in_float64(b0, b1, sigma):
    found = FITTED.log_prob({"b0": b0, "b1": b1, "sigma": sigma})
    assert found == pytest.approx(reference(b0, b1, sigma), rel=1e-13)


@pytest.mark.parametrize("x64", [False, True])
def test_log_prob_works_under_jax_transformations(x64):
    with jax.enable_x64(x64):
        slope = jax.jit(jax.grad(FITTED.log_prob))(POINT)
        many = jax.vmap(FITTED.log_prob)({name: jnp.full(4, v) for name, v in POINT.items()})
    assert slope["b0"] == pytest.approx(1 + np.sum(Y - 4 - 1.5 * X) / 9, rel=1e-6)
    np.testing.assert_allclose(many, reference(**POINT), rtol=1e-6)


def test_log_prob_is_minus_infinity_outside_the_support():
    assert FITTED.log_prob(POINT | {"sigma": -1.0}) == -np.inf


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"b0": 1, "b1": 1}, "'sigma'"),
        (POINT | {"sigm": 1}, "Did you mean 'sigma'"),
        (POINT | {"y": Y}, "'y' is observed"),
        (POINT | {"b1": [1, 2]}, "'b1' has shape"),
    ],
)
def test_log_prob_refuses_bad_values(values, message):
    with pytest.raises(credo.InputError, match=message):
        FITTED.log_prob(values)


def test_a_model_always_sees_its_current_data(compilations):
    model = Regression(X.copy(), Y.copy()).with_priors(TRUE)
    model.log_prob(POINT)
    compilations.clear()
    model.y[0] = 100.0
    model.x = 2 * X
    assert model.log_prob(POINT) == pytest.approx(reference(**POINT, x=2 * X, y=model.y))
    assert not compilations


def test_copies_leave_the_original_alone():
    other = FITTED.with_data(y=2 * Y)
    assert other.log_prob(POINT) == pytest.approx(reference(**POINT, y=2 * Y))
    assert FITTED.log_prob(POINT) == pytest.approx(reference(**POINT))
    assert FITTED.with_data(y=None).observed == {}
    for twin in (copy.deepcopy(FITTED), pickle.loads(pickle.dumps(FITTED))):
        assert twin.with_data(y=2 * Y).log_prob(POINT) == other.log_prob(POINT)
    with pytest.raises(credo.InputError, match="'z'"):
        FITTED.with_data(z=1)


class Derived(credo.Model):
    def __init__(self, x, noise=1.0):
        self.count, self.doubled, self.noise = len(x), 2 * np.asarray(x), noise

    def call(self):
        with numpyro.plate("rows", self.count):
            return numpyro.sample("y", dist.Normal(self.doubled, self.noise))


def test_with_data_refreshes_what_init_derives_and_keeps_later_edits():
    model = Derived(X)
    model.noise = 1e-9
    np.testing.assert_allclose(model.with_data(x=[5.0, 6.0])(seed=0), [10, 12])
    assert list(model.with_data(y=Y).observed) == ["y"]


def test_frozen_dataclasses_with_slots_and_pandas_columns_work():
    @dataclass(frozen=True, slots=True)
    class Line(credo.Model):
        x: object
        y: object = None

        def call(self):
            numpyro.sample("y", dist.Normal(numpyro.sample("b", dist.Normal()) * self.x))

    expected = stats.norm.logpdf([2, *(Y - 2 * X)]).sum()
    assert Line(pd.Series(X)).with_data(y=list(Y)).log_prob({"b": 2}) == pytest.approx(expected)


def test_from_function_matches_numpyro_on_plates_masks_factors_scan_and_reparam():
    def model(y, keep, *, weight=2.0):
        scale = numpyro.sample("scale", dist.Gamma(2, 2))
        with numpyro.handlers.reparam(config={"level": LocScaleReparam(0)}):
            level = numpyro.sample("level", dist.Normal(1, scale))

        def step(state, observed):
            state = numpyro.sample("state", dist.Normal(state, scale))
            numpyro.sample("series", dist.Normal(state), obs=observed)
            return state, None

        scan(step, level, y)
        with numpyro.plate("rows", 3), numpyro.handlers.mask(mask=keep):
            with numpyro.handlers.scale(scale=weight):
                numpyro.sample("again", dist.Laplace(level), obs=y)
        numpyro.factor("penalty", -(level**2))

    keep = np.array([True, False, True])
    point = {"scale": 0.7, "level_decentered": 0.2, "state": np.array([1.0, 2.0, 3.0])}
    wrapped = wrap(model, Y, keep)
    assert wrapped.unobserved == {"scale": (), "level_decentered": (), "state": (3,)}
    assert list(wrapped.observed) == ["series", "again"]
    expected = log_density(model, (Y, keep), {}, jax.tree.map(jnp.asarray, point))[0]
    assert wrapped.log_prob(point) == pytest.approx(float(expected), rel=1e-5)
    assert credo.predict(wrapped, size=5, seed=0).prior_predictive.series.shape == (1, 5, 3)


def test_an_attribute_observes_a_site_inside_scan():
    @dataclass
    class Walk(credo.Model):
        y: np.ndarray

        def call(self):
            def step(last, _):
                return (numpyro.sample("y", dist.Normal(last, positive("s"))),) * 2

            return scan(step, 0.0, None, length=3)[1]

    walk = Walk(Y).with_priors({"s": 2})
    assert walk.log_prob({}) == pytest.approx(stats.norm(0, 2).logpdf(np.diff([0, *Y])).sum())
    assert len(set(np.diff(walk(seed=0)))) == 2


def test_to_numpyro_is_a_plain_model():
    plain = FITTED.to_numpyro()
    assert log_density(plain, (), {}, POINT)[0] == pytest.approx(reference(**POINT), rel=1e-5)
    assert Predictive(plain, num_samples=7)(jax.random.key(0))["b0"].shape == (7,)


def test_calling_a_model_simulates_it():
    np.testing.assert_array_equal(FITTED(seed=1), FITTED(seed=1))
    assert not np.isin(FITTED(seed=1), [*FITTED(seed=2), *Y]).any()


@pytest.mark.parametrize("form", ["attribute", "obs", "handler"])
def test_masked_outcomes_equal_deleting_their_rows(form):
    gappy = np.array([6.0, np.nan, 8.0])
    if form == "attribute":
        model, rest, point = FITTED.with_data(y=np.ma.masked_invalid(gappy)), FITTED, POINT
    elif form == "obs":
        model, rest, point = wrap(line, X, np.ma.masked_invalid(gappy)), wrap(line, X), {"b": 1}
    else:
        model, rest, point = wrap(line, X, gappy, ~np.isnan(gappy)), wrap(line, X), {"b": 1.0}
    expected = rest.with_data(x=X[::2], y=Y[::2]).log_prob(point)
    assert model.log_prob(point) == pytest.approx(expected)
    assert next(iter(model.observed.values())).mask.tolist() == [False, True, False]
    outcomes = credo.predict(model, size=9, seed=0).prior_predictive.to_dataset()
    assert np.isfinite(outcomes.to_dataarray()).all()


def test_a_simulated_site_keeps_the_shape_of_its_observation():
    model = wrap(lambda y: numpyro.sample("y", dist.Normal(), obs=y), np.zeros(5))
    draws = credo.predict(model, seed=0).prior_predictive.y.values[0]
    assert draws.shape == (4000, 5)
    assert np.abs(np.corrcoef(draws.T) - np.eye(5)).max() < 4 / 4000**0.5


@dataclass
class Clash(credo.Model):
    mu: object = None
    y: object = None

    def call(self):
        numpyro.deterministic("mu", 1.0)
        numpyro.sample("y", dist.Normal(), obs=0.0)


def chained(y):
    numpyro.sample("z", dist.Normal(numpyro.sample("y", dist.Normal(), obs=y)))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Clash(y=1.0), "'y' is observed twice"),
        (Clash(mu=1.0), "'mu' is named like a deterministic"),
        (Regression(X, np.array([1, np.nan, 3])), r"'y'.*NaN.*\[1\].*masked_invalid"),
        (Regression(np.array([1, np.nan, 3]), Y), r"NaN in the data \('x'\) reaches site 'y'"),
        (Regression(X, Y[:, None]), r"'y' is observed with shape \(3, 1\)"),
        (Regression(X, ["a", "b", "c"]), "'y'.*not all numbers"),
        (wrap(chained, np.ma.masked_invalid([1, np.nan])), "'z' depends on an outcome"),
    ],
)
def test_surprising_observations_are_refused(model, message):
    with pytest.raises(credo.InputError, match=message):
        model.observed  # noqa: B018


@pytest.mark.parametrize(
    ("family", "message"),
    [
        (lambda: dist.Normal(credo.hyper("a"), positive("a")), "'a' is declared twice"),
        (lambda: dist.Normal(credo.hyper("a", lower=1, upper=0)), "lower bound of .*'a'"),
        (lambda: dist.Normal(positive("a", init=0)), "init of .*'a'"),
        (lambda: dist.Normal(credo.hyper("a", init=np.nan)), "'a' must not be NaN"),
        (lambda: dist.Normal(credo.hyper("a", shape=2, init=[1, 2, 3])), r"'a' has shape \(3,\)"),
        (lambda: dist.Normal(credo.hyper("a", init=1), credo.hyper("a", init=2)), "'a'.*init"),
    ],
)
def test_bad_declarations_are_refused(family, message):
    with pytest.raises(credo.InputError, match=message):
        single(family).unobserved  # noqa: B018


@pytest.mark.parametrize(
    "use",
    [
        credo.predict,
        credo.Prior,
        credo.Model.to_numpyro,
        lambda m: m.log_prob({"x": 0}),
        lambda m: m(),
    ],
)
def test_init_is_never_used_as_a_value(use):
    with pytest.raises(credo.InputError, match="learned for hyperparameter 'a'"):
        use(single(lambda: dist.Normal(credo.hyper("a", init=3))))


@pytest.mark.parametrize(
    ("learned", "message"),
    [({"mu": 1}, "no hyperparameter 'mu'"), ({"sigma0": -1}, "sigma0 > 0"), (3, "not int")],
)
def test_with_priors_refuses_bad_values(learned, message):
    with pytest.raises(credo.InputError, match=message):
        TOY.with_priors(learned)


def test_log_prob_refuses_observations_outside_the_support():
    def coin(y):
        numpyro.sample("y", dist.Bernoulli(numpyro.sample("p", dist.Beta(2, 2))), obs=y)

    with pytest.raises(credo.InputError, match=r"'y'.*cannot produce.*index \[1\]"):
        wrap(coin, np.array([1, 2, 1])).log_prob({"p": 0.5})
