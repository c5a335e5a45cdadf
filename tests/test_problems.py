"""What a Problem means: its objectives, priors, scales and fixed values, and what it refuses."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from drawing import assert_follows, assert_mean, assert_moments, wrap
from hypothesis import given
from hypothesis import strategies as st
from rosenbrock import PARAMETERS, PROBLEM, rosenbrock
from scipy import integrate, optimize, stats

import credo
from credo import InputError, Objective, Parameter, Problem

NOTHING = Objective(lambda x: (0.0, np.zeros(len(x))), grad=True)
CENTRE = np.array([1.0, 2.0, 3.0])


def bowl(x):
    return ((x - CENTRE) ** 2).sum() / 2


def bowl_and_slope(x):
    return bowl(x), x - CENTRE


def best(problem, **settings):
    return credo.optimize(problem, seed=0, **settings).table.value.to_numpy()


@pytest.mark.parametrize(
    "objective",
    [
        bowl,
        Objective(bowl_and_slope, grad=True),
        Objective(bowl, grad=lambda x: list(x - CENTRE)),
        Objective(bowl, grad="finite"),
        Objective(bowl_and_slope, grad=True, hess=lambda x: np.eye(3)),
        Objective(lambda x: bowl(x) / 2) + Objective(lambda x: bowl(x) / 2, grad="finite"),
        sum(Objective(lambda x, at=at: (x[at] - CENTRE[at]) ** 2 / 2) for at in range(3)),
    ],
)
@pytest.mark.parametrize("scale", ["lin", "log10"])
def test_every_kind_of_objective_gives_the_conjugate_answer(objective, scale):
    parameter = Parameter(
        "x", lower=np.full(3, 0.01), upper=9, prior=dist.Normal(1, 1), scale=scale
    )
    fit = credo.optimize(Problem(objective, parameter), seed=0)
    assert fit.best["x"] == pytest.approx((CENTRE + 1) / 2, abs=1e-7)
    assert fit.standard_errors["x"] == pytest.approx([0.5**0.5] * 3, rel=1e-4)
    assert fit.log_likelihood == pytest.approx(-bowl(fit.best["x"]))
    assert fit.log_prior == pytest.approx(stats.norm(1).logpdf(fit.best["x"]).sum())
    assert fit.value == pytest.approx(-fit.log_likelihood - fit.log_prior, abs=1e-12)


FAMILIES = [
    (dist.Normal(1, 2), stats.norm(1, 2)),
    (dist.HalfNormal(2), stats.halfnorm(0, 2)),
    (dist.Laplace(1, 2), stats.laplace(1, 2)),
    (dist.Cauchy(1, 2), stats.cauchy(1, 2)),
    (dist.HalfCauchy(2), stats.halfcauchy(0, 2)),
    (dist.StudentT(4, 1, 2), stats.t(4, 1, 2)),
    (dist.Uniform(-1, 3), stats.uniform(-1, 4)),
    (dist.LogUniform(0.1, 5), stats.loguniform(0.1, 5)),
    (dist.LogNormal(1, 0.5), stats.lognorm(0.5, scale=np.e)),
    (dist.Exponential(2), stats.expon(0, 0.5)),
    (dist.Gamma(3, 2), stats.gamma(3, 0, 0.5)),
    (dist.Chi2(5), stats.chi2(5)),
    (dist.Beta(2, 3), stats.beta(2, 3)),
    (dist.Weibull(2, 3), stats.weibull_min(3, 0, 2)),
]


@pytest.mark.parametrize(("prior", "known"), FAMILIES, ids=lambda each: type(each).__name__)
def test_priors_have_scipys_densities_and_starts_follow_them_within_bounds(prior, known):
    low, high = known.ppf([0.2, 0.9])
    problem = Problem(NOTHING, Parameter("x", lower=low, upper=high, prior=prior))
    points = np.linspace(low, high, 7)
    assert problem.log_prior({"x": points}) == pytest.approx(known.logpdf(points))
    assert problem.log_prior({"x": high + 1}) == -np.inf
    assert problem.check_gradient({"x": points[2]}).relative_error.item() < 1e-4
    starts = credo.optimize(problem, starts=400, seed=0).initial.x
    assert stats.kstest((known.cdf(starts) - 0.2) / 0.7, "uniform").statistic < 0.04


@pytest.mark.parametrize("scale", ["lin", "log", "log10"])
def test_a_mode_has_no_jacobian_whatever_the_working_scale(scale):
    of_x = Parameter("a", prior=dist.LogNormal(0, 1), scale=scale)
    of_log10 = Parameter("b", prior=dist.Normal(1.5, 0.3), prior_scale="log10", scale=scale)
    assert best(Problem(NOTHING, [of_x, of_log10])) == pytest.approx([np.exp(-1), 10**1.5])


@pytest.mark.parametrize("nothing", [lambda x: 0 * x[0], NOTHING], ids=["traced", "untraceable"])
def test_sampling_has_the_jacobian_from_the_priors_coordinate(nothing):
    box = {"lower": 0.1, "upper": 100}
    parameters = [
        Parameter("lognormal", prior=dist.LogNormal(0, 1), scale="log"),
        Parameter("uniform", prior=dist.Uniform(0.1, 100), scale="log10"),
        Parameter("flat", **box, scale="log10"),
        Parameter("held", fixed=-3, prior=dist.HalfNormal(1)),
        Parameter("flat_in_log", **box, scale="log10", prior_scale="log10"),
        Parameter("normal_in_log", prior=dist.Normal(1, 0.5), prior_scale="log10"),
        Parameter("negative", upper=0, prior=dist.Normal(0, 1)),
    ]
    draws = credo.sample(Problem(nothing, parameters), seed=0).posterior
    assert "held" not in draws
    assert_follows(np.log(draws.lognormal), stats.norm())
    assert_follows(draws.uniform, stats.uniform(0.1, 99.9))
    assert_follows(draws.flat, stats.uniform(0.1, 99.9))
    assert_follows(np.log10(draws.flat_in_log), stats.uniform(-1, 3))
    assert_follows(np.log10(draws.normal_in_log), stats.norm(1, 0.5))
    assert_follows(-draws.negative, stats.halfnorm())


def test_sampling_from_a_fit_on_a_bound_where_the_objective_sometimes_fails():
    def counts(x):
        if x[0] > 2:
            raise RuntimeError("stiff")
        return 3 * x[0] + (x[1] - 500) ** 2 / 2, np.array([3, x[1] - 500])

    problem = Problem(Objective(counts, grad=True), [Parameter("a", lower=0), Parameter("b")])
    fit = credo.optimize(problem, seed=0)
    trace = credo.sample(problem, start=fit, seed=0, log_likelihood=True)
    a, b = trace.posterior.a.values, trace.posterior.b.values
    assert_follows(a, stats.truncexpon(6, 0, 1 / 3))
    assert_moments(b, 500, 1)
    assert trace.log_likelihood.objective.values == pytest.approx(-3 * a - (b - 500) ** 2 / 2)


def test_a_start_picks_the_mode_that_is_sampled():
    def wells(x):
        return -jnp.logaddexp(-((x[0] - 30) ** 2) / 2, -((x[0] + 30) ** 2) / 2)

    trace = credo.sample(Problem(wells, Parameter("x")), start={"x": -29}, seed=0)
    assert_moments(trace.posterior.x, -30, 1)


@pytest.mark.parametrize("held", range(3))
def test_fixing_any_parameter_leaves_the_rest_in_line(held):
    means = [10.0, 20.0, 30.0]
    parameters = [
        Parameter(name, prior=dist.Normal(mean, 1), fixed=-7 if at == held else None)
        for at, (name, mean) in enumerate(zip("abc", means, strict=True))
    ]
    problem = Problem(Objective(bowl_and_slope, grad=True), parameters)
    fit, is_free = credo.optimize(problem, seed=0), np.arange(3) != held
    assert list(fit.best.values()) == pytest.approx(np.where(is_free, (CENTRE + means) / 2, -7))
    assert fit.initial.mean().to_numpy() == pytest.approx(np.where(is_free, means, -7), abs=0.2)
    assert np.isnan(list(fit.standard_errors.values())).tolist() == (~is_free).tolist()
    free = {name: value for name, value in fit.best.items() if name != "abc"[held]}
    assert problem.log_posterior(free) == pytest.approx(-fit.value)


def test_a_fixed_value_outside_its_priors_support_adds_no_term():
    parameters = [
        Parameter("a", prior=dist.LogNormal(0, 1), fixed=-1, scale="log"),
        Parameter("b", lower=[0, -3], upper=[9, -3], prior=dist.Weibull(1, 1)),
    ]
    fit = credo.optimize(Problem(bowl, parameters), seed=0)
    assert fit.table.value.tolist() == pytest.approx([-1, 1, -3])
    assert fit.log_prior == pytest.approx(-1)


@pytest.mark.parametrize(
    "prior",
    [
        lambda x: -(x**2) / 2,
        stats.norm.logpdf,
        credo.LogDensity(lambda x: (-x @ x / 2, -x), grad=True),
        credo.LogDensity(lambda x: -x @ x / 2, grad=lambda x: -x, hess=lambda x: -np.eye(3)),
        dist.MultivariateNormal(np.zeros(3), np.eye(3)),
    ],
)
def test_the_users_own_log_density(prior):
    assert best(Problem(bowl, Parameter("x", shape=3, prior=prior))) == pytest.approx(CENTRE / 2)


def test_a_joint_log_density_of_the_whole_vector():
    problem = Problem(
        bowl, [Parameter(name) for name in "abc"], prior=lambda x: -(x.sum() ** 2) / 2
    )
    assert best(problem) == pytest.approx(CENTRE - 1.5)


def chain():
    a = numpyro.sample("a", dist.Normal(credo.hyper("mean"), 1))
    numpyro.sample("b", dist.Normal(a, 1))
    numpyro.sample("c", dist.Exponential(5))
    numpyro.sample("unused", dist.Normal(0, 1))


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_learned_prior_keeps_its_dependence_and_support(is_shared):
    learned = credo.Prior(wrap(chain).with_priors({"mean": 4}))
    parameters = [Parameter(name, prior=learned if is_shared else None) for name in "bac"]
    problem = Problem(bowl, parameters, prior=None if is_shared else learned)
    a, b = np.linalg.solve([[3, -1], [-1, 2]], [2 + 4, 1])
    fit = credo.optimize(problem, starts=200, seed=0)
    assert fit.best == pytest.approx({"b": b, "a": a, "c": 0}, abs=1e-8)
    assert fit.initial.a.corr(fit.initial.b) == pytest.approx(0.5**0.5, abs=0.15)
    if is_shared:
        draws = credo.sample(problem, seed=0).posterior
        assert_mean(draws.a, a)
        assert_follows(draws.c, stats.truncnorm(2, np.inf, -2))


def test_a_learned_prior_needs_the_parents_of_its_parameters():
    learned = credo.Prior(wrap(chain).with_priors({"mean": 4}))
    with pytest.raises(InputError, match="depends on 'a'"):
        Problem(bowl, [Parameter("b"), Parameter("x")], prior=learned)
    with pytest.raises(InputError, match="two priors"):
        Problem(bowl, [Parameter("a", prior=dist.Normal(0, 1))], prior=learned)


def test_a_sampled_problem_agrees_with_quadrature():
    def density(x):
        return np.exp(-((np.log(x) - 1) ** 2) - x / 4)

    problem = Problem(
        lambda x: x[0] / 4,
        Parameter("x", lower=0.5, upper=8, prior=dist.Normal(1, 0.5**0.5), prior_scale="log"),
    )
    mass, moment = (integrate.quad(lambda x, k=k: density(x) * x**k, 0.5, 8)[0] for k in (-1, 0))
    assert_mean(credo.sample(problem, seed=0).posterior.x, moment / mass)


@given(st.lists(st.floats(-4, 4), min_size=5, max_size=5))
def test_the_parts_are_apart_and_signed_as_named(values):
    x, named = np.array(values), {f"x{at}": value for at, value in enumerate(values)}
    log_prior = stats.norm(1, 0.5**0.5).logpdf(x[:4]).sum()
    assert PROBLEM.log_likelihood(named) == PROBLEM.log_likelihood(x) == -rosenbrock(x)[0]
    assert PROBLEM.log_prior(named) == pytest.approx(log_prior)
    assert PROBLEM.log_posterior(named) == pytest.approx(log_prior - rosenbrock(x)[0])
    assert PROBLEM.check_gradient(named).agrees.all()


def test_nominal_values():
    parameters = [
        Parameter("given", lower=0, nominal=3),
        Parameter("held", fixed=2),
        Parameter("box", lower=0.01, upper=1, scale="log10"),
        Parameter("median", prior=dist.Exponential(1)),
    ]
    expected = {"given": 3, "held": 2, "box": 0.1, "median": np.log(2)}
    assert Problem(NOTHING, parameters).nominal == pytest.approx(expected)


def test_a_wrong_gradient_is_refused_by_name():
    def slope(x):
        return rosenbrock(x)[1] * [1, 1, 1.02, 1, 1]

    problem = Problem(Objective(lambda x: rosenbrock(x)[0], grad=slope), PARAMETERS)
    assert problem.check_gradient(np.arange(5) / 3).agrees.tolist() == [1, 1, 0, 1, 1]
    for verb in (credo.optimize, credo.sample):
        with pytest.raises(InputError, match="gradient of the objective is wrong for 'x2'"):
            verb(problem)
    assert best(problem, check=False) == pytest.approx(np.ones(5), abs=1e-4)


def test_noise_is_not_taken_for_a_wrong_gradient():
    def noisy(x):
        return bowl(x) + 1e-7 * np.sin(1e11 * x.sum()), x - CENTRE

    assert best(Problem(Objective(noisy, grad=True), Parameter("x", shape=3))) == pytest.approx(
        CENTRE, abs=1e-3
    )


def test_differences_stay_within_the_bounds_and_the_objective_may_overwrite_its_argument():
    def strict(x):
        assert ((x >= 1.5) & (x <= 2.5)).all()
        x -= CENTRE
        return x @ x

    fit = credo.optimize(
        Problem(Objective(strict, grad="finite"), Parameter("x", lower=1.5, upper=2.5, shape=3)),
        seed=0,
    )
    assert fit.best["x"].tolist() == [1.5, pytest.approx(2), 2.5]
    assert fit.reached == 20


def test_a_supplied_hessian_saves_evaluations():
    parameter, counts = Parameter("x", lower=0.1, upper=3, shape=8, scale="log"), []
    for hess in (None, optimize.rosen_hess):
        objective = Objective(optimize.rosen, grad=optimize.rosen_der, hess=hess)
        fit = credo.optimize(Problem(objective, parameter), seed=0)
        assert fit.best["x"] == pytest.approx(np.ones(8))
        counts.append(fit.starts.evaluations.mean())
    assert counts[1] < 0.6 * counts[0]


def test_a_verb_sees_the_current_data_and_compiles_once(compilations):
    data = np.array([1.0, 2.0])
    problem = Problem(lambda x: ((x - data) ** 2).sum(), Parameter("x", shape=2))
    assert best(problem) == pytest.approx([1, 2])
    data[:], before = 5, len(compilations)
    assert best(problem) == pytest.approx([5, 5])
    credo.optimize(PROBLEM, seed=0)
    assert len(compilations) == before


def optimised(objective, **settings):
    return lambda: credo.optimize(Problem(objective, Parameter("x", shape=3)), **settings)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: Parameter("a", lower=2, upper=1), "'a' has a lower bound above"),
        (lambda: Parameter("a", lower=[0, 2], upper=1), r"'a\[1\]' has a lower bound above"),
        (lambda: Parameter("a", lower=2, prior=dist.Uniform(0, 1)), "no mass inside"),
        (lambda: Parameter("a", upper=0, prior=dist.LogNormal(0, 1)), "no mass inside"),
        (lambda: Parameter("a", lower=0, upper=1, prior=dist.Normal(100, 0.1)), "no mass inside"),
        (lambda: Parameter("a", upper=-1, prior=dist.Weibull(1, 1)), "no mass inside"),
        (lambda: Parameter("a", lower=0, upper=1, scale="log"), "log scale"),
        (lambda: Parameter("a", lower=-1, prior_scale="log10"), "log scale"),
        (lambda: Parameter("a", upper=-1, scale="log10"), "log scale"),
        (lambda: Parameter("a", scale="ln"), "must be one of"),
        (lambda: Parameter("a", lower=np.nan), "NaN"),
        (lambda: Parameter("a", lower=[0, 0], upper=[1, 1, 1]), "shapes that differ"),
        (lambda: Parameter("a", upper=1, fixed=2), "fixed value outside"),
        (lambda: Parameter("a", fixed=True), "the value at which"),
        (lambda: Parameter("a", prior=dist.Poisson(1)), "Write a credo.Model"),
        (lambda: Parameter("a", prior=stats.norm()), "pass its logpdf"),
        (lambda: Problem(bowl, [Parameter("a"), Parameter("a")]), "2 parameters named 'a'"),
        (lambda: Problem(bowl, ["a"]), "list of credo.Parameter"),
        (lambda: Objective(bowl, grad="auto"), "grad must be"),
        (lambda: PROBLEM.log_prior({"x0": 1}), "needed for 'x1'"),
        (lambda: PROBLEM.log_prior({"y": 1}), "no parameter 'y'"),
        (lambda: credo.predict(PROBLEM), "A Problem has no outcomes"),
        (optimised(Objective(bowl, grad=lambda x: x[:2])), "has length 2, and it needs length 3"),
        (optimised(Objective(lambda x: (1.0, x[:1]), grad=True)), "has length 1"),
        (optimised(Objective(lambda x: (1.0, 0.0), grad=True)), "needs length 3"),
        (optimised(Objective(bowl, grad=True)), r"must return \(value, gradient\)"),
        (optimised(Objective(lambda x: x, grad="finite")), "must return one number"),
        (optimised(Objective(bowl_and_slope, grad=True, hess=lambda x: x)), "Hessian"),
        (optimised(lambda x: x), "must return one number"),
        (optimised(bowl_and_slope), "pass grad=True"),
        (optimised(lambda x: np.exp(x).sum()), "(?s)cannot be traced.*grad='finite'"),
        (optimised(bowl, starts=0), "starts must be a whole number"),
        (optimised(bowl, starts=[[1, 2]]), "a column for each"),
        (optimised(bowl, time_limit=-1), "time_limit"),
        (optimised(bowl, executor=2), "executor"),
        (lambda: credo.optimize(PROBLEM, starts={"x1": 9}), "outside the bounds of 'x1'"),
        (lambda: credo.sample(PROBLEM, start={"x1": 1}), "start needs a value"),
        (
            lambda: credo.optimize(Problem(bowl, Parameter("a", fixed=1))),
            "Every parameter is fixed",
        ),
        (
            lambda: credo.optimize(Problem(NOTHING, Parameter("a", prior=lambda x: -np.inf))),
            "no mass inside",
        ),
    ],
)
def test_refusals(action, message):
    with pytest.raises(InputError, match=message):
        action()
