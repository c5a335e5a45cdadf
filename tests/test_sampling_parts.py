"""The sampler's numerical parts, each against an independent implementation."""

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from arviz_stats.base import array_stats
from drawing import assert_mean, assert_moments, wrap
from hypothesis import given
from hypothesis import strategies as st
from numpyro import sample
from scipy import linalg, signal, special, stats

from credo.density.centring import Centring
from credo.density.of_model import ModelDensity
from credo.density.terms import lean_term
from credo.results.mixing import mixing
from credo.runtime import inline_math
from credo.runtime.devices import computing
from credo.runtime.rewriting import for_loop
from credo.sampling import kernels
from credo.sampling.chains import Chain, Kernel
from credo.sampling.metric import Metric, estimate, widened

SEEDS = st.integers(0, 2**32 - 1)


def run_kernel(distribution, step_size, draws, metric=None, **settings):
    kernel = Kernel(ModelDensity.of(wrap(lambda: sample("x", distribution))), kernels.nuts)
    size, random = kernel.density.size, np.random.default_rng(0)
    metric = metric or Metric.diagonal(np.ones(size))
    chain = Chain(
        random.normal(size=size), random, Centring.plain(size), metric, step_size, 10, **settings
    )
    return kernel.advance([chain], draws, with_forces=False)[1][0]


def test_nuts_behaves_as_blackjaxs():
    scales = np.array([0.5, 1.0, 4.0])
    ours = run_kernel(dist.Logistic(0, scales), 0.4, 20_000)
    nuts = blackjax.nuts(
        lambda x: jax.scipy.stats.logistic.logpdf(x / jnp.array(scales.tolist())).sum(),
        0.4,
        jnp.ones(3),
    )

    def step(state, key):
        state, info = nuts.step(key, state)
        return state, (state.position, info.num_integration_steps, info.acceptance_rate)

    keys = jax.random.split(jax.random.key(0), 20_000)
    positions, steps, acceptance = jax.lax.scan(step, nuts.init(jnp.zeros(3)), keys)[1]
    assert_moments(ours.positions[None], 0, scales * np.pi / np.sqrt(3))
    assert ours.stats.acceptance_rate.mean() == pytest.approx(float(acceptance.mean()), abs=0.002)
    # Checks across the joins of subtrees, which BlackJAX lacks, end a few trees sooner.
    assert 0.75 * steps.mean() < ours.stats.n_steps.mean() < 1.02 * steps.mean()
    jumps = [np.square(np.diff(x[:, 0])).mean() for x in (ours.positions, np.asarray(positions))]
    assert jumps[0] == pytest.approx(jumps[1], rel=0.1)


@pytest.mark.parametrize(("step_size", "least_depth"), [(0.3, 0), (1.1, 0), (0.7, 3)])
def test_nuts_leaves_a_skewed_target_invariant(step_size, least_depth):
    directions = np.array([[0.6, 0.8]])
    metric = Metric(np.array([0.7, 0.5]), directions, np.array([1.5]))
    target = dist.Gamma(np.array([2.0, 3.0]))
    draws = run_kernel(target, step_size, 200_000, metric, least_depth=least_depth).positions[None]
    assert_moments(draws, special.digamma([2, 3]), np.sqrt(special.polygamma(1, [2, 3])))
    assert_mean(np.exp(draws) < stats.gamma.ppf(0.9, [2, 3]), 0.9)


@pytest.mark.parametrize("steps_a_turn", [15, 15.5, 16, 31, 31.5, 32, 63, 64])
def test_no_step_size_resonates_on_a_whitened_normal(steps_a_turn):
    run = run_kernel(dist.Normal().expand([200]), 2 * np.sin(np.pi / steps_a_turn), 500)
    assert run.stats.n_steps.max() < 2 * steps_a_turn + 1
    assert array_stats.ess(run.positions[None], chain_axis=0, draw_axis=1).min() > 100


@given(SEEDS, st.integers(2, 12))
def test_the_metric_whitens_any_normal_from_any_points(seed, size):
    random = np.random.default_rng(seed)
    root = random.normal(size=(size, size)) * 10 ** random.uniform(-3, 3, (size, 1))
    positions = random.standard_t(3, (2, 3 * size, size))
    metric = estimate(positions @ root.T, -positions @ np.linalg.inv(root), np.ones(size), 1e12)
    whitened = metric.spread(root.T / metric.scale, -1)
    assert np.linalg.cond(whitened) < 1.6


@pytest.mark.parametrize(("size", "is_widened"), [(4000, True), (100, False)])
def test_correlated_pairs_get_longer_moves_only_among_many_others(size, is_widened):
    pair = np.array([[1, 0.9], [0.9, 1]])
    positions = np.random.default_rng(0).normal(size=(4, 200, size))
    pairs = positions[..., :20].reshape(4, 200, 10, 2) @ np.linalg.cholesky(pair).T
    positions[..., :20] = pairs.reshape(4, 200, 20)
    gradients = -positions
    gradients[..., :20] = -(pairs @ np.linalg.inv(pair)).reshape(4, 200, 20)
    fisher = np.where(np.arange(size) < 20, (1 - 0.9**2) ** 0.25, 1)
    scale = widened(Metric.diagonal(fisher), positions, gradients).scale
    # Among 4,000 there is room for each to reach its own standard deviation, from 0.66 of it.
    assert scale == pytest.approx(np.ones(size) if is_widened else fisher, rel=0.05)


def test_a_gradient_by_crossed_groups_equals_numpys():
    random = np.random.default_rng(0)
    (a, b), y = random.integers(15, size=(2, 10_000)), random.normal(size=10_000)
    x = random.normal(size=30)
    slopes = jax.grad(lambda x: ((x[a] * x[15 + b] - y) ** 2).sum() / 2)
    with computing():
        traced = jax.jit(lambda x: for_loop(slopes, x)(x)).trace(x)
        found = np.asarray(traced.lower().compile()(x))
    assert "optimization_barrier" in str(traced.jaxpr)
    residuals = x[a] * x[15 + b] - y
    wanted = np.bincount(a, residuals * x[15 + b]), np.bincount(b, residuals * x[a])
    assert found == pytest.approx(np.hstack(wanted))


@given(SEEDS, st.integers(2, 4), st.integers(20, 301), st.floats(-0.7, 0.98), st.integers(0, 3))
def test_diagnostics_equal_arvizs(seed, chains, draws, correlation, digits):
    noise = np.random.default_rng(seed).normal(size=(chains, draws, 2))
    x = signal.lfilter([1], [1, -correlation], noise, axis=1).round(digits)
    table, axes = mixing({"x": x}), {"chain_axis": 0, "draw_axis": 1}
    np.testing.assert_allclose(table.r_hat, array_stats.rhat(x, **axes))
    np.testing.assert_allclose(table.ess_bulk, array_stats.ess(x, **axes))
    tail = array_stats.ess(x, method="tail", prob=(0.05, 0.95), **axes)
    np.testing.assert_allclose(table.ess_tail, tail)


def test_inline_gamma_functions_equal_scipys():
    x = np.r_[
        np.logspace(-300, 300, 601), np.linspace(0.01, 30, 999), -np.linspace(0.013, 30.3, 97)
    ]
    with jax.enable_x64(True):
        np.testing.assert_allclose(inline_math.log_gamma(x), special.gammaln(x), 1e-13, 2e-14)
        np.testing.assert_allclose(inline_math.digamma(x), special.digamma(x), 1e-12, 2e-14)
        poles = np.array([0.0, -2.0, np.inf, np.nan])
        np.testing.assert_array_equal(inline_math.log_gamma(poles), special.gammaln(poles))


@pytest.mark.parametrize("flags", range(16))
def test_inline_factoring_equals_the_librarys(flags):
    random = np.random.default_rng(flags)
    a, b = random.normal(size=(2, 4, 4)) + 3 * np.eye(4), random.normal(size=(2, 4, 3))
    names = "left_side", "lower", "transpose_a", "unit_diagonal"
    settings = {name: bool(flags >> at & 1) for at, name in enumerate(names)}
    with jax.enable_x64(True):
        both = jnp.array(a), jnp.array(b if settings["left_side"] else b.mT)
        expected = jax.lax.linalg.triangular_solve(*both, **settings)
        np.testing.assert_allclose(inline_math.triangular_solve(*both, **settings), expected)
        factor = inline_math.cholesky(jnp.array(a @ a.mT))
        assert np.isnan(inline_math.cholesky(-jnp.eye(2))).any()
    np.testing.assert_allclose(factor[1], linalg.cholesky(a[1] @ a[1].T, lower=True), atol=1e-14)


def test_inline_power_equals_numpys():
    special_values = [0.0, 0.3, 0.5, 1, 2, 3, 7.7, 1e5, np.inf, np.nan]
    x, y = np.meshgrid(*[np.outer([1, -1], special_values).ravel()] * 2)
    with jax.enable_x64(True), np.errstate(all="ignore"):
        np.testing.assert_allclose(inline_math.power(x, y), x**y, 1e-13)


@given(st.floats(-2, 3), st.floats(-2, 3), st.floats(-2, 12))
def test_lean_densities_equal_scipys(log_a, log_b, log_size):
    a, b, size, counts = 10**log_a, 10**log_b, 10**log_size, np.array([0, 1, 7, 20])
    shares = np.array([1e-9, 0.3, 0.999])
    rising = np.array([np.log1p(np.arange(count) / size).sum() for count in counts])
    negative = (
        rising
        + counts * np.log(a)
        - special.gammaln(counts + 1)
        - (size + counts) * np.log1p(a / size)
    )
    with jax.enable_x64(True):
        mixed = dist.MixtureSameFamily(
            dist.Categorical(np.array([0.2, 0.8])), dist.Normal(np.array([a, 0]), b)
        )
        for family, value, expected in [
            (dist.Beta(a, b), shares, stats.beta.logpdf(shares, a, b)),
            (dist.BetaBinomial(a, b, 20), counts, stats.betabinom.logpmf(counts, 20, a, b)),
            (dist.Binomial(20, a / (a + b)), counts, stats.binom.logpmf(counts, 20, a / (a + b))),
            (dist.NegativeBinomial2(a, size), counts, negative),
            (dist.NegativeBinomial2(a, size).expand([4]).to_event(), counts, negative.sum()),
            (dist.NegativeBinomial2(a, size).mask(counts > 0), counts, negative * (counts > 0)),
            (dist.NegativeBinomialProbs(a, 0.3), counts, stats.nbinom.logpmf(counts, a, 0.7)),
            (
                dist.ZeroInflatedNegativeBinomial2(a, size, gate=0.25),
                counts,
                np.logaddexp(np.log(0.75) + negative, np.where(counts, -np.inf, np.log(0.25))),
            ),
            (
                mixed,
                shares,
                special.logsumexp(stats.norm.logpdf(shares[:, None], [a, 0], b), 1, [0.2, 0.8]),
            ),
        ]:
            term = lean_term({"fn": family, "value": value.copy(), "scale": None})
            np.testing.assert_allclose(term, expected, 1e-9, 1e-9)


RANDOM = np.random.default_rng(1)
DESIGN, GROUP, OUTCOME = (
    RANDOM.normal(size=(400, 3)),
    RANDOM.integers(3, size=400),
    RANDOM.normal(size=400),
)


@pytest.mark.parametrize(
    ("mean", "is_linear"),
    [
        (lambda b: DESIGN @ b, True),
        (lambda b: 1e6 - b[0] + jnp.exp(b[1]) * jnp.log(DESIGN[:, 0] ** 2) / 3, True),
        (lambda b: (DESIGN[:, [0, 0, 1]] * b).sum(1) + (b * b[0])[GROUP], True),
        (lambda b: b[0], True),
        (lambda b: jnp.tanh(DESIGN @ b), False),
        (lambda b: (DESIGN @ b) * (DESIGN @ b), False),
        (lambda b: DESIGN[:, 0] / (1 + DESIGN[:, 1] ** 2 * b[0] ** 2), False),
        (lambda b: (DESIGN @ b).astype(int) + b[0], False),
    ],
)
def test_linear_means_are_reduced_and_the_density_is_unchanged(mean, is_linear):
    def model():
        b, sd = sample("b", dist.Normal().expand([3])), sample("sd", dist.LogNormal())
        sample("y", dist.Normal(mean(b), sd), obs=OUTCOME)

    density, position = ModelDensity.of(wrap(model)), np.array([0.3, -1.2, 0.7, 0.4])
    assert (max(map(np.size, density.total.constants)) < 400) == is_linear
    point = {"b": position[:3], "sd": np.exp(position[3])}
    found = density.total(position, Centring.plain(4), np.zeros(2, np.uint32))
    assert float(found) == pytest.approx(wrap(model).log_prob(point) + position[3], rel=1e-12)
