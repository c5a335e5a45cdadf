import inspect
import re
from pathlib import Path

import another_sampler
import demo
import eight_schools
import numpy as np
import pytest
import rats
import rosenbrock
import toy_regression
import toy_regression_centred
from cases import TRUE, toy_gaps
from drawing import assert_mean, assert_moments

import credo

ROOT = Path(__file__).parents[1]
PAGES = [
    p for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in p.read_text()
]


@pytest.mark.parametrize(
    ("example", "noise", "way"),
    [
        (toy_regression, 7, "by_default"),
        (toy_regression_centred, 10, "by_default"),
        (toy_regression_centred, 10, "by_the_tutorials_recipe"),
        pytest.param(toy_regression, 7, "by_the_tutorials_recipe", marks=pytest.mark.long),
    ],
)
def test_tutorials(example, noise, way):
    fits, truth = getattr(example, way)(), TRUE | {"sigma2": noise, "scale": 1}
    for variant in ("oracle", "shared scale"):
        # The oracle has only 10,000 draws, so its answers carry an error of their own.
        table = fits[variant].identifiability.table
        true = table.index.map(truth).to_numpy()
        assert (abs(table.value - true) < np.maximum(0.05 * true, 3 * table.standard_error)).all()
        assert fits[variant].error < 0.5 / 10_000**0.5
    assert list(fits["shared scale"].hyperparameters) == ["scale", "mu0", "mu1", "sigma2"]
    expert = fits["expert"]
    assert min(expert.hyperparameters[f"sigma{i}"] for i in range(3)) > 0.25
    assert expert.error < 0.02
    if example is toy_regression:
        assert np.sqrt(np.mean(toy_gaps(expert.hyperparameters, example.EXPERT) ** 2)) <= 0.013


def test_eight_schools(tmp_path):
    draws = eight_schools.main(tmp_path, seed=0).posterior
    assert_moments(draws.mu, 5.799, 5.447)
    assert_moments(draws.log_tau, 2.4506, 0.5128)
    assert_mean(draws.theta, [14.770, 7.177, 2.668, 6.571, 1.817, 3.426, 12.807, 7.968])
    assert len(list(tmp_path.glob("*.png"))) == 7


def test_rats():
    draws = rats.main(seed=0).posterior
    assert_moments(draws.mu, 0.14270, 0.01346)
    assert_moments(draws.nu, 0.2565, 0.0436)


def test_another_librarys_sampler():
    draws = another_sampler.main()
    assert_moments(draws["mu"][None], 5.799, 5.447)
    assert_moments(draws["log_tau"][None], 2.4506, 0.5128)


def test_rosenbrock(tmp_path):
    fit = rosenbrock.main(tmp_path, seed=0)
    assert list(fit.best.values()) == pytest.approx([1] * 5, abs=1e-8)
    assert fit.value == pytest.approx(2 * np.log(np.pi), abs=1e-12)
    assert len(fit.starts) == 10
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_demo(tmp_path, capsys):
    demo.main(tmp_path / "figures")
    out = capsys.readouterr().out
    assert "b0 ~ Normal(" in out
    assert "95% quantile" in out
    assert out.index("Elicitation of") < out.index("Mode of") < out.index("Posterior of")
    assert len(list(tmp_path.glob("figures/*.png"))) == 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_in_the_docs_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    namespace = {"__name__": "__main__"}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(compile(block, page.name, "exec"), namespace)


def test_the_reference_has_every_public_name_as_it_is():
    text = (ROOT / "docs/api.md").read_text()
    assert set(credo.__all__) <= set(re.findall(r"`(\w+)[`(]", text))
    shared = inspect.signature(credo.Judgement).parameters.keys() - {"target"}
    for name, written in re.findall(r"`(\w+)\(([^`]*)\)`", text):
        if name != "help":
            given = getattr(credo, name)
            is_kind = isinstance(given, type) and issubclass(given, credo.Judgement)
            expected = [
                "*" * (each.kind is each.VAR_POSITIONAL)
                + n
                + "=" * (each.default is not each.empty)
                for n, each in inspect.signature(given).parameters.items()
                if not (is_kind and n in shared)
            ]
            assert written == ", ".join(expected)


def test_the_docs_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for link in re.findall(r"\]\((?!http)([^) ]+)\)", page.read_text()):
            file, _, anchor = link.partition("#")
            target = page.parent / (file or page.name)
            assert target.exists(), (page.name, link)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in anchors, (page.name, link)
