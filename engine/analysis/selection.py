"""Filters, searches and sorts the rows of a matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from engine.analysis.matrix import MatrixRow
from engine.analysis.transitions import TRANSITIONS
from engine.store.workspace import Workspace

ERROR_TYPES = ("conceptual", "arithmetic", "unlocated")
SORTS: dict[str, Callable[[MatrixRow], Any]] = {
    "file": lambda row: row.item_id,
    "change": lambda row: (TRANSITIONS.index(row.transition), not row.unambiguous, not row.trained),
    "hardest": lambda row: sum(map(sum, row.correct)) / sum(map(len, row.correct)),
    "longest": lambda row: -(row.mean_tokens or 0),
}


@dataclass(frozen=True)
class Selection:
    only: str | None = None
    error_type: str | None = None
    unfinished: bool = False
    marked: bool = False
    search: str = ""
    sort: str = "file"


def select(workspace: Workspace, run_id: int, rows: list[MatrixRow], selection: Selection) -> list[MatrixRow]:
    words = selection.search.lower().strip()
    found = _search(workspace, run_id, words) if words and rows else set()
    kept = (
        row
        for row in rows
        if selection.only in (None, row.transition)
        and selection.error_type in (None, *row.error_types)
        and not (selection.unfinished and all(map(all, row.finished)))
        and (row.marked or not selection.marked)
        and (words in row.id.lower() or row.item_id in found or words in row.note.lower())
    )
    return sorted(kept, key=SORTS[selection.sort])


def _search(workspace: Workspace, run_id: int, words: str) -> set[int]:
    """Items whose question, or one of whose traces or hints, has every word."""
    quoted = ('"{}"'.format(word.replace('"', '""').replace("\0", " ")) for word in words.split())
    # A word may be half typed. A number that was would match every larger one.
    query = " ".join(quoted) + "*" * words[-1].isalpha()
    matching = "(SELECT rowid FROM {0}_fts WHERE {0}_fts MATCH :query)".format
    sql = f"""SELECT id FROM items WHERE run_id = :run AND (
                  problem_id IN {matching("problems")}
                  OR EXISTS (SELECT 1 FROM attempts WHERE item_id = items.id AND (
                      +generation_id IN {matching("generations")} OR +id IN {matching("diagnoses")})))"""
    return {id for (id,) in workspace.connection.execute(sql, {"run": run_id, "query": query})}
