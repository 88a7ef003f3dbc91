"""All that a worker writes about one run."""

import json
import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from engine.store.generations import Generation, Tokens
from engine.store.run_log import append_log
from engine.store.runs import Run, State, log_path
from engine.store.workspace import Workspace

Row = Mapping[str, Any]


class Recorder:
    def __init__(self, workspace: Workspace, run: Run) -> None:
        self.workspace = workspace
        self.run = run

    def log(self, message: str) -> None:
        append_log(log_path(self.workspace, self.run), message)

    def set(self, **columns: Any) -> None:
        """Has no effect once the run has been resumed in another job."""
        self.workspace.update("runs", {"id": self.run.id, "job_id": self.run.job_id}, **columns)

    def end(self, state: State, cause: str | None = None, details: str = "") -> None:
        with suppress(OSError):
            if cause:
                # The lock file is padded, so that even a full disk has room for the cause.
                os.truncate(self.workspace.job_lock(self.run.job_id or 0), 0)
            if details.strip():
                self.log(details)
            self.log(f"{state}: {cause}" if cause else state)
        self.set(state=state, cause=cause, ended_at=time.time())

    def rewind(self) -> dict[str, Any] | None:
        """Returns the last checkpoint, having removed the rows of any epoch that did not reach its own."""
        with self.workspace.writing():
            last = self.workspace.rows(
                "SELECT * FROM checkpoints WHERE run_id = ? ORDER BY epoch DESC", self.run.id
            )
            if not last:
                return None
            for sql in (
                "DELETE FROM steps WHERE run_id = ? AND epoch > ?",
                "DELETE FROM alerts WHERE run_id = ? AND epoch > ?",
                """DELETE FROM attempts
                   WHERE item_id IN (SELECT id FROM items WHERE run_id = ? AND split = 'train')
                   AND checkpoint >= ?""",
            ):
                self.workspace.connection.execute(sql, [self.run.id, last[0]["epoch"]])
            return last[0]

    def use(self, generations: Iterable[Generation]) -> None:
        """Keeps them from being deleted with another run. Call it in the transaction that found them."""
        for generation in generations:
            self.workspace.insert(
                "generation_uses", {"run_id": self.run.id, "generation_id": generation.id}, "IGNORE"
            )

    def attempts(self, rows: Iterable[Row]) -> list[int]:
        with self.workspace.writing():
            return [self.workspace.insert("attempts", row, "REPLACE") for row in rows]

    def diagnoses(self, rows: Iterable[Row]) -> None:
        with self.workspace.writing():
            self.workspace.db.table("diagnoses").insert_all(map(dict, rows))

    def step(self, metrics: Row, windows: Iterable[Row]) -> None:
        with self.workspace.writing():
            self.workspace.insert("steps", {"run_id": self.run.id, **metrics})
            self.workspace.db.table("windows").insert_all(map(dict, windows))

    def checkpoint(self, epoch: int, step: int, adapter: str) -> None:
        sql = "SELECT sum(kl * tokens) / sum(tokens) FROM steps WHERE run_id = ? AND epoch = ?"
        kl = self.workspace.value(sql, self.run.id, epoch)
        row = {"run_id": self.run.id, "epoch": epoch, "step": step, "adapter": adapter, "kl": kl}
        self.workspace.insert("checkpoints", row)

    def scores(self, epoch: int, **scores: float | None) -> None:
        self.workspace.update("checkpoints", {"run_id": self.run.id, "epoch": epoch}, **scores)

    def alert(self, epoch: int, kind: str, message: str) -> None:
        row = {"run_id": self.run.id, "epoch": epoch, "kind": kind, "message": message}
        self.workspace.insert("alerts", row, "REPLACE")
        self.log(f"alert: {message}")

    def first_windows(self, count: int) -> tuple[int, list[tuple[Tokens, ...]]]:
        """The first epoch that trained, and its windows: student's context, teacher's context, tokens."""
        rows = self.workspace.connection.execute(
            """SELECT checkpoint + 1, prompt_ids, teacher_ids, token_ids FROM windows
               JOIN generations ON generations.id = windows.generation_id
               JOIN attempts ON attempts.id = attempt_id JOIN items ON items.id = item_id
               WHERE run_id = ? ORDER BY step, item_id LIMIT ?""",
            [self.run.id, count],
        ).fetchall()
        first = rows[0][0] if rows else 0
        return first, [tuple(tuple(json.loads(ids)) for ids in row[1:]) for row in rows if row[0] == first]
