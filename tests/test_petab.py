"""PEtab problems: against closed forms, the format's own test suite, and bad files."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import petab_suite
import pytest
from drawing import assert_mean, wrap
from petab_problems import KNOWN, path_of
from scipy import optimize, stats

import credo
from credo import InputError

EXAMPLE = Path(__file__).parents[1] / "examples/absorption"
MEASURED = pd.read_csv(EXAMPLE / "measurements.tsv", sep="\t")
needs_data = pytest.mark.skipif(not petab_suite.DATA.is_dir(), reason="set PETAB_DATA")


def levels(uptake, clearance, volume, table=MEASURED):
    dose, time = np.where(table.iloc[:, 1] == "low", 100, 300), table.time.to_numpy()
    return (
        dose
        / volume
        * uptake
        / (uptake - clearance)
        * (np.exp(-clearance * time) - np.exp(-uptake * time))
    )


def log_likelihood(uptake, clearance, volume, spread):
    noise = stats.lognorm(spread, 0, levels(uptake, clearance, volume))
    return noise.logpdf(MEASURED.measurement.to_numpy()).sum(-1)


def log_prior(uptake, clearance, volume):
    priors = [
        (stats.lognorm(1), uptake, 0.3, 30),
        (stats.lognorm(1, 0, np.exp(-2)), clearance, 0.001, 0.3),
        (stats.gamma(9, 0, 4), volume, 1, 200),
    ]
    return sum(d.logpdf(x) - np.log(d.cdf(b) - d.cdf(a)) for d, x, a, b in priors) - np.log(1.99)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "own")


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def test_the_example_has_its_closed_forms_mode_and_profile():
    problem = credo.from_petab(EXAMPLE / "problem.yaml")
    assert problem.simulate().simulation.to_numpy() == pytest.approx(levels(1, 0.2, 30), rel=1e-7)
    assert problem.check_gradient().relative_error.max() < 1e-3

    def cost(logs):
        return -log_likelihood(*np.exp(logs)) - log_prior(*np.exp(logs[:3]))

    fit, exact = credo.optimize(problem, seed=0), optimize.minimize(cost, np.log([1, 0.2, 30, 0.1]))
    assert fit.value == pytest.approx(exact.fun, abs=1e-6)
    assert list(fit.best.values()) == pytest.approx(np.exp(exact.x), rel=1e-4)
    assert problem.log_posterior(fit.final.to_numpy()) == pytest.approx(-fit.starts.value, abs=1e-6)
    end = np.log(credo.profile(problem, fit, names="spread").intervals.upper.spread)
    there = optimize.minimize(lambda logs: cost([*logs, end]), exact.x[:3]).fun
    assert there - exact.fun == pytest.approx(1.92073, abs=1e-3)
    curves = problem.simulate(fit, points=5)
    assert curves.simulation.to_numpy() == pytest.approx(
        levels(*np.exp(exact.x[:3]), curves), rel=1e-3
    )
    assert len(credo.plots.measurements(problem, fit, names="low").axes) == 1


def test_sampling_agrees_with_quadrature(folder):
    edit(folder / "parameters.tsv", "0.1\ttrue", "0.3\tfalse")
    problem = credo.from_petab(folder / "problem.yaml")
    trace = credo.sample(problem, chains=2, draws=300, check=False, seed=0)
    axes = np.linspace(0.4, 4, 70), np.linspace(0.09, 0.2, 50), np.linspace(18, 58, 50)
    grid = np.meshgrid(*axes)
    weights = np.exp(log_likelihood(*(g[..., None] for g in grid), 0.3) + log_prior(*grid))
    for name, values in zip(("uptake", "clearance", "volume"), grid, strict=True):
        assert_mean(trace.posterior[name], np.average(values, weights=weights))
    bands = problem.predict(trace)
    assert np.log(bands.predictive_upper / bands.simulation).between(0.55, 0.85).all()
    assert (bands.lower > bands.predictive_lower).all()
    assert len(credo.plots.measurements(problem, trace).axes[0].collections) == 2


def test_placeholders_may_change_from_row_to_row(folder):
    (folder / "observables.tsv").write_text(
        "observableId\tobservableFormula\tnoiseFormula\tnoiseDistribution\tobservablePlaceholders"
        "\tnoisePlaceholders\nlevel\tblood / size\t2 * share * level\tlaplace\tsize\tshare\n"
    )
    sizes, shares = ["volume", "25"] * 8, ["spread", "spread", "0.2", "0.3"] * 4
    table = MEASURED.assign(observableParameters=sizes, noiseParameters=shares)
    table.to_csv(folder / "measurements.tsv", sep="\t", index=False)
    problem, means = credo.from_petab(folder / "problem.yaml"), levels(1, 0.2, np.tile([30, 25], 8))
    exact = stats.laplace(means, 2 * np.tile([0.1, 0.1, 0.2, 0.3], 4) * means).logpdf(
        table.measurement
    )
    assert problem.log_likelihood(problem.nominal) == pytest.approx(exact.sum(), abs=1e-5)
    assert problem.check_gradient().relative_error.max() < 1e-3


@needs_data
@pytest.mark.parametrize(
    "case",
    [
        "v1/0017",
        "v2/0024",
        "v2/0025",
        *(pytest.param(c, marks=pytest.mark.long) for c in ("v1/0007", "v2/0018")),
    ],
)
def test_the_formats_own_suite(case):
    assert petab_suite.faults(case) == {}


@needs_data
@pytest.mark.long
def test_a_published_problem_reaches_its_best_known_value():
    problem, (nominal, best) = credo.from_petab(path_of("Boehm")), KNOWN["Boehm"]
    assert problem.log_likelihood(problem.nominal) == pytest.approx(nominal, abs=1e-5)
    assert credo.optimize(problem, starts=60, seed=0).value == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\t\t\t\r\n\r\n",
        lambda text: (
            "Study 7\n\n" + text.partition("\n")[0].upper() + "\n" + text.partition("\n")[2]
        ),
        lambda text: text.replace("\t", ",").replace("true", "TRUE"),
        lambda text: text.replace(".", ","),
    ],
)
def test_tables_as_a_spreadsheet_saves_them(folder, saved):
    for path in folder.glob("*.tsv"):
        path.write_bytes(saved(path.read_text()).encode())
    problem = credo.from_petab(folder / "problem.yaml")
    exact = log_likelihood(1, 0.2, 30, 0.1) + log_prior(1, 0.2, 30)
    assert problem.log_posterior(problem.nominal) == pytest.approx(exact, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("measurements", "level\tlow\t1\t", "levl\tlow\t1\t", "row 4: .*Did you mean 'level'"),
        ("measurements", "low\t1\t", "low\tone\t", "row 4: time must be a number"),
        ("measurements", "low\t1\t", "low\t-1\t", "row 4: the time -1 is before"),
        ("measurements", "2.162", "0", "row 4: the measurement must be above zero"),
        ("measurements", "2.162", "2,162", "row 4: .*decimal or thousands"),
        ("parameters", "0.3\t30", "30\t0.3", "row 2: .*lower bound above"),
        ("parameters", "gamma", "gama", "row 4: priorDistribution must be one of"),
        ("parameters", "9;4", "9", "row 4: a gamma prior takes 'shape;scale'"),
        ("parameters", "clearance", "uptake", "row 3: .*has a row already"),
        ("parameters", "clearance", "clearence", "row 3: .*clearence"),
        ("observables", "blood /", "blod /", "row 2: .*blod"),
        (
            "observables",
            "blood / volume",
            "__import__('os').mkdir('ran')",
            "row 2: .*no PEtab formula",
        ),
        ("conditions", "gut\t300", "guts\t300", "row 3: .*guts"),
        ("experiments", "high_dose", "top_dose", "row 3: conditionId 'top_dose' is not defined"),
    ],
)
def test_an_invalid_problem_names_file_row_and_cause(folder, monkeypatch, name, old, new, message):
    monkeypatch.chdir(folder)
    edit(folder / f"{name}.tsv", old, new)
    with pytest.raises(InputError, match=rf"{name}\.tsv, {message}"):
        credo.from_petab("problem.yaml")
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("problem.yaml", "measurements.tsv", "gone.tsv", "gone.tsv cannot be read"),
        ("problem.yaml", "2.0.0", "3", "1 and 2 can be read"),
        ("problem.yaml", "model_files", "models", "it has no model_files"),
        ("model.xml", "<ci>gut</ci>", "<ci>gat</ci>", "model.xml: .*gat"),
    ],
)
def test_a_faulty_index_or_model(folder, name, old, new, message):
    edit(folder / name, old, new)
    with pytest.raises(InputError, match=message):
        credo.from_petab(folder / "problem.yaml")


def test_a_failed_integration_is_a_quiet_rejection(folder, capfd):
    edit(
        folder / "parameters.tsv",
        "0.001\t0.3\t0.2\ttrue\tlog-normal\t-2;1",
        "-100\t50\t0.2\ttrue\t\t",
    )
    problem = credo.from_petab(folder / "problem.yaml")
    fit = credo.optimize(problem, starts={"clearance": [-90, 0.1], "uptake": [1, 1]}, seed=0)
    assert fit.starts.status.tolist() == ["converged", "failed"]
    assert "SimulationError: the integration of" in fit.starts.reason[1]
    assert capfd.readouterr() == ("", "")


def test_builds_side_by_side_and_after_a_killed_one(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("CREDO_CACHE", str(tmp_path))
    command = [
        sys.executable,
        "-c",
        f"import credo; credo.from_petab({str(folder / 'problem.yaml')!r})",
    ]
    (tmp_path / "petab/building_killed/source").mkdir(parents=True)
    builds = [
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) for _ in "ab"
    ]
    assert [(build.communicate()[0], build.returncode) for build in builds] == [(b"", 0)] * 2
    assert len(list(tmp_path.glob("petab/*"))) == 2
    monkeypatch.setenv("CXX", "no-such-compiler")
    edit(folder / "measurements.tsv", "low\t24\t", "low\t30\t")
    assert credo.from_petab(folder / "problem.yaml").simulate().time.max() == 30
    edit(folder / "conditions.tsv", "300", "400")
    with pytest.raises(InputError, match=r"needs a C\+\+20 compiler.*Run: "):
        credo.from_petab(folder / "problem.yaml")


def test_a_missing_extra_is_named_and_not_needed_for_a_table(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r'pip install "\.\[petab\]"'):
        credo.from_petab(EXAMPLE / "problem.yaml")
    problem = credo.from_petab(EXAMPLE / "parameters.tsv", np.sum)
    assert problem.log_prior(problem.nominal) == pytest.approx(log_prior(1, 0.2, 30))


def old_table(path, **cells):
    row = {"parameterId": "k", "parameterScale": "log10", "lowerBound": 1e-6, "upperBound": 1e6}
    pd.DataFrame([row | {"estimate": 1} | cells]).to_csv(path / "old.tsv", sep="\t", index=False)
    return credo.from_petab(path / "old.tsv", credo.Objective(lambda x: (0.0, 0 * x), grad=True))


@pytest.mark.parametrize(
    ("kind", "numbers", "log_density"),
    [
        ("normal", "1;2", stats.norm(1, 2).logpdf(3)),
        ("laplace", "1;2", stats.laplace(1, 2).logpdf(3)),
        ("logNormal", "1;2", stats.lognorm(2, 0, np.e).logpdf(3)),
        ("logLaplace", "1;2", stats.laplace(1, 2).logpdf(np.log(3)) - np.log(3)),
        ("parameterScaleNormal", "1;2", stats.norm(1, 2).logpdf(np.log10(3))),
        ("parameterScaleLaplace", "1;2", stats.laplace(1, 2).logpdf(np.log10(3))),
        ("uniform", "0;1", -np.inf),
        ("parameterScaleUniform", "0;1", 0),
    ],
)
def test_version_1_priors_are_in_their_own_coordinates(tmp_path, kind, numbers, log_density):
    problem = old_table(tmp_path, objectivePriorType=kind, objectivePriorParameters=numbers)
    assert problem.log_prior({"k": 3}) == pytest.approx(log_density)
    assert problem.parameters[0].prior_scale == ("log10" if "Scale" in kind else "lin")


def test_an_initialisation_prior_draws_the_starts_and_adds_no_term(tmp_path):
    cells = {
        "initializationPriorType": "parameterScaleNormal",
        "initializationPriorParameters": "2;0.5",
    }
    fit = credo.optimize(old_table(tmp_path, **cells), starts=200, seed=0)
    assert stats.kstest(np.log10(fit.initial.k), stats.norm(2, 0.5).cdf).statistic < 0.006
    assert fit.log_prior == 0


def test_learned_priors_go_into_a_table_and_come_back(folder):
    def model():
        numpyro.sample("uptake", dist.TruncatedNormal(2.0, 3.0, low=1.0))
        numpyro.sample("volume", dist.Gamma(7.0, 0.25))
        numpyro.sample("spread", dist.Exponential(4.0))
        numpyro.sample("share", dist.Beta(2, 3))

    prior, table = credo.Prior(wrap(model)), folder / "parameters.tsv"
    with pytest.raises(InputError, match="no Beta prior"):
        credo.to_petab(prior, folder / "new.tsv")
    with pytest.raises(InputError, match="exists"):
        credo.to_petab(prior, table)
    credo.to_petab(prior, folder / "new.tsv", names=["uptake", "volume", "spread"])
    point = {"uptake": 1.5, "volume": 20, "spread": 0.3}
    found = credo.from_petab(folder / "new.tsv", np.sum).log_prior(point)
    assert found == pytest.approx(prior.marginal_log_prob(point))
    credo.to_petab(prior, table, table=table)
    uptake, clearance, *_ = credo.from_petab(folder / "problem.yaml").parameters
    assert (uptake.lower, uptake.upper, uptake.prior.scale, clearance.prior.loc) == (1, 30, 3, -2)
