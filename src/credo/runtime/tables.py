"""Tables as people save them: cells of text, by column name and by the row that a sheet shows."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from credo.errors import InputError
from credo.text import listing

MOST_BYTES = 50 * 2**20
_SEPARATORS, _MOST_TITLE_ROWS = "\t;,|", 20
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

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.table.path}, row {self.number}: {cause}")

    def real(self, column: str, text: str | None = None) -> float | None:
        """The number in a cell, or in some `text` from it; None if it is empty."""
        if not (text := self[column] if text is None else text.strip()):
            return None
        try:
            return float(self.pointed(column, text).replace("_", " "))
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
    """Attributes:
    columns: Those that are known have their usual spelling.
    marks: The decimal marks that some cell leaves no doubt of.
    """

    def __init__(
        self, path: Path, grid: list[list[str]], header: int, known: Collection[str]
    ) -> None:
        usual = {plain_name(name): name for name in known}
        names = [usual.get(plain_name(cell), cell) for cell in grid[header]]
        self.path, self.columns = path, [name for name in names if name]
        for name in {name for name in self.columns if self.columns.count(name) > 1}:
            raise InputError(f"{path}, row {header + 1}: there are two columns named {name!r}.")
        self.rows: list[Row] = []
        for number, cells in enumerate(grid[header + 1 :], header + 2):
            row = Row(self, number, {n: cell for n, cell in zip(names, cells, strict=False) if n})
            if any(cells[len(names) :]):
                raise row.error(
                    f"there are {len(cells)} cells under {len(names)} headings. A separator may "
                    "stand inside a cell, as a decimal comma can."
                )
            self.rows += [row] if any(row.cells.values()) else []
        texts = {
            part.strip(" %")
            for row in self.rows
            for c in row.cells.values()
            for part in c.split(";")
        }
        sure = [text for text in texts if not _GROUPED.fullmatch(text)]
        self.marks = {
            m for m, form in ((",", _COMMA), (".", _POINT)) if any(map(form.fullmatch, sure))
        }

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def require(self, *columns: str) -> None:
        if missing := [column for column in columns if column not in self.columns]:
            raise InputError(
                f"{self.path} has no column {listing(missing)}, only {listing(self.columns)}."
            )


def read_table(path: Any, known: Collection[str], is_header: Callable[[set[str]], bool]) -> Table:
    """The header is the first row whose `plain_name`s pass the test, under any separator."""
    text = read_text(path := Path(path))
    grids = (_split(path, text, separator, _MOST_TITLE_ROWS) for separator in _SEPARATORS)
    found = [
        (number, -len(cells), separator)
        for separator, grid in zip(_SEPARATORS, grids, strict=True)
        for number, cells in enumerate(grid)
        if is_header(set(map(plain_name, cells)))
    ]
    if not found:
        raise InputError(f"{path} has no row of headings such as {listing(known, 4)}.")
    header, _, separator = min(found)
    return Table(path, _split(path, text, separator), header, known)


def read_text(path: Path) -> str:
    try:
        if (size := path.stat().st_size) > MOST_BYTES:
            raise InputError(
                f"{path} has {size / 2**20:,.0f} MB, and the limit is {MOST_BYTES >> 20}."
            )
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it with that encoding.") from error


def plain_name(heading: str) -> str:
    return re.sub(r"[\s_]", "", heading).casefold()


def _split(path: Path, text: str, separator: str, most: int | None = None) -> list[list[str]]:
    reader, grid = csv.reader(io.StringIO(text), delimiter=separator), list[list[str]]()
    try:
        while len(grid) != most and (cells := next(reader, None)) is not None:
            grid.append([cell.strip() for cell in cells])
    except csv.Error as error:
        if most is None:
            raise InputError(f"{path}, row {len(grid) + 1}: {error}.") from error
    return grid
