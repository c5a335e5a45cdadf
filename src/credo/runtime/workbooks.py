"""The cells of an XLSX file as text, and back."""

import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import zip_longest
from pathlib import Path
from typing import Any

from credo.errors import InputError

MOST_UNPACKED, MOST_COLUMNS = 30 * 2**20, 1000
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_WIDEST = 70


def read_workbook(path: Path) -> dict[str, list[list[str]]]:
    """Each visible sheet. A formula gives the value that was saved with it."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if (size := sum(each.file_size for each in archive.infolist())) > MOST_UNPACKED:
                raise InputError(
                    f"{path} unpacks to {size / 2**20:,.0f} MB, and the limit is "
                    f"{MOST_UNPACKED >> 20}."
                )
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it skips
            books = [openpyxl.load_workbook(path, True, data_only=only) for only in (True, False)]
            with closing(books[0]), closing(books[1]):
                return {
                    sheet.title: list(_rows(path, sheet, books[1][sheet.title]))
                    for sheet in books[0].worksheets
                    if sheet.sheet_state == "visible"
                }
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path} cannot be read as an XLSX workbook: {error}.") from error


def _rows(path: Path, values: Any, formulas: Any) -> Iterator[list[str]]:
    values.reset_dimensions(), formulas.reset_dimensions()  # the declared size is often wrong
    for number, (row, sources) in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        if len(row) > MOST_COLUMNS and any(cell.value for cell in row[MOST_COLUMNS:]):
            raise InputError(f"{path}, row {number}: the limit is {MOST_COLUMNS:,} columns.")
        for cell, source in zip_longest(row[:MOST_COLUMNS], sources[:MOST_COLUMNS]):
            if source.data_type == "f" and cell.value is None and cell.data_type == "n":
                raise InputError(
                    f"{path}, row {number}: the formula in {source.coordinate} has no saved value. "
                    "Open the file in a spreadsheet program, and save it again."
                )
        yield [_text(cell) for cell in row[:MOST_COLUMNS]]


def _text(cell: Any) -> str:
    if type(value := cell.value) not in (int, float):
        return "" if value is None else str(value).strip()
    if "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):
        return number_text(float(f"{100 * value:.15g}")) + "%"
    return number_text(value)


def number_text(value: float) -> str:
    """Exact, and never with the three decimals that could be taken for thousands."""
    text = repr(value).removesuffix(".0")
    return text + "0" * bool(re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text))


def write_workbook(path: Path, rows: Iterable[Sequence[Any]], to_fill: Iterable[Any]) -> None:
    """The first row has the headings. `to_fill` has the (row, column) of cells to be shaded."""
    import openpyxl
    from openpyxl.styles import Alignment, Font, PatternFill

    sheet = (book := openpyxl.Workbook()).active
    sheet.title, sheet.freeze_panes = "Judgements", "A2"
    for row in rows:
        sheet.append([_CONTROL.sub(" ", c) if isinstance(c, str) else c for c in row])
    wrapped = Alignment(wrap_text=True, vertical="top")
    for column in sheet.columns:
        longest = max(len(str(cell.value or "")) for cell in column)
        sheet.column_dimensions[column[0].column_letter].width = min(max(longest + 2, 12), _WIDEST)
        column[0].font = Font(bold=True)
        for cell in column:
            cell.alignment = wrapped
            cell.data_type = "s" if isinstance(cell.value, str) else cell.data_type
    for row, column in to_fill:
        sheet.cell(row + 1, column + 1).fill = PatternFill("solid", fgColor="FFF4CC")
    book.save(path)
