"""Evaluate: the checkpoint answers the held-out problems."""

from collections.abc import Sequence

import torch
from torch import Tensor

from engine.analysis.alerts import epoch_alerts
from engine.analysis.funnel import funnel
from engine.method.attempt import answer, next_attempts
from engine.method.compare import Pair, compare
from engine.method.context import RunContext, Stage, seed_from
from engine.method.divergences import kl_terms
from engine.models.speaker import Speaker
from engine.store.generations import BASE, Policy, Request
from engine.store.items import Item

_FIXED_WINDOWS = 16


def evaluate(run: RunContext) -> Stage[None]:
    recorder = run.recorder
    _measure_fixed_windows(run)
    yield from answer_replicates(run, run.held_out, range(run.settings.eval.replicates), next_attempts(run))
    if run.epoch:
        recorder.log(f"epoch {run.epoch}: {funnel(recorder.workspace, recorder.run.id, run.epoch)}")
    with recorder.workspace.writing():
        summary = "accuracy {accuracy:.1%}, completion {completion_rate:.1%}, mean length {mean_tokens:.0f}"
        recorder.log(f"epoch {run.epoch}: {summary.format(**recorder.score(run.epoch))}")
        for kind, message in epoch_alerts(recorder.workspace, recorder.run.id, run.epoch):
            recorder.alert(run.epoch, kind, message)


def answer_replicates(
    run: RunContext, items: list[Item], replicates: range, ahead: Sequence[Request] = ()
) -> Stage[None]:
    """Makes those that the checkpoint lacks."""
    made = run.recorder.answered(run.epoch)
    # The seeds leave out run and epoch, so that a changed answer comes from changed weights.
    asked = [
        (item, replicate, seed_from("evaluate", item.problem.key, replicate))
        for item in items
        for replicate in replicates
        if (item.id, replicate) not in made
    ]
    run.progress.begin(run.epoch, "evaluating", len(asked) + len(ahead))
    yield from answer(run, run.epoch, asked, ahead)


def _measure_fixed_windows(run: RunContext) -> None:
    """Each epoch trains on other failures, so only a fixed set shows the student nearing its teacher."""
    first_epoch, windows = run.recorder.first_windows(_FIXED_WINDOWS)
    pairs = [Pair(*window) for window in windows]
    if pairs:
        run.recorder.scores(run.epoch, fixed_kl=_mean_kl(run, run.student.policy, pairs))
    if pairs and run.epoch == first_epoch:
        run.recorder.scores(run.epoch - 1, fixed_kl=_mean_kl(run, BASE, pairs))


@torch.no_grad()
def _mean_kl(run: RunContext, policy: Policy, pairs: list[Pair]) -> float:
    def measure(_: Tensor, log_p_CV: Tensor, log_q_CV: Tensor) -> dict[str, Tensor]:
        return {"kl": kl_terms(log_p_CV, log_q_CV).sum(-1)}

    student, train = Speaker(run.base, policy), run.settings.train
    # In the batches that they were trained in, for which the frozen model's states are at hand.
    steps = (pairs[at : at + train.items_per_step] for at in range(0, len(pairs), train.items_per_step))
    measured = [compare(student, run.teacher.frozen, step, train.batch_tokens, measure) for step in steps]
    return float(torch.cat([each["kl"] for each in measured]).mean().clamp(min=0))
