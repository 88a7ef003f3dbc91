"""CSV and TSV. The separator is the one that splits a row into the header."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from engine.errors import UserError
from engine.problems.tables.table import (
    MOST_BYTES,
    MOST_TITLE_ROWS,
    Columns,
    Table,
    from_grid,
    header_likeness,
    limited,
)

_SEPARATORS = ",\t;|"
_TOP_CHARACTERS = 100_000


class _StrayQuote(UserError):
    pass


def read(source: str, columns: Columns) -> Table:
    text = Path(source).read_text(encoding="utf-8-sig")
    csv.field_size_limit(MOST_BYTES)

    def likeness(separator: str) -> tuple[int, bool]:
        top = csv.reader(io.StringIO(text[:_TOP_CHARACTERS]), delimiter=separator)
        return max(
            (header_likeness(row, columns) for row in islice(top, MOST_TITLE_ROWS)), default=(0, False)
        )

    separator = max(_SEPARATORS, key=likeness)
    try:
        rows = limited(source, _rows(source, text, separator))
    except _StrayQuote:
        if separator != "\t":
            raise
        # Plain TSV has no quoting, so there a quote is only a character.
        rows = (line.split("\t") for line in text.split("\n"))
    table = from_grid(source, rows, columns)
    return replace(table, decimal_commas="likely") if separator == ";" else table


def _rows(source: str, text: str, separator: str) -> Iterator[list[str]]:
    count = 0
    try:
        # Unless it is strict, a stray quote swallows the rows after it.
        for row in csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True):
            count += 1
            yield row
    except csv.Error as error:
        raise _StrayQuote(
            f"{source}, row {count + 1}: a cell opens with a quote and does not end with one ({error}); "
            "put the whole cell in quotes, and double those inside it"
        ) from error
