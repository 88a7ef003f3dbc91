"""Reads a file or a hub dataset as rows of named cells. A new format is one file and one entry here."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from engine.errors import UserError
from engine.problems.tables.table import MOST_BYTES, Columns, Table, too_large

HUB_PREFIX = "hf:"
# Imported when needed, since their libraries take longer to load than most commands do to run.
_READERS = {
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json_file"),
    **dict.fromkeys((".csv", ".tsv", ".txt"), "delimited"),
    ".parquet": "parquet",
    ".xlsx": "workbook",
}


def read_table(source: str, columns: Columns) -> Table:
    if source.startswith(HUB_PREFIX):
        from engine.problems.tables.hub import read_dataset

        return read_dataset(source, columns)
    path, suffix = file_of(source), file_of(source).suffix.lower()
    try:
        size = path.stat().st_size
        if suffix not in _READERS or not path.is_file():
            raise UserError(f"{path} is not a file of a kind that finsd reads: {', '.join(_READERS)}")
        if size > MOST_BYTES:
            raise too_large(source)
        read: Callable[[str, Columns], Table] = import_module(f"{__name__}.{_READERS[suffix]}").read
        return read(source, columns)
    except OSError as error:
        advice = "" if suffix else f"; a dataset on the hub is written {HUB_PREFIX}OWNER/NAME:SPLIT"
        raise UserError(f"{path}: {error.strerror or error}{advice}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{path}, line {line}: it is not UTF-8 text; save it as that (in Excel, CSV UTF-8)"
        ) from error


def file_of(source: str) -> Path:
    """A workbook's name may be followed by `#` and a sheet's."""
    before, marker, _ = source.partition(".xlsx#")
    return Path(before + marker.removesuffix("#"))
