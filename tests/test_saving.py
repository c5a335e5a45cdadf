import dataclasses
import pickle

import arviz as az
import h5netcdf
import kept
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from numpyro import sample
from scipy import stats

import credo
from credo import InputError, hyper


def again(result, folder):
    credo.save(result, folder / "result.nc")
    return credo.load(folder / "result.nc")


def assert_same(one, other):
    if isinstance(one, credo.Prior):
        assert repr(one) == repr(other)
        assert_same(one.mixture, other.mixture)
        assert_same(one.marginals, other.marginals)
    elif isinstance(one, xr.DataTree):
        assert type(one) is type(other)
        xr.testing.assert_identical(one, other)
        assert_same(one.attrs, other.attrs)
    elif isinstance(one, pd.DataFrame):
        pd.testing.assert_frame_equal(one, other, check_exact=True)
    elif dataclasses.is_dataclass(one):
        assert type(one) is type(other)
        for field in dataclasses.fields(one):
            assert_same(getattr(one, field.name), getattr(other, field.name))
    elif isinstance(one, dict):
        assert list(one) == list(other)
        assert_same(list(one.values()), list(other.values()))
    elif isinstance(one, list | tuple):
        assert (type(one), len(one)) == (type(other), len(other))
        for pair in zip(one, other, strict=True):
            assert_same(*pair)
    elif isinstance(one, np.ndarray):
        np.testing.assert_array_equal(one, other, strict=True)
    elif not callable(one):
        assert one == other or (np.isnan(one) and np.isnan(other))


@pytest.mark.parametrize("name", kept.NAMES)
def test_every_result_comes_back_whole_and_saves_again(name, tmp_path):
    loaded = again(result := kept.made(name), tmp_path)
    assert_same(result, loaded)
    assert repr(loaded) == repr(result) or name == "predictions"
    assert_same(result, again(loaded, tmp_path))


@pytest.mark.parametrize("name", ["elicitation", "flow", "panel", "prior"])
def test_loaded_priors_have_the_same_density(name, tmp_path):
    loaded = again(result := kept.made(name), tmp_path)
    point, model = {"mu": 4.0, "sigma": 1.5}, kept.Location(np.array([3.0, 4.0]))
    assert model.with_priors(loaded).log_prob(point) == model.with_priors(result).log_prob(point)
    own, original = (getattr(each, "prior", each) for each in (loaded, result))
    assert own.log_prob(point) == pytest.approx(original.log_prob(point), rel=1e-12)
    assert stats.ks_2samp(own.sample(seed=1)["mu"], original.sample(seed=2)["mu"]).pvalue > 1e-3
    problem = credo.Problem(lambda x: x @ x, [credo.Parameter("mu"), credo.Parameter("sigma")])
    assert problem.with_priors(loaded).log_prior(point) == pytest.approx(original.log_prob(point))


def test_a_loaded_prior_covers_hierarchies_and_limits_and_says_what_needs_the_model(tmp_path):
    def model(exact):
        centre = sample("centre", dist.TruncatedNormal(hyper("m"), 2.0, low=0.0))
        spread = sample("spread", dist.Gamma(3.0, 2.0))
        sample("shares", dist.Dirichlet(np.array([1.0, 2, 3])))
        sample("effects", dist.Normal(centre if exact else centre**2, spread).expand([3]))

    point = {"centre": 1.0, "spread": 0.7, "shares": np.r_[0.2, 0.3, 0.5], "effects": np.ones(3)}
    plain, bent = (credo.Model.from_function(model, e).with_priors({"m": 1}) for e in (True, False))
    expected = plain.log_prob(point)
    assert again(credo.Prior(plain), tmp_path).log_prob(point) == pytest.approx(expected)
    loaded = again(credo.Prior(bent), tmp_path)
    assert loaded["spread"].mean == 1.5
    assert len(credo.plots.marginals(loaded).axes) == 8
    with pytest.raises(InputError, match=r"effects needs the model's code.*with_priors"):
        loaded.sample()


def test_every_family_of_a_loaded_ranking_has_its_density(tmp_path):
    said = credo.Quantiles("x", [10, 50, 90], [3, 5, 8])
    ranking = credo.elicit_quantity(said, lower=1, upper=12, seed=0)
    loaded = again(ranking, tmp_path)
    for family in ranking.table.index:
        for x in (4.0, 9.0):
            expected = ranking[family].log_prob({"x": x})
            assert loaded[family].log_prob({"x": x}) == pytest.approx(expected), family


def test_arviz_opens_a_trace_and_the_file_says_how_it_was_made(tmp_path):
    credo.save(trace := kept.made("trace"), tmp_path / "trace.nc")
    with az.from_netcdf(tmp_path / "trace.nc") as opened:
        assert list(opened.children) == list(trace.children)
        pd.testing.assert_frame_equal(az.summary(opened), az.summary(trace))
        assert (opened.attrs["credo_format"], opened.attrs["credo_seed"]) == (1, "0")
        assert "draws=100" in opened.attrs["credo_settings"]
        assert f"numpy {np.__version__}" in opened.attrs["credo_versions"]


def test_large_variables_are_written_in_slabs(tmp_path, monkeypatch):
    monkeypatch.setattr("credo.storage.netcdf._NUMBERS_A_SLAB", 7)
    assert_same(kept.made("trace"), again(kept.made("trace"), tmp_path))


WORDS = st.text(st.characters(exclude_categories=["Cs", "Cc"]), max_size=8)
ARRAYS = npst.arrays(
    st.sampled_from([float, np.float32, int, np.uint8, bool]),
    npst.array_shapes(min_dims=0, min_side=0),
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | ARRAYS,
    lambda inner: (
        st.lists(inner) | st.tuples(inner) | st.dictionaries(WORDS | st.integers(), inner)
    ),
    max_leaves=8,
)


@given(VALUES, ARRAYS, st.lists(WORDS, min_size=1, max_size=4))
def test_any_values_come_back(tmp_path_factory, value, array, labels):
    folder = tmp_path_factory.mktemp("any")
    fit = dataclasses.replace(kept.made("optimum"), best={"x": value}, notes=labels)
    assert_same(fit, again(fit, folder))
    group = xr.DataArray(array, name="x").to_dataset().assign_coords(label=labels)
    tree = xr.DataTree.from_dict({"posterior": group.assign_attrs(labels=labels, none=[])})
    assert_same(tree, again(tree, folder))


@pytest.mark.parametrize("name", kept.NAMES)
def test_files_of_format_1_open(name):
    old = credo.load(kept.FOLDER / f"1/{name}.nc")
    normal = stats.norm(5, 2).logpdf(4) + stats.halfnorm(scale=2).logpdf(1)
    point = {"mu": 4.0, "sigma": 1.0}
    found, expected = {
        "elicitation": lambda: (list(old.hyperparameters.values()), [5, 2, 2]),
        "flow": lambda: (np.corrcoef([*old.prior.sample(50_000, seed=0).values()])[0, 1], 0.4),
        "panel": lambda: (old.prior.marginals["mean"]["mu"], 6.5),
        "prior": lambda: (old.log_prob(point), normal),
        "ranking": lambda: (old["normal"]["mu"].scale, 2),
        "suggestions": lambda: (len(old.questions), len(old.table)),
        "optimum": lambda: (-old.value, kept.observed().log_prob(old.best)),
        "profiles": lambda: (old.intervals.estimate["mu"], kept.made("optimum").best["mu"]),
        "trace": lambda: (old.posterior.twice.values, 2 * old.posterior.mu.values),
        "predictions": lambda: (old.posterior_predictive.y.shape, (4, 100, 6)),
        "prior_check": lambda: (old.table.prior_median["prior", "mu"], 5),
    }[name]()
    np.testing.assert_allclose(found, expected, rtol=0.03)
    assert repr(old)


def test_files_that_are_not_whole_results_are_refused(tmp_path):
    whole, path = (kept.FOLDER / "1/trace.nc").read_bytes(), tmp_path / "file.nc"
    for content, cause in [
        *((whole[: int(share * len(whole))], "cut short") for share in (0.01, 0.5, 0.999)),
        (b"", "not a result"),
        (pickle.dumps({"a": 1}), "not a result"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            credo.load(path)
    xr.Dataset({"x": 1}).to_netcdf(path)
    with pytest.raises(InputError, match="not a result that Credo saved"):
        credo.load(path)
    path.write_bytes(whole)
    with h5netcdf.File(path, "a") as file:
        file.attrs["credo_format"] = 2
    with pytest.raises(InputError, match="format 2, from a newer Credo"):
        credo.load(path)
    with pytest.raises(InputError, match="cannot be read"):
        credo.load(tmp_path / "missing.nc")


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (path := tmp_path / "result.nc").write_text("earlier work")
    with pytest.raises(InputError, match="cannot be written"):
        credo.save(xr.DataTree(xr.Dataset({"x": ("at", np.array([{}, 1]))})), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier work"]


def test_a_report_covers_every_result_and_keeps_text_as_text(tmp_path):
    attack = "<script>alert(1)</script>"
    results = {name: credo.load(kept.FOLDER / f"1/{name}.nc") for name in kept.NAMES}
    said = dataclasses.replace(results["elicitation"].judgements[0], note=attack, expert=attack)
    results[attack] = dataclasses.replace(results.pop("elicitation"), judgements=[said])
    credo.report(results, path := tmp_path / "page.html", model=kept.observed(), title=attack)
    page = path.read_text()
    assert "<script" not in page
    assert page.count("&lt;script&gt;") >= 5
    assert page.count("<img") == page.count('src="data:image/png') >= 18
    assert "http" not in page.replace("http-equiv", "").split("data:image")[0]
    for words in ("class Location", "What B said", "leave open", "seed: 0", "R-hat", "SHA-256"):
        assert words in page
    assert "left out" not in page
    with pytest.raises(InputError, match="not this int"):
        credo.report(3, path)
    assert path.read_text() == page
