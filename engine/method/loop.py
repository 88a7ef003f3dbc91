"""Fin-SD, an epoch at a time."""

import random

from engine.method.attempt import attempt
from engine.method.checkpoints import restore, save_checkpoint
from engine.method.context import RunContext, Stage
from engine.method.evaluate import evaluate
from engine.method.filter import keep_teachable
from engine.method.locate import locate
from engine.method.rollout import roll_out
from engine.method.update import update


def fin_sd(run: RunContext) -> Stage[None]:
    evaluated = restore(run)
    if not evaluated:
        yield from evaluate(run)
    while run.epoch < run.settings.epochs:
        run.epoch += 1
        attempts = yield from attempt(run)
        diagnoses = yield from locate(run, attempts)
        lessons = yield from keep_teachable(run, diagnoses)
        random.Random(run.seed("order")).shuffle(lessons)
        run.progress.begin(run.epoch, "training", len(lessons))
        size = run.settings.train.items_per_step
        for start in range(0, len(lessons), size):
            windows = yield from roll_out(run, lessons[start : start + size])
            update(run, windows)
        save_checkpoint(run)
        yield from evaluate(run)
