"""JSON and JSON Lines, told apart by what the file holds and not by its name."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from engine.errors import UserError
from engine.problems.tables.table import Columns, Table, from_records

_NEXT_VALUE = re.compile(r"\S")


def read(source: str, columns: Columns) -> Table:
    values = _values(source, Path(source).read_text(encoding="utf-8-sig"))
    first = list(islice(values, 2))
    rows = _list_in(first[0][1], columns) if len(first) == 1 else None
    return from_records(source, chain(first, values) if rows is None else enumerate(rows, 1), columns)


def _list_in(document: Any, columns: Columns) -> list[Any] | None:
    """The document itself, the one list of objects that it wraps, or the columns that pandas writes."""
    if isinstance(document, dict) and document and all(isinstance(v, dict) for v in document.values()):
        labels = dict.fromkeys(label for column in document.values() for label in column)
        if not columns.fault(list(document)):
            return [{name: column.get(label) for name, column in document.items()} for label in labels]
    if isinstance(document, dict) and columns.fault(list(document)):
        lists = [v for v in document.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        return lists[0] if len(lists) == 1 else None
    return document if isinstance(document, list) else None


def _values(source: str, text: str) -> Iterator[tuple[int, Any]]:
    """Each with the line that it starts on."""
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while found := _NEXT_VALUE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except RecursionError as error:
            raise UserError(f"{source}, line {line}: it is nested too deeply, about 1,000 levels") from error
        except ValueError as error:
            raise UserError(f"{source} is not valid JSON, from line {line} on: {error}") from error
        yield line, value
