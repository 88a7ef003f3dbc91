"""What became of an epoch's training attempts."""

from collections import Counter
from dataclasses import dataclass

from engine.store.workspace import Workspace


@dataclass(frozen=True)
class Funnel:
    epoch: int
    attempted: int
    wrong: int
    arithmetic: int
    unlocated: int
    no_hint: int
    too_long: int
    trained: int

    def __str__(self) -> str:
        if self.wrong and not (
            self.arithmetic or self.unlocated or self.no_hint or self.too_long or self.trained
        ):
            return f"{self.attempted} attempted › {self.wrong} wrong › …"
        always = ("attempted", "wrong", "arithmetic", "unlocated", "trained")
        counts = {
            name: count for name, count in vars(self).items() if name in always or (count and name != "epoch")
        }
        return " › ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.items())


def funnel(workspace: Workspace, run_id: int, epoch: int) -> Funnel:
    rows = workspace.connection.execute(
        """SELECT correct, dropped, windows.attempt_id NOTNULL FROM items JOIN attempts ON item_id = items.id
           LEFT JOIN diagnoses ON diagnoses.attempt_id = attempts.id
           LEFT JOIN windows ON windows.attempt_id = attempts.id
           WHERE run_id = ? AND split = 'train' AND checkpoint = ? AND replicate = 0""",
        [run_id, epoch - 1],
    ).fetchall()
    dropped = Counter(reason for _, reason, _ in rows)
    return Funnel(
        epoch,
        attempted=len(rows),
        wrong=sum(not correct for correct, _, _ in rows),
        arithmetic=dropped["arithmetic"],
        unlocated=dropped["unlocated"],
        no_hint=dropped["no hint"],
        too_long=dropped["context"],
        trained=sum(trained for _, _, trained in rows),
    )
