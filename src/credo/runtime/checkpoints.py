"""Work done so far, in a file from which a killed run goes on.

It is an SQLite database, for its commits that survive a kill and its lock against a second run.
"""

import io
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from credo.errors import InputError

_APPLICATION, _FORMAT = 0x43726564, 1
_ROUNDING = 1e-10

type Arrays = Mapping[str, Any]


class Checkpoint:
    """Entries of named arrays, in the order that they were added under each key."""

    def __init__(self, path: str | os.PathLike[str], database: sqlite3.Connection) -> None:
        self._path, self._database = path, database
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        with database:
            database.execute("BEGIN EXCLUSIVE")
            marks = [self._pragma(name) for name in ("application_id", "user_version")]
            if not any([*marks, self._pragma("schema_version")]):
                database.execute(f"PRAGMA application_id = {_APPLICATION}")
                database.execute(f"PRAGMA user_version = {_FORMAT}")
                database.execute("CREATE TABLE entries (key TEXT, arrays BLOB)")
                database.execute("CREATE INDEX by_key ON entries (key)")
            elif marks[0] != _APPLICATION:
                raise self._refusal("is not a checkpoint")
            elif marks[1] > _FORMAT:
                raise self._refusal("is from a newer Credo")
        self._identity = next(self.entries("identity"), None)

    @property
    def seed(self) -> int | None:
        return None if self._identity is None else int(self._identity["seed"].item())

    def claim(self, seed: int, settings: str, names: str, probes: Arrays) -> None:
        """Make sure that it is this run's. `probes` are values of the model at some points."""
        words = {"seed": str(seed), "settings": settings, "names": names}
        if (known := self._identity) is None:
            self.add("identity", {**words, **probes})
            return
        if known["settings"] != settings or self.seed != seed:
            raise self._refusal(
                f"is from {known['settings']} with seed {self.seed}, and this is {settings} with "
                f"seed {seed}"
            )
        if known["names"] != names or not all(_agree(known[n], v) for n, v in probes.items()):
            raise self._refusal("is from another model, or from other data, priors or starts")

    def entries(self, key: str) -> Iterator[dict[str, np.ndarray]]:
        rows = self._database.execute("SELECT rowid FROM entries WHERE key = ? ORDER BY 1", [key])
        for row in rows.fetchall():
            (blob,) = self._database.execute("SELECT arrays FROM entries WHERE rowid = ?", row)
            try:
                entry = dict(np.load(io.BytesIO(blob[0]), allow_pickle=False))
            except Exception as error:
                raise self._refusal(f"is damaged: {error}") from error
            yield entry

    def add(self, key: str, arrays: Arrays, *, replacing: bool = False) -> None:
        np.savez(buffer := io.BytesIO(), **arrays)
        with self._database:
            if replacing:
                self._database.execute("DELETE FROM entries WHERE key = ?", [key])
            self._database.execute("INSERT INTO entries VALUES (?, ?)", [key, buffer.getvalue()])

    def _pragma(self, name: str) -> int:
        return self._database.execute(f"PRAGMA {name}").fetchone()[0]

    def _refusal(self, reason: str) -> InputError:
        return _refusal(self._path, reason)


@contextmanager
def opened(path: str | os.PathLike[str] | None) -> Iterator[Checkpoint | None]:
    if path is None:
        yield None
        return
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"checkpoint must be the path of a file, not {path!r}.")
    if os.path.isfile(path) and os.path.getsize(path) == 1:  # SQLite takes one byte for none
        raise _refusal(path, "is not a checkpoint")
    try:
        with closing(sqlite3.connect(os.path.abspath(path), timeout=1)) as database:
            yield Checkpoint(path, database)
    except sqlite3.Error as error:
        reasons = {
            "SQLITE_NOTADB": "is not a checkpoint",
            "SQLITE_BUSY": "is in use by another run",
        }
        reason = reasons.get(getattr(error, "sqlite_errorname", ""), f"cannot be used: {error}")
        raise _refusal(path, reason) from error


def _refusal(path: Any, reason: str) -> InputError:
    return InputError(
        f"{path} {reason}. It has been left as it was; name another file to start afresh."
    )


def _agree(known: np.ndarray, found: Any) -> bool:
    return known.shape == np.shape(found) and np.allclose(known, found, _ROUNDING, 0, True)
