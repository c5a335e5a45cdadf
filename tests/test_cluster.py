"""A real Dask cluster on loopback gives what a local run does, whatever befalls its workers."""

import json
import os
import pickle
import signal
import sys
import threading
from dataclasses import dataclass, replace
from pathlib import Path

import cloudpickle
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import test_cluster
from distributed import Client, LocalCluster
from numpyro import sample
from typer.testing import CliRunner

import credo
from credo.cli.commands import app

cloudpickle.register_pickle_by_value(test_cluster)  # as a script's own code would be sent
EXAMPLE = Path(__file__).parents[1] / "examples/absorption/problem.yaml"
Y = np.array([3, 0, 1, 2, 2, 0, 0, 2, 1, 0])


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Its workers have a cache of their own, and no compiler."""
    settings = {"CREDO_CACHE": str(tmp_path_factory.mktemp("cache")), "CXX": "none"}
    with LocalCluster(
        n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None, env=settings
    ) as cluster:
        with Client(cluster, set_as_default=False) as found:
            yield found


@dataclass
class Arrivals:
    """Writes down each process in which it is unpickled."""

    path: Path

    def __setstate__(self, state):
        vars(self).update(state)
        with self.path.open("a") as file:
            print(os.getpid(), file=file)

    def __copy__(self):
        return self

    def __deepcopy__(self, _):
        return self


def counting(cargo=None):
    def shares(y=None, cargo=cargo):
        size = sample("size", dist.LogNormal(credo.hyper("m"), credo.hyper("s", lower=0)))
        share = sample("share", dist.Dirichlet(size * np.ones(4)))
        sample("y", dist.Categorical(share).expand([len(Y)]), obs=y)

    return credo.Model.from_function(shares, Y)


KNOWN = {"m": 1.5, "s": 0.2}


def test_chains_and_predictions_with_the_model_sent_once(client, tmp_path):
    model = counting(Arrivals(log := tmp_path / "arrivals")).with_priors(KNOWN)
    there = credo.sample(model, chains=6, seed=1, executor=client.get_executor())
    assert sorted(map(int, log.read_text().split())) == sorted(client.run(os.getpid).values())
    assert there.posterior.equals(credo.sample(model, chains=6, seed=1).posterior)
    here = credo.predict(model, there, seed=2)
    assert credo.predict(model, there, seed=2, executor=client).equals(here)
    left = client.run(lambda dask_worker: [n for n in dask_worker.plugins if "credo" in n])
    assert not any(left.values())


def test_groups_of_chains(client, monkeypatch):
    monkeypatch.setattr("credo.sampling.layout._WIDEST", 2)
    model, method = counting().with_priors(KNOWN), credo.NUTS(vectorised=True)
    here, there = (
        credo.sample(model, chains=5, draws=50, method=method, check=False, seed=1, executor=each)
        for each in (None, client.get_executor())
    )
    assert there.posterior.equals(here.posterior)


def test_starts_and_profiles(client):
    model = counting().with_priors(KNOWN)
    fits = [credo.optimize(model, seed=1, executor=each) for each in (None, client.get_executor())]
    pd.testing.assert_frame_equal(fits[0].final, fits[1].final, check_exact=True)
    here, there = (
        credo.profile(model, fits[0], names=["size", "share[0]"], executor=each).intervals
        for each in (None, client.get_executor())
    )
    pd.testing.assert_frame_equal(here, there, check_exact=True)


def test_replicates_and_experts(client):
    def height():
        sample("x", dist.Normal(credo.hyper("m"), credo.hyper("s", lower=0)))

    model, said = credo.Model.from_function(height), credo.Quantiles(lambda x: 2 * x, [0.1, 0.9])
    panel = [replace(said, values=[0, top], expert=name) for name, top in [("A", 4), ("B", 9)]]
    for verb, settings in [(credo.elicit, {"replicates": 3}), (credo.elicit_panel, {})]:
        given = panel if verb is credo.elicit_panel else panel[:1]
        here, there = (
            verb(model, given, seed=1, executor=each, **settings).prior.mixture
            for each in (None, client.get_executor())
        )
        assert (here.components, here.weights) == (there.components, there.weights)


def test_petab_on_workers_that_share_no_files(client):
    problem = credo.from_petab(EXAMPLE)
    here, there = (credo.optimize(problem, seed=1, executor=e) for e in (None, client))
    pd.testing.assert_frame_equal(here.final, there.final, check_exact=True)
    caches = client.run(lambda: os.environ["CREDO_CACHE"]).values()
    assert list(Path(next(iter(caches))).glob("petab/model_*/model_*/_model_*"))


@pytest.mark.parametrize("verb", ["optimize", "sample"])
def test_a_worker_killed_in_mid_run_loses_nothing(client, tmp_path, verb):
    client.wait_for_workers(2)
    home, mark, calls = os.getpid(), tmp_path / "killed", [0]

    def valley(x):
        calls[0] += os.getpid() != home
        if calls[0] == 150 and not mark.exists():
            mark.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        gap = x[1] - x[0] ** 2 / 4
        return gap**2 + x[0] ** 2, np.array([2 * x[0] - gap * x[0], 2 * gap])

    problem = credo.Problem(
        credo.Objective(valley, grad=True), [credo.Parameter(n, lower=-9, upper=9) for n in "ab"]
    )
    before, sizes = client.run(os.getpid).values(), {"draws": 100, "check": False}
    settings = {"starts": 200} if verb == "optimize" else sizes
    there, here = (
        getattr(credo, verb)(problem, seed=1, executor=each, **settings)
        for each in (client.get_executor(), None)
    )
    assert int(mark.read_text()) in before
    part = "final" if verb == "optimize" else "posterior"
    assert getattr(there, part).equals(getattr(here, part))


def test_what_cannot_be_sent_is_refused(client):
    with pytest.raises(credo.InputError, match="another process") as caught:
        credo.sample(counting(threading.Lock()).with_priors(KNOWN), executor=client)
    assert isinstance(caught.value.__cause__, TypeError | pickle.PicklingError)


def test_a_worker_that_would_compute_something_else_is_refused(client):
    home = os.getpid()

    def drifting():
        middle = credo.hyper("m") + (os.getpid() != home)
        sample("x", dist.Normal(middle, 1))
        sample("y", dist.Normal(middle, 1), obs=0.5)

    bare, said = credo.Model.from_function(drifting), credo.Quantiles("x", [0.5], [1], expert="A")
    known = bare.with_priors({"m": 0.0})
    for verb, *arguments in [
        *((verb, bare, [said]) for verb in (credo.elicit, credo.elicit_panel)),
        *((verb, known) for verb in (credo.optimize, credo.sample, credo.predict)),
    ]:
        with pytest.raises(credo.InputError, match="other values there"):
            verb(*arguments, seed=0, executor=client)


def test_the_command_line_takes_a_scheduler(client, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    (file := tmp_path / "bowl.py").write_text(
        "import credo\nbowl = credo.Problem(lambda x: (x[0] - 2) ** 2, credo.Parameter('x'))"
    )
    before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    line = ["optimize", f"{file}:bowl", "--json", "--scheduler"]
    result = CliRunner().invoke(app, [*line, client.scheduler.address], catch_exceptions=False)
    assert json.loads(result.stdout)["best"]["x"] == pytest.approx(2)
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > before
    assert CliRunner().invoke(app, [*line, "nonsense://"]).exit_code == 2
