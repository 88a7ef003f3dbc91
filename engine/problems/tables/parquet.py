"""Parquet, and the Arrow batches that a hub dataset also comes in."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow
import pyarrow.parquet

from engine.errors import UserError
from engine.problems.tables.table import (
    MOST_BYTES,
    MOST_ROWS,
    Columns,
    Row,
    Table,
    from_records,
    too_large,
    too_long,
)

BATCH_ROWS = 256


def read(source: str, columns: Columns) -> Table:
    try:
        with pyarrow.parquet.ParquetFile(source) as file:
            if file.metadata.num_rows > MOST_ROWS:
                raise too_long(source)
            names = file.schema_arrow.names
            batches = file.iter_batches(BATCH_ROWS, columns=wanted(source, names, columns))
            return from_batches(source, names, batches, columns)
    except pyarrow.ArrowException as error:
        raise UserError(f"{source} cannot be read as Parquet: {error}") from error


def wanted(source: str, names: Sequence[str], columns: Columns) -> list[str]:
    if fault := columns.fault(names):
        raise UserError(f"{source}: {fault}")
    return [names[place] for place in sorted(set(columns.find(names).values()))]


def from_batches(source: str, names: Sequence[str], batches: Iterable[Any], columns: Columns) -> Table:
    table = from_records(source, enumerate(_records(source, batches), 1), columns)
    return replace(table, unused=[name for name in names if name not in table.columns.values()])


def _records(source: str, batches: Iterable[Any]) -> Iterator[Row]:
    unpacked = 0
    for batch in batches:
        if (unpacked := unpacked + batch.nbytes) > MOST_BYTES:
            raise too_large(source)
        for place, column in enumerate(batch.schema):
            if pyarrow.types.is_float32(column.type):
                # Widened as it stands, 0.1 would become 0.10000000149.
                as_written = batch.column(place).cast(pyarrow.string()).cast(pyarrow.float64())
                batch = batch.set_column(place, column.name, as_written)
        yield from batch.to_pylist()
