"""One run, as a command prints it."""

from engine.analysis.report_card import alerts, checkpoints, latest_funnel, on_policy_share, sampler_and_gap
from engine.store.runs import Run
from engine.store.workspace import Workspace
from finsd_tui.views.blocks import Block, Paragraph, labelled
from finsd_tui.views.run import checkpoint_table, health, pace, status
from finsd_tui.views.text import literal


def run_summary(workspace: Workspace, run: Run) -> list[Block]:
    evaluated = checkpoints(workspace, run)
    blocks: list[Block] = [Paragraph(literal(f"{run.name}: {status(run)}  {pace(run)}".strip(), "bold"))]
    blocks += checkpoint_table(evaluated)
    blocks += map(Paragraph, health(latest_funnel(workspace, run), alerts(workspace, run)))
    if (share := on_policy_share(workspace, run)) is not None and share < 1:
        blocks.append(
            Paragraph(literal(f"off-policy: {1 - share:.0%} of its windows were not the student's own"))
        )
    sampler, gap = sampler_and_gap(workspace, run)
    if sampler:
        checked = "" if gap is None else f"; at most {gap:.2g} nats a token from the trainer"
        blocks.append(labelled("sampler:", sampler + checked, 9))
    if evaluated and evaluated[-1].adapter:
        blocks.append(labelled("adapter:", evaluated[-1].adapter, 9))
    return blocks
