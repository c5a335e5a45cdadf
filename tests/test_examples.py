import re
from pathlib import Path

import demo
import numpy as np
import pytest
import toy_regression
import toy_regression_centred
from cases import TRUE, toy_gaps

ROOT = Path(__file__).parents[1]
PAGES = [
    p for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in p.read_text()
]


# The oracle's 10,000 draws fix sigma0 only loosely, and gradient descent adds noise of its own.
@pytest.mark.parametrize(
    ("way", "loosely"), [("by_default", 0.15), ("by_the_tutorials_recipe", 0.3)]
)
@pytest.mark.parametrize(("example", "noise"), [(toy_regression, 7), (toy_regression_centred, 10)])
def test_tutorials(example, noise, way, loosely):
    fits, truth = getattr(example, way)(), TRUE | {"sigma2": noise}
    assert fits["oracle"].hyperparameters == pytest.approx(truth, rel=loosely)
    shared = {"scale": 1, "mu0": 5, "mu1": 2, "sigma2": noise}
    assert fits["shared scale"].hyperparameters == pytest.approx(shared, rel=0.1)
    expert = fits["expert"]
    assert min(expert.hyperparameters[f"sigma{i}"] for i in range(3)) > 0.25
    assert expert.error < 0.02
    if example is toy_regression:
        assert np.sqrt(np.mean(toy_gaps(expert.hyperparameters, example.EXPERT) ** 2)) <= 0.013


def test_demo(tmp_path, capsys):
    demo.main(tmp_path / "figures")
    out = capsys.readouterr().out
    assert "b0 ~ Normal(" in out
    assert "95% quantile" in out
    assert len(list(tmp_path.glob("figures/*.png"))) == 8


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_in_the_docs_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(compile(block, page.name, "exec"), namespace)
