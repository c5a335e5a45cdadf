"""Tables as people save them: cells of text, by column name and by the row that a sheet shows."""

import csv
import functools
import io
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from credo.errors import InputError
from credo.runtime.collector import paused_collector
from credo.runtime.workbooks import read_workbook
from credo.text import choices, listing

MOST_BYTES = 50 * 2**20
_SEPARATORS, _MOST_TITLE_ROWS = "\t;,|", 20
BLANKS = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "?", "-", "\u2013", "\u2014"])
_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_POINT = re.compile(r"[-+]?\d*\.\d+([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True, eq=False)
class Row:
    """`cells` has the text under each column, without the spaces around it."""

    table: "Table"
    number: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def is_blank(self, column: str) -> bool:
        """Empty, or with a mark that people use for no value."""
        return self[column].casefold() in BLANKS

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.table.path}, row {self.number}: {cause}")

    def real(self, column: str, text: str | None = None) -> float | None:
        """The number in a cell, or in some `text` from it; None if it is empty."""
        if not (text := self[column] if text is None else text.strip()):
            return None
        try:
            return float(self.pointed(column, text.replace("\u2212", "-")).replace("_", " "))
        except InputError:
            raise
        except ValueError:
            raise self.error(f"{column} must be a number, not {text!r}.") from None

    def pointed(self, column: str, text: str) -> str:
        """With a decimal comma made a point. The rest of the table settles one such as 1,250."""
        marks = self.table.marks
        if _GROUPED.fullmatch(text) and (marks != {","} if text[-4] == "," else marks == {","}):
            raise self.error(
                f"{column} is {text!r}, which could be a decimal or thousands. Write it with no "
                "separator of thousands, and use one decimal mark throughout."
            )
        return text.replace(",", ".") if _COMMA.fullmatch(text) else text


class Table:
    """Of its `columns`, those that are `known` have their usual spelling."""

    def __init__(
        self,
        path: Path,
        grid: list[list[str]],
        header: int,
        known: Collection[str],
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        usual = {**(aliases or {}), **{plain_name(name): name for name in known}}
        names = [usual.get(plain_name(cell), cell) for cell in grid[header]]
        self.path, self.columns = path, [name for name in names if name]
        for name in {name for name in self.columns if self.columns.count(name) > 1}:
            raise InputError(f"{path}, row {header + 1}: there are two columns named {name!r}.")
        self.heading, self._names, self._lines = Row(self, header + 1, {}), names, []
        places = [at for at, name in enumerate(names) if name]
        for number, cells in enumerate(grid[header + 1 :], header + 2):
            if len(cells) > len(names) and any(cells[len(names) :]):
                raise Row(self, number, {}).error(
                    f"there are {len(cells)} cells under {len(names)} headings. A separator may "
                    "stand inside a cell, as a decimal comma can."
                )
            cells += [""] * (len(names) - len(cells))
            if any(map(cells.__getitem__, places)):
                self._lines.append((number, cells))

    @functools.cached_property
    def rows(self) -> list[Row]:
        return [
            Row(self, number, {n: cell for n, cell in zip(self._names, cells, strict=False) if n})
            for number, cells in self._lines
        ]

    def texts(self, column: str) -> list[str]:
        """Far quicker than by `rows`."""
        at = self._names.index(column)
        return [cells[at] for _, cells in self._lines]

    @functools.cached_property
    def marks(self) -> set[str]:
        """The decimal marks that some cell leaves no doubt of."""
        cells = {cell for column in self.columns for cell in self.texts(column)}
        texts = {
            part.rpartition("=")[2].strip(" %\xa0\u202f\u2212")
            for cell in cells
            for part in cell.split(";")
        }
        sure = [text for text in texts if not _GROUPED.fullmatch(text)]
        return {m for m, form in ((",", _COMMA), (".", _POINT)) if any(map(form.fullmatch, sure))}

    def __len__(self) -> int:
        return len(self._lines)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def require(self, *columns: str) -> None:
        if missing := [column for column in columns if column not in self.columns]:
            raise InputError(
                f"{self.path} has no column {listing(missing)}, only {listing(self.columns)}."
            )


@paused_collector()
def read_table(
    path: Any,
    known: Collection[str],
    is_header: Callable[[set[str]], bool],
    *,
    aliases: Mapping[str, str] | None = None,
    expected: Collection[str] = (),
    sheet: str | None = None,
    most_bytes: int = MOST_BYTES,
    most_rows: float = float("inf"),
) -> Table:
    """The header is the first row whose `plain_name`s pass the test, under any separator."""
    if (suffix := (path := Path(path)).suffix.lower()) in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is in a format that Credo does not read. Save it as XLSX or CSV.")
    if is_book := suffix in (".xlsx", ".xlsm"):
        _check_size(path, most_bytes)
        grids = read_workbook(path)
        if sheet is not None and sheet not in grids:
            raise InputError(f"{path} has no sheet {sheet!r}. {choices(sheet, grids)}")
        grids = grids if sheet is None else {sheet: grids[sheet]}
    else:
        text = read_text(path, most_bytes)
        grids = {each: _split(path, text, each, _MOST_TITLE_ROWS) for each in _SEPARATORS}
    found = [
        (number, -len(cells), name)
        for name, grid in grids.items()
        for number, cells in enumerate(grid[:_MOST_TITLE_ROWS])
        if is_header(set(map(plain_name, cells)))
    ]
    if not found:
        raise InputError(f"{path} has no row of headings such as {listing(expected or known, 4)}.")
    if is_book and len(names := dict.fromkeys(name for *_, name in found)) > 1:
        raise InputError(f"{path} has several such sheets: {listing(names)}. Name one, as sheet.")
    header, _, name = min(found)
    grid = grids[name] if is_book else _split(path, text, name, filled=header + 2 + most_rows)
    if sum(map(any, grid[header + 1 :])) > most_rows:
        raise InputError(f"{path} has more rows than the limit of {most_rows:,}.")
    return Table(path, grid, header, known, aliases)


def _check_size(path: Path, most: int) -> None:
    try:
        size = path.stat().st_size
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    if size > most:
        raise InputError(f"{path} has {size / 2**20:,.1f} MB, and the limit is {most >> 20}.")


def read_text(path: Path, most_bytes: int = MOST_BYTES) -> str:
    _check_size(path, most_bytes)
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it with that encoding.") from error


def plain_name(heading: str) -> str:
    return re.sub(r"[\s_]", "", heading).casefold()


def _split(
    path: Path, text: str, separator: str, most: int | None = None, filled: float = float("inf")
) -> list[list[str]]:
    """Up to `most` rows, of which up to `filled` are not empty."""
    reader, grid = csv.reader(io.StringIO(text), delimiter=separator), list[list[str]]()
    try:
        while len(grid) != most and filled and (cells := next(reader, None)) is not None:
            grid.append(list(map(str.strip, cells)))
            filled -= any(grid[-1])
    except csv.Error as error:
        if most is None:
            raise InputError(f"{path}, row {len(grid) + 1}: {error}.") from error
    return grid
