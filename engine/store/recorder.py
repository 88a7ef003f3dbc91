"""All that a worker writes about one run."""

import json
import os
import time
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from typing import Any

from engine.store.generations import Generation, Tokens
from engine.store.items import HELD_OUT
from engine.store.run_log import append_log
from engine.store.runs import Run, State, log_path
from engine.store.workspace import Workspace

Row = Mapping[str, Any]

_OF_CHECKPOINT = "items JOIN attempts ON item_id = items.id WHERE run_id = ? AND split = ? AND checkpoint = ?"
_LAST_REPLICATE = f"SELECT max(replicate) FROM {_OF_CHECKPOINT}"
_SCORE = f"""SELECT avg(good) AS accuracy, avg(ended) AS completion_rate, avg(tokens) AS mean_tokens
             FROM (SELECT avg(correct) AS good, avg(finish = 'stop') AS ended, avg(tokens) AS tokens
                   FROM {_OF_CHECKPOINT} AND replicate <= ? GROUP BY item_id)"""


class Recorder:
    def __init__(self, workspace: Workspace, run: Run) -> None:
        self.workspace = workspace
        self.run = run

    def log(self, message: str) -> None:
        append_log(
            log_path(self.workspace, self.run),
            f"{self.run.name}: {message}" if self.run.parent_id else message,
        )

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
                "SELECT * FROM checkpoints WHERE run_id = ? ORDER BY epoch DESC", self.run.subject_id
            )
            if not last:
                return None
            for sql in (
                "DELETE FROM steps WHERE run_id = ? AND epoch > ?",
                "DELETE FROM alerts WHERE run_id = ? AND epoch > ?",
                """DELETE FROM attempts
                   WHERE item_id IN (SELECT id FROM items WHERE run_id = ? AND split = 'train')
                   AND checkpoint >= ? AND replicate = 0""",
            ):
                self.workspace.connection.execute(sql, [self.run.subject_id, last[0]["epoch"]])
            return last[0]

    def use(self, generations: Iterable[Generation]) -> None:
        """Keeps them from being deleted with another run. Call it in the transaction that found them."""
        for generation in generations:
            self.workspace.insert(
                "generation_uses", {"run_id": self.run.subject_id, "generation_id": generation.id}, "IGNORE"
            )

    def answered(self, checkpoint: int) -> Set[tuple[int, int]]:
        """The item and replicate of each attempt that the checkpoint has made."""
        sql = """SELECT item_id, replicate FROM items JOIN attempts ON item_id = items.id
                 WHERE run_id = ? AND checkpoint = ?"""
        return frozenset(self.workspace.connection.execute(sql, [self.run.subject_id, checkpoint]))

    def attempts(self, rows: Iterable[Row]) -> list[int]:
        with self.workspace.writing():
            # Two errands may have made the same replicate. The first one's stands.
            return [self.workspace.insert("attempts", row, "IGNORE") for row in rows]

    def diagnoses(self, rows: Iterable[Row]) -> None:
        with self.workspace.writing():
            self.workspace.db.table("diagnoses").insert_all(map(dict, rows))

    def step(self, metrics: Row, windows: Iterable[Row]) -> None:
        with self.workspace.writing():
            self.workspace.insert("steps", {"run_id": self.run.subject_id, **metrics})
            self.workspace.db.table("windows").insert_all(map(dict, windows))

    def checkpoint(self, epoch: int, step: int, adapter: str) -> None:
        sql = "SELECT sum(kl * tokens) / sum(tokens) FROM steps WHERE run_id = ? AND epoch = ?"
        kl = self.workspace.value(sql, self.run.subject_id, epoch)
        row = {"run_id": self.run.subject_id, "epoch": epoch, "step": step, "adapter": adapter, "kl": kl}
        self.workspace.insert("checkpoints", row)

    def scores(self, epoch: int, **scores: float | None) -> None:
        self.workspace.update("checkpoints", {"run_id": self.run.subject_id, "epoch": epoch}, **scores)

    def score(self, epoch: int) -> dict[str, Any]:
        """Scores checkpoints on the replicates that they all have, and returns this one's scores.

        With replicates of its own in its score, a checkpoint would seem to change where no weight had.
        """
        run_id, value = self.run.subject_id, self.workspace.value
        with self.workspace.writing():
            epochs = {epoch}
            # Only an errand can change which replicates they share.
            if value("SELECT 1 FROM runs WHERE parent_id = ? AND kind = 'eval'", run_id):
                sql = "SELECT epoch FROM checkpoints WHERE run_id = ? AND accuracy NOTNULL"
                epochs |= {row["epoch"] for row in self.workspace.rows(sql, run_id)}
            shared = {
                split: min(value(_LAST_REPLICATE, run_id, split, e) or 0 for e in epochs)
                for split in HELD_OUT
            }
            for each in sorted(epochs, key=lambda each: each == epoch):
                held_out, *others = (
                    self.workspace.rows(_SCORE, run_id, s, each, shared[s])[0] for s in shared
                )
                apart = {
                    f"{s}_accuracy": row["accuracy"] for s, row in zip(HELD_OUT[1:], others, strict=True)
                }
                self.scores(each, **held_out, **apart)
        return held_out

    def sampler_check(self, adapter: str, gap: float, effect: float) -> None:
        row = {"run_id": self.run.subject_id, "adapter": adapter, "gap": gap, "effect": effect}
        self.workspace.insert("sampler_checks", row, "REPLACE")

    def alert(self, epoch: int, kind: str, message: str) -> None:
        row = {"run_id": self.run.subject_id, "epoch": epoch, "kind": kind, "message": message}
        self.workspace.insert("alerts", row, "REPLACE")
        self.log(f"alert: {message}")

    def first_windows(self, count: int) -> tuple[int, list[tuple[Tokens, ...]]]:
        """The first epoch that trained, and its windows: student's context, teacher's context, tokens."""
        rows = self.workspace.connection.execute(
            """SELECT checkpoint + 1, student_ids, teacher_ids, token_ids FROM windows
               JOIN generations ON generations.id = windows.generation_id
               JOIN attempts ON attempts.id = attempt_id JOIN items ON items.id = item_id
               WHERE run_id = ? ORDER BY step, item_id LIMIT ?""",
            [self.run.subject_id, count],
        ).fetchall()
        first = rows[0][0] if rows else 0
        return first, [tuple(tuple(json.loads(ids)) for ids in row[1:]) for row in rows if row[0] == first]
