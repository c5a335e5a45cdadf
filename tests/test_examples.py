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


@pytest.mark.parametrize("way", ["by_default", "by_the_tutorials_recipe"])
@pytest.mark.parametrize(("example", "noise"), [(toy_regression, 7), (toy_regression_centred, 10)])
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
