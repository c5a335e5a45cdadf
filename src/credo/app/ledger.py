"""The questions and everyone's answers, kept in one sheet. The file is the only state."""

import hashlib
import tempfile
import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import credo
from credo import InputError, Judgement

_MOST_EXPERTS = 100
_ANSWERS = {
    credo.Quantiles: ("values",),
    credo.Probability: ("prob",),
    credo.Interval: ("lower", "upper"),
    credo.Histogram: ("chips",),
    credo.Moments: ("mean", "sd"),
    credo.Correlation: ("value",),
    credo.Draws: ("values",),
}


class StaleError(Exception):
    """A change was made to answers that have since been changed elsewhere."""


def key_of(judgement: Judgement) -> str:
    """What a question shares with its answers, of whichever kind."""
    return _digest(repr((judgement.name, replace(judgement, name=None).label)).encode())


def blank(judgement: Judgement) -> Judgement:
    emptied: dict[str, None] = dict.fromkeys((*_ANSWERS[type(judgement)], "expert", "note"))
    return replace(judgement, **emptied)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Contents:
    """A sheet at one moment. The expert "" stands for answers with no name, which count for all.

    Attributes:
        entries: By expert and key: an answer, or a note on a question that is still open.
    """

    questions: dict[str, Judgement]
    entries: dict[tuple[str, str], Judgement]

    @property
    def experts(self) -> list[str]:
        return list(dict.fromkeys(expert for expert, _ in self.entries))

    @property
    def answers(self) -> list[Judgement]:
        return [entry for entry in self.entries.values() if not entry.is_question]

    def spelled(self, expert: str) -> str:
        """A sheet takes no account of letter case in names."""
        return next((e for e in self.experts if e.casefold() == expert.casefold()), expert)

    def of(self, expert: str) -> dict[str, Judgement]:
        return {
            key: self.entries[expert, key]
            for key in self.questions
            if (expert, key) in self.entries
        }

    def fitted_for(self, expert: str) -> list[Judgement]:
        own = [entry for name in dict.fromkeys([expert, ""]) for entry in self.of(name).values()]
        return [entry for entry in own if not entry.is_question]

    def revision(self, expert: str) -> str:
        return fingerprint(self.of(expert).values(), with_notes=True)

    @property
    def rows(self) -> list[Judgement]:
        unclaimed = [q for key, q in self.questions.items() if ("", key) not in self.entries]
        return [*self.entries.values(), *unclaimed]


class Ledger:
    """Reads the file again whenever its bytes have changed, so edits by hand are kept too."""

    def __init__(self, path: Path, model: credo.Model, questions: Iterable[Judgement]) -> None:
        if path.suffix.lower() != ".csv":
            raise InputError(f"The answers are kept in a CSV file, and {path} is not named so.")
        self.path, self._model, self._lock = path, model, threading.RLock()
        with tempfile.TemporaryDirectory() as folder:  # so that they are spelled as on reading
            credo.write_judgements(_distinct(questions), sheet := Path(folder, "questions.csv"))
            self._asked = credo.read_judgements(sheet, model=model, unanswered=True)
        self._bytes: bytes | None = None
        self._written: bytes | None = None
        self._contents = _gathered(self._asked, [])
        credo.dry_run(model, self.read().rows)
        if not path.exists():
            self._write(self._contents)

    def read(self) -> Contents:
        with self._lock:
            if self.path.exists() and (found := self.path.read_bytes()) != self._bytes:
                rows = credo.read_judgements(self.path, model=self._model, unanswered=True)
                self._contents = _gathered(list(map(_as_asked, self._asked)), _distinct(rows))
                self._bytes = found
            return self._contents

    def change(self, expert: str, key: str, entry: Judgement | None, revision: str) -> Contents:
        """Return only once the change is on disk."""
        with self._lock:
            before = self.read()
            expert = before.spelled(expert)
            if revision != before.revision(expert):
                raise StaleError
            if expert not in before.experts and len(before.experts) >= _MOST_EXPERTS:
                raise InputError(f"An interview can have up to {_MOST_EXPERTS} experts.")
            entries = {
                **before.entries,
                (expert, key): entry and replace(entry, expert=expert or None),
            }
            self._keep_foreign(before)
            self._write(replace(before, entries={at: e for at, e in entries.items() if e}))
            return self._contents

    def _write(self, contents: Contents) -> None:
        credo.write_judgements(contents.rows, self.path, overwrite=True)
        self._bytes = None
        self.read()
        self._written = self._bytes

    def _keep_foreign(self, contents: Contents) -> None:
        """A sheet from elsewhere may hold more than judgements, such as columns of its own."""
        if self._bytes is None or self._bytes == self._written:
            return
        with tempfile.TemporaryDirectory() as folder:
            credo.write_judgements(contents.rows, ours := Path(folder, "answers.csv"))
            if ours.read_bytes() != self._bytes:
                name = f"{self.path.stem}.before-{_digest(self._bytes)[:8]}"
                self.path.with_stem(name).write_bytes(self._bytes)


def fingerprint(entries: Iterable[Judgement], *, with_notes: bool) -> str:
    fields = [
        [
            (n, v.tolist() if hasattr(v, "tolist") else v)
            for n, v in vars(entry).items()
            if n != "note" or with_notes
        ]
        for entry in (replace(entry, target=key_of(entry)) for entry in entries)
    ]
    return _digest(repr(fields).encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _as_asked(judgement: Judgement) -> Judgement:
    return judgement if judgement.is_question and not judgement.expert else blank(judgement)


def _gathered(asked: list[Judgement], found: list[Judgement]) -> Contents:
    questions: dict[str, Judgement] = {}
    entries = {}
    is_plain = [row.is_question and not row.expert for row in found]
    for row in (
        *asked,
        *(row for row, plain in zip(found, is_plain, strict=True) if plain),
        *found,
    ):
        questions.setdefault(key_of(row), _as_asked(row))
    for row in (*asked, *found):
        if not row.is_question or (row.expert and row.note):
            entries[row.expert or "", key_of(row)] = row
    return Contents(questions, entries)


def _distinct(judgements: Iterable[Judgement]) -> list[Judgement]:
    """Number the repeats among one expert's judgements, so that each has a key of its own."""
    seen: Counter[tuple[str | None, str]] = Counter()
    distinct = []
    for judgement in judgements:
        seen[place := (judgement.expert, key_of(judgement))] += 1
        is_repeat = seen[place] > 1
        distinct.append(
            replace(judgement, name=f"{judgement.label} ({seen[place]})")
            if is_repeat
            else judgement
        )
    return distinct
