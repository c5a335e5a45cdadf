"""Memory for saving and loading a large trace, and how soon the command line answers or refuses."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import xarray as xr

import credo

SHAPE = 4, 1000, 2**30 // (8 * 4000)


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def trace(task, path):
    began = time.perf_counter()
    if task == "save":
        draws = xr.Dataset({"x": (("chain", "draw", "at"), np.full(SHAPE, 0.5))})
        credo.save(xr.DataTree.from_dict({"posterior": draws}), path)
    else:
        assert credo.load(path).posterior.x.values.min() == 0.5
    print(f"{task} 1 GB: {time.perf_counter() - began:.1f} s, {peak():.2f} GB at the peak")
    return peak() < 2


def refusal(path, text):
    path.write_text(text)
    began = time.perf_counter()
    try:
        credo.read_judgements(path)
    except credo.InputError as error:
        print(f"{(seconds := time.perf_counter() - began):.3f} s: {error}")
        return seconds < 1
    return False


def helping():
    command, times = [Path(sys.executable).with_name("credo"), "--help"], []
    for _ in range(5):
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - began)
    print(f"credo --help: {np.median(times):.3f} s")
    return np.median(times) < 0.3


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(not trace(*sys.argv[1:]))
    with tempfile.TemporaryDirectory() as folder:
        file, sheet = Path(folder) / "trace.nc", Path(folder) / "sheet.csv"
        runs = [[sys.executable, __file__, task, file] for task in ("save", "load")]
        met = [subprocess.run(run, check=False).returncode == 0 for run in runs]
        met += [refusal(sheet, "target,50%\n" + "y,1\n" * rows) for rows in (2 * 10**6, 10**7)]
        sys.exit(not all([*met, helping()]))
