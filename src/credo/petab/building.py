"""Compile a model once, in a process of its own, under a name that comes from its content."""

import hashlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from credo.errors import InputError
from credo.petab import cache

_COMPILERS = {
    "linux": "sudo apt install g++",
    "darwin": "xcode-select --install",
    "win32": "winget install Microsoft.VisualStudio.2022.BuildTools",
}
_BUILD = "import pickle, sys; pickle.load(sys.stdin.buffer).import_module(force_import=True)"


def module_name(content: str) -> str:
    setting = version("amici"), version("petab"), sysconfig.get_config_var("EXT_SUFFIX")
    return "model_" + hashlib.sha256(f"{setting}{content}".encode()).hexdigest()[:24]


def built(module: str, importer_in: Callable[[Path], Any], report: Callable[[], None]) -> Path:
    """The folder that holds the module. `importer_in` makes AMICI's importer for a folder."""
    if (final := cache.folder_of(module)).is_dir():
        return final
    _require_compiler()
    with cache.adding(module) as (scratch, package):
        log = final.with_suffix(".log")
        _build(importer_in(scratch / "source"), scratch, log, report)
        (scratch / "source" / module).rename(package)
    return final


def _require_compiler() -> None:
    names = (
        [os.environ["CXX"].split()[0]] if os.environ.get("CXX") else ["c++", "g++", "clang++", "cl"]
    )
    if not any(map(shutil.which, names)):
        command = _COMPILERS.get(sys.platform, _COMPILERS["linux"])
        raise InputError(
            f"An SBML model needs a C++20 compiler, and none was found. Run: {command}"
        )


def _build(importer: Any, folder: Path, kept_log: Path, report: Callable[[], None]) -> None:
    # CMake, Ninja and SWIG are installed beside Python, whose folder need not be on the path.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    (request := folder / "importer").write_bytes(pickle.dumps(importer))
    with request.open("rb") as given, (log := folder / "log").open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, "-c", _BUILD],
            stdin=given,
            stdout=output,
            stderr=output,
            cwd=folder,
            env={"AMICI_PARALLEL_COMPILE": ""} | os.environ | {"PATH": path},
            start_new_session=True,
        )
    try:
        while process.poll() is None:
            report()
            time.sleep(0.05)
    except BaseException:
        os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
        process.wait()
        raise
    if process.returncode:
        last = log.read_text(errors="replace").strip().rpartition("\n")[2]
        log.replace(kept_log)
        raise InputError(f"AMICI could not compile the model: {last[:400]} The log is {kept_log}.")
