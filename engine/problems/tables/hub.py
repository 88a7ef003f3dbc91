"""A Hugging Face dataset, named as `hf:NAME:SPLIT` or `hf:NAME:CONFIG:SPLIT`."""

from dataclasses import replace

import datasets

from engine.errors import UserError
from engine.problems.tables.parquet import BATCH_ROWS, from_batches, wanted
from engine.problems.tables.table import Columns, Table


def read_dataset(source: str, columns: Columns) -> Table:
    _, *parts = source.split(":")
    if len(parts) not in (2, 3) or not all(parts):
        raise UserError(
            f"{source}: write hf:NAME:SPLIT or hf:NAME:CONFIG:SPLIT, as in hf:openai/gsm8k:main:test"
        )
    try:
        # Streamed, so that the limits hold before all of a huge one has been fetched.
        dataset = datasets.load_dataset(*parts[:-1], split=parts[-1], streaming=True)
        names = dataset.column_names or list(next(iter(dataset), ()))
        chosen = dataset.select_columns(wanted(source, names, columns))
        table = from_batches(source, names, chosen.with_format("arrow").iter(BATCH_ROWS), columns)
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{source} cannot be read: {' '.join(str(error).split())[:300]}") from error
    # A class label is stored as its number.
    labels = (dataset.features or {}).get(table.columns["answer"])
    if isinstance(labels, datasets.ClassLabel):
        names_of = dict(enumerate(labels.names))
        return replace(
            table, rows=[(n, row | {"answer": names_of.get(row["answer"])}) for n, row in table.rows]
        )
    return table
