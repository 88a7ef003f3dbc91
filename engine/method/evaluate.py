"""Evaluate: the checkpoint answers the held-out problems."""

from statistics import fmean

import torch

from engine.analysis.alerts import epoch_alerts
from engine.analysis.funnel import funnel
from engine.method.attempt import answer
from engine.method.compare import Pair, compare
from engine.method.context import RunContext, Stage, seed_from
from engine.method.divergences import reverse_kl
from engine.store.generations import BASE, Policy

_FIXED_WINDOWS = 16


def evaluate(run: RunContext) -> Stage[None]:
    # The seeds leave out run and epoch, so that a changed answer comes from changed weights.
    asked = [
        (item, replicate, seed_from("evaluate", item.problem.key, replicate))
        for item in run.items["eval"] + run.items["dev"]
        for replicate in range(run.settings.eval.replicates)
    ]
    run.progress.begin(run.epoch, "evaluating", len(asked))
    _measure_fixed_windows(run)
    attempts = yield from answer(run, run.epoch, asked)
    held_out = [attempt for attempt in attempts if attempt.item.split == "eval"]
    dev = [attempt.correct for attempt in attempts if attempt.item.split == "dev"]
    accuracy = fmean(attempt.correct for attempt in held_out)
    completion = fmean(attempt.generation.finish == "stop" for attempt in held_out)
    tokens = fmean(len(attempt.generation.tokens) for attempt in held_out)
    recorder = run.recorder
    if run.epoch:
        recorder.log(f"epoch {run.epoch}: {funnel(recorder.workspace, recorder.run.id, run.epoch)}")
    recorder.log(
        f"epoch {run.epoch}: accuracy {accuracy:.1%}, completion {completion:.1%}, mean length {tokens:.0f}"
    )
    with recorder.workspace.writing():
        recorder.scores(
            run.epoch,
            accuracy=accuracy,
            completion_rate=completion,
            mean_tokens=tokens,
            dev_accuracy=fmean(dev) if dev else None,
        )
        for kind, message in epoch_alerts(recorder.workspace, recorder.run.id, run.epoch):
            recorder.alert(run.epoch, kind, message)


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
    batches = compare(run.base, policy, pairs, run.settings.train.batch_tokens)
    return float(
        torch.cat([reverse_kl(batch.log_p_NV, batch.log_q_NV) for batch in batches]).mean().clamp(min=0)
    )
