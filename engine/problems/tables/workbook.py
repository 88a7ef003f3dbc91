"""Excel workbooks. A cell is read as it was typed: 12.5% is not 0.125, and 007 is not 7."""

import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from decimal import Decimal
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries
from openpyxl.utils.escape import unescape

from engine.errors import UserError
from engine.problems.tables import file_of
from engine.problems.tables.table import (
    MOST_BYTES,
    MOST_TITLE_ROWS,
    Columns,
    Table,
    from_grid,
    is_blank,
    too_large,
)

# In a number format these are printed as they stand, so a % among them does not scale.
_LITERALS = re.compile(r'"[^"]*"|[\\_*].')

_MERGED = re.compile(rb'<mergeCell ref="(\w+:\w+)"')
_UNSAVED = re.compile(
    rb'<c r="(\w+)"(?: s="\d+")?(?: t="n")?><f[^>]*+>(?:[^<]*+</f>)?(?:<v ?/>|<v></v>)?</c>'
)


def read(source: str, columns: Columns) -> Table:
    path = file_of(source)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise too_large(source)
        # It warns of styles and extensions that it passes over.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            sheet = _sheet(source, book, columns)
            with zipfile.ZipFile(path) as archive:
                markup = archive.read(sheet._worksheet_path)
            return from_grid(source, _completed(_grid(sheet), markup), columns)
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{path} cannot be read as an xlsx workbook: {error}") from error


def _sheet(source: str, book: Any, columns: Columns) -> Any:
    if named := source.partition(".xlsx#")[2]:
        if named not in book.sheetnames:
            raise UserError(f"{source}: there is no such sheet among {', '.join(book.sheetnames)}")
        return book[named]
    with_header = [
        sheet
        for sheet in book.worksheets
        if not all(map(columns.fault, islice(_grid(sheet), MOST_TITLE_ROWS)))
    ]
    if len(with_header) > 1:
        titles = [sheet.title for sheet in with_header]
        raise UserError(
            f"{source}: the sheets {', '.join(titles)} all hold rows; name one, as in {source}#{titles[0]}"
        )
    return (with_header or book.worksheets)[0]


def _grid(sheet: Any) -> Iterator[list[Any]]:
    # Some writers state a smaller size than the sheet has, and openpyxl would stop there.
    sheet.reset_dimensions()
    return ([_as_typed(cell) for cell in row] for row in sheet.iter_rows())


def _completed(grid: Iterator[list[Any]], markup: bytes) -> Iterator[list[Any]]:
    """Streaming, openpyxl shows a cell that is merged with the one above, or an unsaved formula, as empty."""
    merged, unsaved = defaultdict(list), defaultdict(list)
    for cells in _MERGED.findall(markup):
        column, first, _, last = range_boundaries(cells.decode())
        merged[first].append((column, last))
    for name in _UNSAVED.findall(markup):
        row, column = coordinate_to_tuple(name.decode())
        complaint = (
            f"{name.decode()} is a formula with no saved value; open the file in a spreadsheet and save it"
        )
        unsaved[row].append((column, ValueError(complaint)))
    running: dict[Any, tuple[Any, Any]] = {}
    for number, cells in enumerate(grid, 1):
        above = [(column, value) for column, (last, value) in running.items() if number <= last]
        # A row that is only the lower half of tall cells is still an empty one.
        for column, value in (*unsaved.get(number, ()), *(() if all(map(is_blank, cells)) else above)):
            cells += [None] * (column - len(cells))
            cells[column - 1] = value
        running |= {c: (last, cells[c - 1]) for c, last in merged.get(number, ()) if c and c <= len(cells)}
        yield cells


def _as_typed(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return unescape(value)
    if type(value) not in (int, float):
        return value
    # Excel keeps 15 digits, and what follows them is left over from a formula.
    digits, form = Decimal(f"{value:.15g}"), _LITERALS.sub("", cell.number_format)
    if "%" in form:
        return float(100 * digits)
    if isinstance(value, int):
        return str(value).zfill(len(form)) if re.fullmatch("00+", form) else value
    return float(digits)
