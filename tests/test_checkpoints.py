import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import kept
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.optimize import rosen, rosen_der

import credo
from credo import InputError

CALLS = []


def run(verb, checkpoint=None, dies_at=None, seed=3):
    def objective(x):
        CALLS.append(None)
        if len(CALLS) == dies_at:
            os.kill(os.getpid(), signal.SIGKILL)
        return (rosen(x), rosen_der(x)) if verb == "optimize" else (x @ x / 2, x)

    CALLS.clear()
    parameter = credo.Parameter("x", lower=-4, upper=4, shape=4)
    problem = credo.Problem(credo.Objective(objective, grad=True), parameter)
    settings = {"starts": 30} if verb == "optimize" else {"draws": 300, "check": False}
    return getattr(credo, verb)(problem, checkpoint=checkpoint, seed=seed, **settings)


@pytest.mark.parametrize("verb", ["optimize", "sample"])
def test_a_killed_run_resumes_to_the_result_of_an_unbroken_one(verb, tmp_path):
    unbroken, path = run(verb), tmp_path / "work"
    calls = len(CALLS)
    # With short rounds, and no workers, the kill comes between several commits.
    script = (
        "import test_checkpoints as t, credo.sampling.runner as c, credo.optimization.shelf as s\n"
        "import credo.optimization.dispatch as d\n"
        "c._SECONDS_A_ROUND = d._SECONDS_A_TURN = 0.003; d._WORTH_PROCESSES = 1e9\n"
        "s._SECONDS_BETWEEN = 0; s._MOST_OF_THE_TIME = 100\n"
        f"t.run({verb!r}, {str(path)!r}, {int(0.75 * calls)})"
    )
    ended = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent, check=False)
    assert ended.returncode == -signal.SIGKILL
    resumed = run(verb, path, seed=None)
    assert 0.1 * calls < len(CALLS) < 0.6 * calls
    if verb == "sample":
        xr.testing.assert_identical(resumed, unbroken)
    else:
        for table in ("starts", "final", "histories", "covariance"):
            pd.testing.assert_frame_equal(
                getattr(resumed, table), getattr(unbroken, table), check_exact=True
            )


def test_a_checked_run_is_played_back_with_its_adjustments(tmp_path):
    model, path = kept.observed(), tmp_path / "work"
    unbroken = credo.sample(model, seed=1)
    xr.testing.assert_identical(credo.sample(model, seed=1, checkpoint=path), unbroken)
    with closing(sqlite3.connect(path)) as database:
        (count,) = database.execute("SELECT count(*) FROM entries").fetchone()
    for left in (count, count - 1, count // 2, 1):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("DELETE FROM entries WHERE rowid > ?", [left])
        xr.testing.assert_identical(credo.sample(model, checkpoint=path), unbroken)


@pytest.mark.parametrize(
    ("verb", "other", "setting"),
    [(credo.sample, credo.optimize, "draws"), (credo.optimize, credo.sample, "starts")],
)
def test_another_runs_checkpoint_is_refused_and_left_intact(verb, other, setting, tmp_path):
    model, path = kept.observed(), tmp_path / "work"
    verb(model, checkpoint=path, seed=1)
    before = path.read_bytes()
    for call, cause in [
        (lambda: verb(model, checkpoint=path, seed=2), "with seed 1, and this is"),
        (lambda: verb(model, checkpoint=path, **{setting: 500}), f"{setting}=500"),
        (lambda: other(model, checkpoint=path), f"is from {verb.__name__}"),
        (
            lambda: verb(model.with_data(y=model.y + np.eye(6)[0] / 1e4), checkpoint=path),
            "other data",
        ),
        (lambda: verb(model.with_priors({"s": 2.001}), checkpoint=path), "other data, priors"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()
        assert path.read_bytes() == before
    with closing(sqlite3.connect(path)) as database:
        database.execute("BEGIN EXCLUSIVE")
        with pytest.raises(InputError, match="in use by another run"):
            verb(model, checkpoint=path)
    for text in ("x", "notes that matter\n" * 50):
        path.write_text(text)
        with pytest.raises(InputError, match="is not a checkpoint"):
            verb(model, checkpoint=path)
        assert path.read_text() == text
