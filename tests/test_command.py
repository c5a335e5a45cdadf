import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import credo
from credo.cli.commands import app

ROOT = Path(__file__).parents[1]
MODELS = """
import numpyro, numpyro.distributions as dist, credo
print("loading")

def plain(n=3):
    mu = numpyro.sample("mu", dist.Normal(0, 1))
    numpyro.sample("y", dist.Normal(mu, 1).expand([n]))

def learning(y=None):
    mu = numpyro.sample("mu", dist.Normal(credo.hyper("m"), credo.hyper("s", lower=0)))
    numpyro.sample("y", dist.Normal(mu, 1), obs=y)

def problem(y):
    return credo.Problem(lambda x: ((y - x[0]) ** 2).sum() / 2, credo.Parameter("mu"))

def broken(y):
    return 1 / 0

instance = credo.Model.from_function(plain)
"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("m.py").write_text(MODELS)
    Path("d.csv").write_text("Y;id\n1,5;a\n2,5;b\n4;c\n")

    def run(line, code=0):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


def test_the_growth_study_as_the_manual_has_it(command):
    shutil.copytree(ROOT / "examples/growth", ".", dirs_exist_ok=True)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/command-line.md").read_text(), re.DOTALL)
    for line in blocks[0].replace("\\\n", "").splitlines():
        if line.startswith("credo "):
            command(line.removeprefix("credo ").partition("#")[0])
    assert len(credo.read_judgements("questionnaire.xlsx", unanswered=True)) == 4
    assert json.loads(command("summary priors.nc --json").stdout)["error"] < 0.03
    mode = json.loads(command("summary mode.nc --json").stdout)["best"]["h1"]
    draws = json.loads(command("summary posterior.nc --json").stdout)["summary"]["h1"]
    assert draws["5%"] < mode < draws["95%"]
    page = Path("report.html").read_text()
    assert "Height at birth (cm)" in page
    assert "def positive(" in page
    assert page.count("<img") >= 7


@pytest.mark.parametrize(("name", "mode"), [("plain", 2), ("instance", 2), ("problem", 8 / 3)])
def test_each_way_to_name_a_model(command, name, mode):
    result = command(f"optimize m.py:{name} --data d.csv --json")
    assert json.loads(result.stdout)["best"]["mu"] == pytest.approx(mode)
    assert "Not used from d.csv: id" in result.stderr


def test_priors_reach_models_and_problems_and_several_experts_make_a_panel(command):
    Path("s.csv").write_text("expert,target,mean,sd\nA,mu,4,0.5\nB,mu,4,0.5\n")
    assert "Panel of 2 experts" in command("elicit m.py:learning s.csv -o p.nc --seed 0").stdout
    for name in ("learning", "problem"):
        found = json.loads(
            command(f"optimize m.py:{name} --data d.csv --priors p.nc --json").stdout
        )
        assert found["best"]["mu"] == pytest.approx((4 * 4 + 8) / (4 + 3), abs=0.01)
    command("questions m.py:learning -o q.csv")
    assert [q.target for q in credo.read_judgements("q.csv", unanswered=True)] == ["y", "mu"]


def test_a_doubtful_result_is_saved_and_has_its_own_exit_code(command):
    result = command("sample m.py:plain --data d.csv --draws 20 --max-draws 20 -o t.nc --seed 0", 3)
    assert "Warning:" in result.stderr
    assert np.shape(credo.load("t.nc").posterior.mu) == (4, 20)
    assert json.loads(command("summary t.nc --json", 3).stdout)["doubts"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sample m.py", "file.py:name"),
        ("sample none.py:x", "cannot be read"),
        ("sample m.py:plian", "Did you mean 'plain'"),
        ("sample m.py:problem", "needs y. Give it with --data"),
        ("sample m.py:broken --data d.csv", "m.py:17"),
        ("sample m.py:learning --data d.csv", "pass its result as --priors"),
        ("sample m.py:plain --data m.py", "no row of headings"),
        ("sample m.py:plain --priors d.csv", "not a result that Credo saved"),
        ("sample m.py:plain --chains 0", "chains must be"),
        ("sample m.py:broken -o d.csv", "d.csv exists"),
        ("sample m.py:broken --data d.csv -o d.csv --overwrite", "is an input"),
        ("sample m.py:broken -o none/t.nc", "folder is missing"),
        ("elicit m.py:learning d.csv", "no row of headings such as target"),
        ("elicit m.py:problem d.csv --data d.csv", "A Problem has no outcomes"),
    ],
)
def test_a_mistake_gets_a_message_and_exit_code_2(command, line, cause):
    assert cause in command(line, 2).stderr
    assert cause in json.loads(command(f"{line} --json", 2).stdout)["error"]


def test_help_loads_nothing_slow():
    script = Path(sys.executable).with_name("credo")
    run = [sys.executable, "-X", "importtime", script, "--help"]
    result = subprocess.run(run, capture_output=True, text=True, check=True)
    assert "elicit" in result.stdout
    assert not re.search(r"\| +(jax|numpy|pandas|rich)\b", result.stderr)


def test_a_petab_problem_from_its_mode_to_a_report(command):
    shutil.copytree(ROOT / "examples/absorption", "own")
    found = json.loads(command("optimize own/problem.yaml --seed 0 --out fit.nc --json").stdout)
    wanted = credo.optimize(credo.from_petab("own/problem.yaml"), seed=0)
    assert found["best"] == pytest.approx(wanted.best)
    command("report fit.nc --model own/problem.yaml --out page.html")
    assert "The fit against the measurements." in Path("page.html").read_text()
