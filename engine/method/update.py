"""Update: one optimiser step on the mean per-token reverse KL of a few windows."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import Any

import torch

from engine.analysis.alerts import NOISE_FLOOR
from engine.errors import UserError
from engine.method.compare import Pair, compare
from engine.method.context import RunContext
from engine.method.divergences import reverse_kl
from engine.method.rollout import Window
from engine.models.base import BaseModel
from engine.store.generations import Policy

_CANDIDATES = 5

Candidates = list[list[tuple[int, float]]]


@dataclass(frozen=True)
class Measured:
    """One window before the update, with an entry for each of its tokens."""

    kl: list[float]
    entropy: list[float]
    student_top: Candidates
    teacher_top: Candidates


def update(run: RunContext, windows: list[Window]) -> None:
    began, student = time.monotonic(), run.student
    pairs = [Pair(w.lesson.student_context, w.lesson.teacher_context, w.generation.tokens) for w in windows]
    measured = accumulate_gradient(run.base, student.trainable, pairs, run.settings.train.batch_tokens)
    kl = fmean(value for window in measured for value in window.kl)
    grad_norm = student.clip_gradient()
    finite = math.isfinite(kl) and math.isfinite(grad_norm)
    skipped = not finite or kl < NOISE_FLOOR
    run.step += 1
    rows = [_window_row(run, window, measures) for window, measures in zip(windows, measured, strict=True)]
    metrics = {
        "step": run.step,
        "epoch": run.epoch,
        "kl": max(kl, 0.0),
        "grad_norm": grad_norm,
        "entropy": fmean(value for window in measured for value in window.entropy),
        "window_tokens": fmean(len(pair.window) for pair in pairs),
        "prefix_age": fmean(student.updates - window.lesson.attempt.sampled_at for window in windows),
        "tokens": sum(len(pair.window) for pair in pairs),
        "skipped": skipped,
    }
    if not skipped:
        student.apply_gradient()
    student.clear_gradient()
    run.recorder.step(metrics | {"seconds": time.monotonic() - began}, rows)
    if not finite:
        run.recorder.alert(
            run.epoch, "non-finite KL", f"the KL or its gradient was not finite at step {run.step}"
        )
        raise UserError(
            f"non-finite loss at step {run.step}; lower train.learning_rate or set model.dtype=float32"
        )


def accumulate_gradient(
    base: BaseModel, student: Policy, pairs: Sequence[Pair], batch_tokens: int
) -> list[Measured]:
    # One denominator for the step, so that the micro-batch split cannot change the gradient.
    token_count = sum(len(pair.window) for pair in pairs)
    measured = {}
    for batch in compare(base, student, pairs, batch_tokens):
        kl_N = reverse_kl(batch.log_p_NV, batch.log_q_NV)
        (kl_N.sum() / token_count).backward()
        log_p_NV = batch.log_p_NV.detach()
        entropy_N = -(log_p_NV.exp() * log_p_NV).sum(-1)
        columns: tuple[list[Any], ...] = (
            kl_N.tolist(),
            entropy_N.tolist(),
            _candidates(log_p_NV),
            _candidates(batch.log_q_NV),
        )
        start = 0
        for index in batch.indices:
            end = start + len(pairs[index].window)
            measured[index], start = Measured(*(column[start:end] for column in columns)), end
    return [measured[index] for index in range(len(pairs))]


def _candidates(log_p_NV: torch.Tensor) -> Candidates:
    top = log_p_NV.topk(min(_CANDIDATES, log_p_NV.shape[-1]))
    return [
        list(zip(*row, strict=True))
        for row in zip(top.indices.tolist(), top.values.exp().tolist(), strict=True)
    ]


def _window_row(run: RunContext, window: Window, measured: Measured) -> dict[str, object]:
    chat, lesson = run.base.chat, window.lesson
    piece = cache(chat.piece)

    def named(candidates: Candidates) -> list[list[tuple[str, float | None]]]:
        return [[(piece(token), _rounded(p)) for token, p in position] for position in candidates]

    return {
        "attempt_id": lesson.attempt.id,
        "generation_id": window.generation.id,
        "step": run.step,
        "cut_tokens": lesson.cut_tokens,
        "cut_offset": lesson.cut_offset,
        "prefix_age": run.student.updates - lesson.attempt.sampled_at,
        "window_age": run.student.updates - window.sampled_at,
        "tokens": len(window.generation.tokens),
        "hint": lesson.hint,
        "pieces": chat.pieces(lesson.student_context[-1:] + window.generation.tokens)[1:],
        "kl": [_rounded(value) for value in measured.kl],
        "student_top": named(measured.student_top),
        "teacher_top": named(measured.teacher_top),
        "teacher_text": chat.decode(lesson.teacher_context),
        "teacher_ids": lesson.teacher_context,
    }


def _rounded(value: float) -> float | None:
    """JSON has no NaN or infinity."""
    return round(max(value, 0.0), 6) if math.isfinite(value) else None
