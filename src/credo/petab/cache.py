"""Compiled models, in the user's cache folder.

One is made in a folder of its own, and renamed into place only when it is whole. So builds may run
side by side, or be killed, and the cache never holds a part of one.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from credo.errors import InputError

_ABANDONED = 24 * 3600  # seconds


def folder_of(module: str) -> Path:
    return Path(
        os.environ.get("CREDO_CACHE") or platformdirs.user_cache_dir("credo"), "petab", module
    )


@contextmanager
def adding(module: str) -> Iterator[tuple[Path, Path]]:
    """Yield a folder to work in, and the path in it where the module's package is to be put."""
    cache = (final := folder_of(module)).parent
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
        (whole := Path(name, "whole")).mkdir()
        yield Path(name), whole / module
        try:
            whole.rename(final)
        except OSError:
            if not final.is_dir():  # or else another process has finished first
                raise


def packed(folder: Path, module: str) -> dict[str, bytes]:
    """For a worker, which may have neither these files nor a compiler."""
    return {file.name: file.read_bytes() for file in (folder / module).iterdir() if file.is_file()}


def unpacked(module: str, files: dict[str, bytes]) -> Path:
    if not (final := folder_of(module)).is_dir():
        with adding(module) as (_, package):
            package.mkdir()
            for name, content in files.items():
                (package / name).write_bytes(content)
    return final


def _changed(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:  # another process has just finished with it
        return time.time()
