import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import optax
import pytest
from cases import NORMAL, Q5, TOY, positive, single
from scipy import spatial, stats

import credo
from credo import GradientDescent, Quantiles, Starts

SAID = [Quantiles("x", Q5, stats.norm(3, 2).ppf(Q5))]
pytestmark = pytest.mark.filterwarnings("ignore:.*too few to show:credo.ConvergenceWarning")


def fit(judgements=SAID, **settings):
    method = GradientDescent(**{"steps": 200, "batch": 8} | settings)
    return credo.elicit(NORMAL, judgements, method=method, seed=0)


def test_losses_match_their_definitions():
    one, other = np.array([0.0, 1.0, 3.0]), np.array([0.5, 2.0, 2.5])
    assert credo.L2()(one, other) == pytest.approx(spatial.distance.euclidean(one, other))
    assert credo.EnergyMMD()(one, other) == pytest.approx(
        stats.energy_distance(one, other) ** 2, 1e-5
    )
    assert credo.GaussianMMD(2)(one[:1], other[1:2]) == pytest.approx(2 - 2 * np.exp(-0.5))


@pytest.mark.parametrize(
    "settings",
    [
        {"loss": credo.L2()},
        {"loss": credo.GaussianMMD()},
        {"loss": {"x": lambda said, implied: jnp.abs(said - implied).mean()}},
        {"optimizer": optax.sgd(optax.cosine_decay_schedule(2.0, 200), momentum=0.5), "clip": None},
        {"starts": Starts.latin_hypercube(8, centre={"m": 0}, radius=1)},
        {"starts": Starts.random(5, quantile=1), "samples": 500},
    ],
)
def test_settings_reach_the_same_answer(settings):
    assert fit(**settings).hyperparameters == pytest.approx({"m": 3, "s": 2}, rel=0.03)


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_rescaled_answers_give_rescaled_priors(scale):
    learned = fit([Quantiles("x", Q5, stats.norm(250 * scale, 2 * scale).ppf(Q5))])
    assert learned.hyperparameters == pytest.approx(
        {"m": 250 * scale, "s": 2 * scale}, abs=0.06 * scale
    )


@pytest.mark.filterwarnings("ignore:The model is far")
@pytest.mark.parametrize(("quantile", "rank"), [(0, 0), (0.5, 4), (1, 8)])
def test_the_start_is_chosen_by_the_quantile_of_its_loss(quantile, rank):
    results = fit(starts=Starts.sobol(9, centre=1, radius=0.5, quantile=quantile), steps=1).results
    starts = results["starts"].isel(replicate=0)
    chosen = np.argsort(starts.loss.values)[rank]
    assert starts.chosen.values.nonzero()[0].tolist() == [chosen]
    np.testing.assert_allclose(results["history"].value[0, 0], starts.value[chosen])
    assert (np.abs([starts.value[:, 0] - 1, np.log(starts.value[:, 1]) - 1]) <= 0.5).all()


def test_given_starts_clipping_and_averaging():
    learned = fit(
        starts=Starts.given({"m": 3, "s": 0.01}),
        optimizer=optax.sgd(1.0),
        clip=1e-3,
        steps=4,
        average=2,
        judgements=[credo.Moments("x", 3, 0.0105)],
    )
    log_scales = np.log(learned.results["history"].value[0, :, 1].values / 0.01)
    assert log_scales[0] == pytest.approx(0, abs=1e-12)
    assert (np.diff(log_scales) > 0).all()
    assert (np.diff(log_scales) <= 1e-3 + 1e-12).all()
    assert log_scales[-1] < np.log(learned.hyperparameters["s"] / 0.01) <= log_scales[-1] + 5e-4


def test_weights_scale_each_part_of_the_loss():
    twice = [SAID[0], Quantiles("x", Q5, SAID[0].values, weight=0.25)]
    parts = fit(twice, steps=3).results["history"].loss_part.values
    np.testing.assert_allclose(parts[..., 1], 0.25 * parts[..., 0])


def test_a_run_that_is_cut_short_says_so():
    with pytest.warns(credo.ConvergenceWarning) as caught:
        fit(starts=Starts.given({"m": -12, "s": 2}), steps=30, optimizer=optax.adam(0.5))
    assert any("still falling" in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: GradientDescent(steps=0), "steps"),
        (lambda: GradientDescent(optimizer=optax.adam), "optimizer"),
        (lambda: GradientDescent(loss=credo.L2), "A loss"),
        (lambda: GradientDescent(loss={"z": credo.L2()}), "'z'"),
        (lambda: GradientDescent(starts=Starts.sobol(quantile=50)), "quantile"),
        (lambda: GradientDescent(starts=Starts.given({"mu": 1})), "'mu'"),
        (lambda: GradientDescent(starts=Starts.given({"sigma0": -1})), "inside the bounds"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(credo.InputError, match=message):
        credo.dry_run(TOY, [credo.Moments("y[0]")], method=make())


def test_a_discrete_site_is_refused_rather_than_given_no_gradient():
    with pytest.raises(credo.InputError, match="through site 'x'"):
        credo.elicit(single(lambda: dist.Poisson(positive("rate"))), SAID, method=GradientDescent())
