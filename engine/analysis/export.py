"""A run's records as flat tables, in CSV or JSON Lines."""

import csv
import json
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from engine.errors import UserError
from engine.store.runs import Run
from engine.store.workspace import Workspace

_ATTEMPT = "split, items.name AS item, checkpoint, replicate"
_OF_ATTEMPTS = "items JOIN attempts ON attempts.item_id = items.id"
TABLES = {
    "checkpoints": """epoch, accuracy, dev_accuracy, untrained_accuracy,
        completion_rate, mean_tokens, kl, fixed_kl
                      FROM checkpoints""",
    "steps": """step, epoch, kl, grad_norm, entropy, window_tokens, prefix_age, tokens, seconds, skipped
                FROM steps""",
    "items": """split, name AS item, family, question, context, answer, coalesce(marked, 0) AS marked, note
                FROM items JOIN problems ON problems.id = problem_id LEFT JOIN marks ON item_id = items.id""",
    "attempts": f"""{_ATTEMPT}, correct, attempts.finish, tokens, extracted, text
                    FROM {_OF_ATTEMPTS} JOIN generations ON generations.id = generation_id""",
    "diagnoses": f"""{_ATTEMPT}, diagnoses.step, error_type, hint, gives_answer, dropped, reply,
                     is_right AS step_is_right
                     FROM {_OF_ATTEMPTS} JOIN diagnoses ON attempt_id = attempts.id
                     LEFT JOIN step_verdicts AS v ON (v.item_id, v.generation_id, v.step)
                        = (items.id, attempts.generation_id, coalesce(diagnoses.step, 0))""",
    "windows": f"""{_ATTEMPT}, step, cut_tokens, prefix_age, window_age, hint, pieces, kl, chosen,
                   (SELECT on_policy FROM window_policies WHERE attempt_id = attempts.id) AS on_policy
                   FROM {_OF_ATTEMPTS} JOIN windows ON attempt_id = attempts.id""",
}
_JSON_COLUMNS = {("items", "answer"), ("windows", "pieces"), ("windows", "kl"), ("windows", "chosen")}
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def export(
    workspace: Workspace, runs: Sequence[Run], folder: Path, format: str, tables: Sequence[str]
) -> list[Path]:
    for table in tables:
        if table not in TABLES:
            raise UserError(f"there is no table {table!r}; there are {', '.join(TABLES)}")
    paths = {table: folder / f"{table}.{format}" for table in tables or TABLES}
    if existing := [path for path in paths.values() if path.exists()]:
        raise UserError(f"{existing[0]} exists already; choose another folder with --out")
    folder.mkdir(parents=True, exist_ok=True)
    for table, path in paths.items():
        rows = _rows(workspace, runs, table)
        # Excel reads UTF-8 only after a byte-order mark.
        with path.open("x", encoding="utf-8-sig" if format == "csv" else "utf-8", newline="") as file:
            if format == "csv":
                csv.writer(file).writerows(map(_safe_in_a_spreadsheet, row) for row in _unquoted(table, rows))
            else:
                names = next(rows)
                file.writelines(f"{json.dumps(_record(table, names, row))}\n" for row in rows)
    return list(paths.values())


def _rows(workspace: Workspace, runs: Sequence[Run], table: str) -> Iterator[Sequence[Any]]:
    """The column names, then the rows."""
    for run in runs:
        cursor = workspace.connection.execute(
            f"SELECT ? AS run, {TABLES[table]} WHERE run_id = ?", [run.name, run.id]
        )
        if run is runs[0]:
            yield [column[0] for column in cursor.description]
        yield from cursor


def _unquoted(table: str, rows: Iterator[Sequence[Any]]) -> Iterator[Sequence[Any]]:
    """An answer is stored as JSON, whose quotes around a text do not belong in a cell."""
    yield (names := next(rows))
    for row in rows:
        yield [
            json.loads(cell) if (table, name) == ("items", "answer") and cell.startswith('"') else cell
            for name, cell in zip(names, row, strict=True)
        ]


def _record(table: str, names: Sequence[str], row: Sequence[Any]) -> dict[str, Any]:
    return {
        name: json.loads(value)
        if (table, name) in _JSON_COLUMNS
        else None
        if value in (math.inf, -math.inf)
        else value
        for name, value in zip(names, row, strict=True)
    }


def _safe_in_a_spreadsheet(value: Any) -> Any:
    is_formula = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value
