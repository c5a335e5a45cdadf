"""Compile a model once, into a cache that is keyed by its content.

A build runs in a process and a folder of its own, and is renamed into place only when it is whole.
So builds may run side by side, or be killed, and the cache never holds a part of one.
"""

import hashlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import platformdirs

from credo.errors import InputError

_ABANDONED = 24 * 3600  # seconds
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
    cache = Path(os.environ.get("CREDO_CACHE") or platformdirs.user_cache_dir("credo")) / "petab"
    if (final := cache / module).is_dir():
        return final
    _require_compiler()
    try:
        cache.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(
            prefix="building_", dir=cache, ignore_cleanup_errors=True
        )
    except OSError as error:
        raise InputError(
            f"The cache {cache} cannot be written. Set CREDO_CACHE to a folder."
        ) from error
    for old in cache.glob("building_*"):
        if time.time() - _changed(old) > _ABANDONED:
            shutil.rmtree(old, ignore_errors=True)
    with scratch as name:
        _build(importer_in(Path(name, "source")), Path(name), cache / f"{module}.log", report)
        (whole := Path(name, "whole")).mkdir()
        Path(name, "source", module).rename(whole / module)
        try:
            whole.rename(final)
        except OSError:
            if not final.is_dir():  # or else another process has finished first
                raise
    return final


def _changed(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:  # another process has just finished with it
        return time.time()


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
