"""What is kept of each window, so that the token lens needs no model."""

import math
from functools import cache
from typing import Any

from torch import Tensor

from engine.method.context import RunContext
from engine.method.rollout import Window

_CANDIDATES = 5


def candidates(side: str, log_p_NV: Tensor) -> dict[str, Tensor]:
    top = log_p_NV.topk(min(_CANDIDATES, log_p_NV.shape[-1]))
    return {f"{side}_ids": top.indices, f"{side}_probabilities": top.values.exp()}


def window_rows(run: RunContext, windows: list[Window], measured: dict[str, Tensor]) -> list[dict[str, Any]]:
    lengths = [len(window.generation.tokens) for window in windows]
    split = {name: values.split(lengths) for name, values in measured.items()}
    return [
        _row(run, window, {name: parts[index].tolist() for name, parts in split.items()})
        for index, window in enumerate(windows)
    ]


def _row(run: RunContext, window: Window, measured: dict[str, list[Any]]) -> dict[str, Any]:
    chat, lesson, updates = run.base.chat, window.lesson, run.student.updates
    piece = cache(chat.piece)

    def named(side: str) -> list[list[tuple[str, float | None]]]:
        positions = zip(measured[f"{side}_ids"], measured[f"{side}_probabilities"], strict=True)
        return [[(piece(id), _rounded(p)) for id, p in zip(*position, strict=True)] for position in positions]

    return {
        "attempt_id": lesson.attempt.id,
        "generation_id": window.generation.id,
        "step": run.step,
        "student_adapter": run.student.policy.digest,
        "cut_tokens": lesson.cut_tokens,
        "cut_offset": lesson.cut_offset,
        "prefix_age": updates - lesson.attempt.sampled_at,
        "window_age": None if window.sampled_at is None else updates - window.sampled_at,
        "tokens": len(window.generation.tokens),
        "hint": lesson.hint,
        "pieces": chat.pieces(window.generation.tokens, after_text=True),
        "kl": [_rounded(value) for value in measured["kl"]],
        "chosen": measured["chosen"],
        "student_top": named("student"),
        "teacher_top": named("teacher"),
        "teacher_text": chat.decode(lesson.teacher_context),
        "teacher_ids": lesson.teacher_context,
        "student_ids": lesson.student_context,
    }


def _rounded(value: float) -> float | None:
    """JSON has no NaN or infinity."""
    return round(max(value, 0.0), 6) if math.isfinite(value) else None
