"""The search: against SciPy and closed forms, and when things go wrong."""

import math
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import loky
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rosenbrock import PARAMETERS, PROBLEM, rosenbrock
from scipy import linalg, optimize

import credo
from credo import ConvergenceWarning, InputError, Objective, Parameter, Problem
from credo.runtime import crew


def hs38(x):
    valleys = 100 * (x[1] - x[0] ** 2) ** 2 + 90 * (x[3] - x[2] ** 2) ** 2
    coupled = 10.1 * ((x[1] - 1) ** 2 + (x[3] - 1) ** 2) + 19.8 * (x[1] - 1) * (x[3] - 1)
    return valleys + (1 - x[0]) ** 2 + (1 - x[2]) ** 2 + coupled


def hs110(x):
    return (jnp.log(x - 2) ** 2 + jnp.log(10 - x) ** 2).sum() - x.prod() ** 0.2


def chained(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def brown(x):
    return (x[0] - 1e6) ** 2 + (x[1] - 2e-6) ** 2 + (x[0] * x[1] - 2) ** 2


def powell(x):
    return (1e4 * x[0] * x[1] - 1) ** 2 + (jnp.exp(-x).sum() - 1.0001) ** 2


def obstacle(x):
    return 150 * (jnp.diff(jnp.pad(x, 1)) ** 2).sum() + x.sum() / 10


# Hock and Schittkowski's problems by number, Moré's badly scaled ones, and two large ones.
STANDARD = {
    "hs2": (chained, [-5, 1.5], [5, 5], 0.0504261879),
    "hs3": (lambda x: x[1] + 1e-5 * (x[1] - x[0]) ** 2, [-20, 0], [20, 5], 0),
    "hs4": (lambda x: (x[0] + 1) ** 3 / 3 + x[1], [1, 0], [np.inf, np.inf], 8 / 3),
    "hs5": (
        lambda x: jnp.sin(x.sum()) + (x[0] - x[1]) ** 2 - 1.5 * x[0] + 2.5 * x[1] + 1,
        [-1.5, -3],
        [4, 3],
        -(3**0.5) / 2 - np.pi / 3,
    ),
    "hs38": (hs38, [-10] * 4, [10] * 4, 0),
    "hs45": (lambda x: 2 - x.prod() / 120, [0] * 5, [1, 2, 3, 4, 5], 1),
    "hs110": (hs110, [2.001] * 10, [9.999] * 10, -45.77846971),
    "brown": (brown, [0, 0], [2e6, 2], 0),
    "powell": (powell, [0, 0], [1, 10], 0),
    "boxed valley": (chained, [-2] * 24, [0.6, 2, 2] * 8, None),
    "obstacle": (obstacle, -0.5 - 0.3 * np.sin(np.linspace(0, 9, 300)), [2] * 300, None),
}


@pytest.mark.parametrize("name", STANDARD)
def test_standard_bounded_problems_agree_with_scipy(name):
    function, lower, upper, known = STANDARD[name]
    fit = credo.optimize(Problem(function, Parameter("x", lower=lower, upper=upper)), seed=0)
    with jax.enable_x64(True):
        both, options = jax.jit(jax.value_and_grad(function)), {"ftol": 1e-15, "gtol": 1e-12}
        bounds = list(zip(lower, upper, strict=True))
        scipys = min(
            optimize.minimize(both, start, jac=True, bounds=bounds, options=options).fun
            for start in fit.initial.to_numpy()[:3]
        )
        assert fit.value == pytest.approx(float(both(fit.best["x"])[0]), abs=1e-12)
    assert fit.value <= scipys + 1e-9
    assert fit.value == pytest.approx(scipys if known is None else known, abs=1e-8)


@given(st.integers(0, 10**6), st.integers(2, 12), st.floats(0, 5))
def test_ill_conditioned_least_squares_in_a_box_are_solved_exactly(seed, size, decades):
    random = np.random.default_rng(seed)
    turn = linalg.qr(random.normal(size=(size, size)))[0]
    matrix = np.logspace(0, decades, size)[:, None] * turn
    target = matrix @ random.normal(0, 1.5, size)

    def misfit(x):
        residuals = matrix @ x - target
        return residuals @ residuals / 2, residuals @ matrix

    exact = optimize.lsq_linear(matrix, target, (-1, 1), method="bvls", tol=1e-15)
    problem = Problem(Objective(misfit, grad=True), Parameter("x", lower=-1, upper=1, shape=size))
    fit = credo.optimize(problem, starts=4, seed=seed)
    assert fit.best["x"] == pytest.approx(exact.x, abs=1e-5)
    assert (abs(fit.best["x"]) == 1).tolist() == (exact.active_mask != 0).tolist()


def test_a_bound_on_a_log_scale_is_met_exactly():
    parameters = [Parameter(n, lower=0.3, upper=7.1, scale="log10") for n in "ab"]
    fit = credo.optimize(Problem(lambda x: x[0] - x[1], parameters), seed=0)
    assert fit.best == {"a": 0.3, "b": 7.1}
    assert fit.at_bounds == ["a", "b"]


@pytest.mark.parametrize(("prior", "bound"), [(dist.Weibull(1, 1), 0), (dist.Pareto(2, 1), 2)])
def test_a_mode_on_a_bound_that_numpyro_leaves_out_of_the_support(prior, bound):
    fit = credo.optimize(Problem(lambda x: (x[0] + 3) ** 2, Parameter("x", prior=prior)), seed=0)
    assert fit.best == {"x": bound}


def test_standard_errors_of_a_nearly_collinear_regression():
    design = np.vander(np.linspace(1.99, 2.02, 40), 3)
    y = design.sum(1) + np.random.default_rng(0).normal(size=40)
    problem = Problem(lambda b: ((design @ b - y) ** 2).sum() / 2, Parameter("b", shape=3))
    fit, inverse = credo.optimize(problem, seed=0), np.linalg.pinv(design)
    assert fit.best["b"] == pytest.approx(inverse @ y, rel=1e-6)
    assert fit.covariance.to_numpy() == pytest.approx(inverse @ inverse.T, rel=1e-3)
    assert fit.reached == 20


@pytest.mark.parametrize("ridge", [jnp.add, jnp.multiply])
def test_parameters_on_a_ridge_are_undetermined_and_the_rest_are_not(ridge):
    def misfit(x):
        return 50 * (ridge(x[0], x[1]) - 2) ** 2 + 2 * (x[2] - 1) ** 2

    fit = credo.optimize(Problem(misfit, Parameter("x", lower=-9, upper=9, shape=3)), seed=0)
    assert fit.standard_errors["x"].tolist() == [np.inf, np.inf, pytest.approx(0.5)]
    assert "Undetermined" in str(fit)


def test_laplace_priors_give_soft_thresholding():
    y = np.array([0.1, 3, -0.6, -2])
    parameter = Parameter("b", shape=4, prior=dist.Laplace(0, 1))
    fit = credo.optimize(Problem(lambda b: ((b - y) ** 2).sum() / 2, parameter), seed=0)
    assert fit.best["b"] == pytest.approx([0, 2, 0, -1], abs=1e-6)
    assert fit.standard_errors["b"] == pytest.approx([np.nan, 1, np.nan, 1], nan_ok=True)


@pytest.mark.parametrize("unit", [1e-14, 1e12])
def test_the_objectives_unit_does_not_matter(unit):
    problem = Problem(lambda x: unit * chained(x), Parameter("x", lower=-3, upper=3, shape=3))
    assert credo.optimize(problem, seed=0).best["x"] == pytest.approx(np.ones(3), abs=1e-6)


def test_a_start_on_a_saddle_is_not_returned():
    problem = Problem(lambda x: x[0] ** 2 + (x[1] ** 2 - 1) ** 2, Parameter("x", shape=2))
    assert abs(credo.optimize(problem, starts=[1, 0]).best["x"]) == pytest.approx([0, 1])


def test_starts_fill_the_box_on_the_working_scale_and_follow_the_seed():
    problem = Problem(chained, Parameter("x", lower=1e-5, upper=1e5, scale="log10", shape=2))
    first, again, other = (credo.optimize(problem, starts=10, seed=seed) for seed in (1, 1, 2))
    for column in np.log10(first.initial.to_numpy().T):
        assert sorted(np.floor(column)) == list(range(-5, 5))
    assert first.initial.equals(again.initial)
    assert first.starts.equals(again.starts)
    assert not np.isin(other.initial, first.initial).any()
    assert first.starts.value.is_monotonic_increasing
    assert problem.log_likelihood(first.final.to_numpy()) == pytest.approx(-first.starts.value)
    assert problem.log_likelihood(first.initial.to_numpy()) == pytest.approx(-first.histories[1])


@pytest.mark.parametrize(
    "starts",
    [
        [[0.0, 0.5], [2.0, 3.0]],
        [{"a": 0, "b": 0.5}, {"b": 3, "a": 2}],
        {"b": [0.5, 3], "a": [0, 2]},
        pd.DataFrame({"b": [0.5, 3], "a": [0, 2]}),
    ],
)
def test_the_users_starts(starts):
    problem = Problem(chained, [Parameter("a"), Parameter("b", scale="log")])
    fit = credo.optimize(problem, starts=starts)
    in_order = fit.initial.to_numpy()[np.argsort(fit.starts.start)]
    assert in_order == pytest.approx(np.array([[0, 0.5], [2, 3]]))
    assert credo.optimize(problem, starts=fit).initial.iloc[0].to_dict() == pytest.approx(fit.best)


def washboard(x):
    return x[0] ** 2 / 20 - jnp.cos(5 * x[0])


def test_the_search_goes_on_while_only_one_start_has_the_best_value():
    problem = Problem(washboard, Parameter("x", lower=-30, upper=30))
    fit = credo.optimize(problem, starts=[[0.1], [20], [-9]], max_starts=400, seed=0)
    assert fit.reached >= 2
    assert 3 < len(fit.starts) < 400
    rugged = Problem(
        lambda x: (x**2 / 20 - 9 * jnp.cos(5 * x)).sum(),
        Parameter("x", lower=-30, upper=30, shape=9),
    )
    with pytest.warns(ConvergenceWarning, match="Only one start of 320"):
        assert credo.optimize(rugged, seed=0).doubts


def test_failed_starts_are_recorded_and_the_rest_go_on():
    def fragile(x):
        if x[4] > 3:
            raise OSError("the solver gave up")
        return (np.nan, x) if x[4] < -3 else rosenbrock(x)

    fit = credo.optimize(Problem(Objective(fragile, grad=True), PARAMETERS), seed=0)
    assert fit.value == pytest.approx(2 * np.log(np.pi))
    assert (fit.starts.status == "failed").tolist() == (abs(fit.initial.x4) > 3).tolist()
    assert fit.starts.reason[fit.initial.x4 > 3].str.contains("OSError: the solver gave up").all()
    assert fit.starts.reason[fit.initial.x4 < -3].str.contains("objective is nan").all()
    assert "8 failed" in str(fit)
    for plot in (credo.plots.waterfall, credo.plots.parallel, credo.plots.histories):
        assert plot(fit)._repr_png_()


def test_if_every_start_fails_the_error_says_why():
    problem = Problem(Objective(lambda x: {}["rate"], grad=True), Parameter("x"))
    with pytest.raises(InputError, match=r"Every start failed.*KeyError: 'rate'"):
        credo.optimize(problem)
    with pytest.raises(InputError, match=r"No starting point.*KeyError: 'rate'"):
        credo.sample(problem)


def funnel(x):
    spread, data = ((x[2:] - x[1]) ** 2).sum() / x[0] ** 2, ((x[2:] - np.arange(4)) ** 2).sum()
    return 4 * jnp.log(x[0]) + spread / 2 + data / 50


@pytest.mark.parametrize(
    ("function", "first"),
    [
        (lambda x: x[0] + x[1:] @ x[1:], Parameter("a")),
        (lambda x: -jnp.log(x[0]) + x[1:] @ x[1:], Parameter("a", lower=1)),
        (lambda x: x[1:] @ x[1:], Parameter("a", prior=dist.Gamma(0.5, 1))),
        (lambda x: x[1:] @ x[1:], Parameter("a", prior=dist.Weibull(1, 0.9))),
        (funnel, Parameter("a", lower=0)),
        (funnel, Parameter("a", scale="log")),
    ],
)
def test_an_unbounded_density_is_reported(function, first):
    with pytest.warns(ConvergenceWarning, match="unbounded"):
        fit = credo.optimize(Problem(function, [first, Parameter("b", shape=5)]), starts=6, seed=0)
    assert "a" in fit.unbounded


def test_a_tiny_true_scale_is_not_taken_for_a_collapse():
    y = 5 + 1e-8 * np.random.default_rng(0).normal(size=50)
    problem = Problem(
        lambda x: 50 * jnp.log(x[1]) + (((y - x[0]) / x[1]) ** 2).sum() / 2,
        [Parameter("mean"), Parameter("sd", scale="log")],
    )
    assert credo.optimize(problem, seed=0).best["sd"] == pytest.approx(y.std(), rel=1e-5)


def test_an_optimum_at_the_edge_of_what_can_be_computed_is_doubted():
    def edge(x):
        if x.sum() > 1:
            raise ValueError("out of range")
        return (x - 3) @ (x - 3), 2 * (x - 3)

    problem = Problem(Objective(edge, grad=True), Parameter("x", shape=2))
    with pytest.warns(ConvergenceWarning, match="still has a slope.*out of range"):
        credo.optimize(problem, starts=4, seed=0)


def test_ctrl_c_returns_what_is_finished():
    calls = []

    def impatient(x):
        calls.append(time.sleep(0.02 * (len(calls) < 15)))
        if len(calls) == 4000:
            raise KeyboardInterrupt
        return rosenbrock(x)

    problem = Problem(Objective(impatient, grad=True), PARAMETERS)
    with ThreadPoolExecutor(1) as alone, pytest.warns(ConvergenceWarning, match="interrupted"):
        fit = credo.optimize(problem, starts=5000, seed=0, executor=alone)
    assert 0 < len(fit.starts) < 5000
    assert problem.log_posterior(fit.best) == pytest.approx(-fit.value)
    assert fit.value < fit.histories[1].min()


def test_a_time_limit_ends_the_search_with_a_polished_best():
    fit = credo.optimize(PROBLEM, starts=300_000, time_limit=1, seed=0)
    assert len(fit.starts) < 300_000
    assert fit.value == pytest.approx(2 * np.log(np.pi))
    assert "Time ran out" in str(fit)


def test_progress(capsys):
    credo.optimize(PROBLEM, seed=0, progress=True)
    assert "optimize: " in capsys.readouterr().err


def test_one_seed_gives_one_result_on_any_executor():
    here = credo.optimize(PROBLEM, starts=30, seed=3)
    closure = Problem(Objective(lambda x, f=rosenbrock: f(x), grad=True), PARAMETERS)
    with ThreadPoolExecutor(3) as threads, loky.ProcessPoolExecutor(1) as process:
        for executor in (threads, process):
            there = credo.optimize(closure, starts=30, seed=3, executor=executor)
            assert there.starts.equals(here.starts)
            assert there.final.equals(here.final)


def slow_bowl(note=lambda: None):
    def objective(x):
        time.sleep(0.01)
        note()
        return (x - 1) @ (x - 1), 2 * (x - 1)

    return Problem(Objective(objective, grad=True), Parameter("x", shape=2))


needs_cores = pytest.mark.skipif(loky.cpu_count() < 2, reason="needs two cores")


@needs_cores
def test_a_slow_closure_runs_on_light_worker_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(crew, "_processes", crew._Processes())  # that no other test has used

    def note():
        (tmp_path / f"{os.getpid()} {'jax' in sys.modules}").touch()

    fit = credo.optimize(slow_bowl(note), starts=100, seed=0)
    assert fit.best["x"] == pytest.approx([1, 1])
    workers = {path.name for path in tmp_path.iterdir()} - {f"{os.getpid()} True"}
    assert len(workers) >= 2
    assert all(name.endswith("False") for name in workers)


@needs_cores
def test_what_cannot_be_pickled_runs_here():
    lock = threading.Lock()
    fit = credo.optimize(slow_bowl(lambda: lock.locked()), starts=10, seed=0)
    assert fit.reached == 10
    assert "One core was used" in str(fit)


def test_a_worker_whose_copy_differs_is_not_trusted():
    home = os.getpid()
    objective = Objective(lambda x: (x @ x + (os.getpid() != home), 2 * x), grad=True)
    with loky.ProcessPoolExecutor(1, env={"CREDO_LAZY_IMPORT": "1"}) as process:
        with pytest.raises(InputError, match="other values there"):
            credo.optimize(Problem(objective, Parameter("x")), executor=process)


def test_summaries_and_plots():
    problem = Problem(
        chained, [Parameter("<b>$a$", lower=0), Parameter("held", fixed=1)], name="<i>"
    )
    fit = credo.optimize(problem, seed=0)
    assert "20 of 20 starts reached the best value" in str(fit)
    assert "<b>" not in fit._repr_html_()
    assert "held = 1, fixed" in str(problem)
    many = credo.optimize(PROBLEM, starts=12, seed=0)
    line = credo.plots.waterfall(many).axes[0].lines[0]
    assert line.get_ydata() == pytest.approx(many.starts.value - many.value)
    for plot in (credo.plots.parallel, credo.plots.histories):
        drawn = plot(many, starts=[0, 2, 11]).axes[0].collections
        assert sum(len(each.get_segments()) for each in drawn) == 3
        assert plot(fit)._repr_png_()
    with pytest.raises(InputError, match="result of optimize"):
        credo.plots.waterfall(problem)


@pytest.mark.parametrize("spoil", [np.float32, lambda value: round(value, 4)])
def test_finite_differences_of_a_noisy_objective(spoil):
    objective = Objective(lambda x: spoil(100 + ((x - 1) ** 2) @ [0.5, 8]), grad="finite")
    fit = credo.optimize(Problem(objective, Parameter("x", lower=-5, upper=5, shape=2)), seed=0)
    assert fit.best["x"] == pytest.approx([1, 1], abs=0.02)
    assert fit.standard_errors["x"] == pytest.approx([1, 0.25], rel=0.05)
    assert "noisy" in str(fit)


def test_an_index_past_the_last_parameter_is_refused():
    with pytest.raises(InputError, match=r"index 2 is out of range.*Parameter missing"):
        credo.optimize(Problem(lambda x: x[0] ** 2 + x[2] ** 2, Parameter("x", shape=2)))


def test_a_wall_of_nan_is_not_taken_for_a_kink():
    objective = Objective(lambda x: (x - 1) @ (x - 1) if x[0] < 0.5 else np.nan, grad="finite")
    with pytest.warns(ConvergenceWarning, match=r"cannot be computed just beyond x\[0\]"):
        credo.optimize(Problem(objective, Parameter("x", shape=2)), starts=[0, 0])


def test_sampling_from_a_fit_tells_of_its_other_modes_and_of_failures():
    def wells(x):
        return (x[0] ** 2 - 9) ** 2 / 2 + 0 * math.sqrt(3.3 - abs(x[0])), 2 * x * (x**2 - 9)

    problem = Problem(Objective(wells, grad=True), Parameter("a", lower=-5, upper=5))
    fit = credo.optimize(problem, seed=0)
    assert fit.rivals.a.tolist() == pytest.approx([-fit.best["a"]], abs=1e-3)
    with pytest.warns(ConvergenceWarning, match="1 other mode"):
        assert "ValueError: math" in str(credo.sample(problem, start=fit, seed=0))
