"""The ways in which a run goes wrong without failing."""

from collections.abc import Iterator

from engine.analysis.funnel import funnel
from engine.store.workspace import Workspace

_LENGTH_RATIO = 1.5
_COLLAPSE_RATIO = 3
_COMPLETION_DROP = 0.05
_ONE_TOKEN_SHARE = 0.25


def epoch_alerts(workspace: Workspace, run_id: int, epoch: int) -> Iterator[tuple[str, str]]:
    """The kind and message of each alert that an evaluated epoch raises."""
    rows = workspace.rows(
        "SELECT * FROM checkpoints WHERE run_id = ? AND epoch IN (0, ?) ORDER BY epoch", run_id, epoch
    )
    base, now = rows[0], rows[-1]
    if base["mean_tokens"] and (ratio := now["mean_tokens"] / base["mean_tokens"]) >= _LENGTH_RATIO:
        yield "length", f"answers are {ratio:.1f}× longer than at base"
    if now["mean_tokens"] and (ratio := base["mean_tokens"] / now["mean_tokens"]) >= _COLLAPSE_RATIO:
        yield "length", f"answers are {ratio:.1f}× shorter than at base"
    if round(base["completion_rate"] - now["completion_rate"], 9) >= _COMPLETION_DROP:
        yield (
            "completion",
            f"completion fell from {base['completion_rate']:.0%} to {now['completion_rate']:.0%}",
        )
    if now["kl"] == 0:
        yield "zero KL", "the KL is zero: the teacher agrees with the student, so nothing is learned"

    counts = funnel(workspace, run_id, epoch)
    unusable = counts.unlocated + counts.no_hint + counts.too_long
    if 2 * unusable > (considered := unusable + counts.arithmetic + counts.trained):
        yield "diagnoses", f"{unusable} of {considered} diagnoses were unusable"

    of_run = "FROM items JOIN attempts ON item_id = items.id {} WHERE run_id = ? AND checkpoint = ? AND {}"
    sql = of_run.format("JOIN windows ON attempt_id = attempts.id", "windows.tokens = 1")
    one_token = workspace.value(f"SELECT count(*) {sql}", run_id, epoch - 1)
    if one_token and one_token >= _ONE_TOKEN_SHARE * counts.trained:
        yield "one-token windows", f"{one_token} of {counts.trained} windows were one token long"
    sql = of_run.format("", "split = 'eval' AND finish = 'context'")
    if too_long := workspace.value(f"SELECT count(*) {sql}", run_id, epoch):
        yield "context", f"{too_long} held-out answers did not fit the context, and count as wrong"
