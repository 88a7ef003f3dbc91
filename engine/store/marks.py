"""What a user says about an item: a mark, a note, and whether a diagnosis found the right step."""

from dataclasses import dataclass

from engine.errors import UserError
from engine.store.workspace import Workspace

_DIAGNOSED = """SELECT item_id, attempts.generation_id, coalesce(step, 0) AS step
                FROM attempts JOIN diagnoses ON attempt_id = attempts.id WHERE attempts.id = ?"""


@dataclass(frozen=True)
class Mark:
    marked: bool = False
    note: str = ""


def read_mark(workspace: Workspace, item_id: int) -> Mark:
    rows = workspace.rows("SELECT marked, note FROM marks WHERE item_id = ?", item_id)
    return Mark(bool(rows[0]["marked"]), rows[0]["note"]) if rows else Mark()


def set_mark(workspace: Workspace, item_id: int, **changes: bool | str) -> None:
    with workspace.writing():
        workspace.insert("marks", {"item_id": item_id}, "IGNORE")
        workspace.update("marks", {"item_id": item_id}, **changes)


def read_step_verdict(workspace: Workspace, attempt_id: int) -> bool | None:
    is_right = workspace.value(f"SELECT is_right FROM ({_DIAGNOSED}) NATURAL JOIN step_verdicts", attempt_id)
    return None if is_right is None else bool(is_right)


def set_step_verdict(workspace: Workspace, attempt_id: int, is_right: bool | None) -> None:
    diagnosed = workspace.rows(_DIAGNOSED, attempt_id)
    if not diagnosed:
        raise UserError("that attempt has no diagnosis: only wrong attempts at training problems do")
    if is_right is None:
        sql = "DELETE FROM step_verdicts WHERE (item_id, generation_id, step) = (?, ?, ?)"
        workspace.connection.execute(sql, [*diagnosed[0].values()])
    else:
        workspace.insert("step_verdicts", diagnosed[0] | {"is_right": is_right}, "REPLACE")
