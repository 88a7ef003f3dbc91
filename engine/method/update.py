"""Update: one optimiser step on the mean per-token divergence of a few windows."""

import math
import time
from collections.abc import Sequence
from statistics import fmean

import torch
from torch import Tensor

from engine.errors import UserError
from engine.method.compare import Pair, compare
from engine.method.context import RunContext
from engine.method.divergences import divergence_and_loss
from engine.method.rollout import Window
from engine.method.teachability import disagreement_and_compatibility, most_teachable
from engine.method.window_records import candidates, window_rows
from engine.models.speaker import Speaker
from engine.spec.settings import LossSettings

# Adam scales any gradient up to a full step, even one that is only rounding error.
NOISE_FLOOR = 1e-6


def update(run: RunContext, windows: list[Window]) -> None:
    began, student, settings = time.monotonic(), run.student, run.settings
    pairs = [Pair(w.lesson.student_context, w.lesson.teacher_context, w.generation.tokens) for w in windows]
    measured = accumulate_gradient(
        student.trainable, run.teacher.speaker, pairs, settings.loss, settings.train.batch_tokens
    )
    chosen_N, grad_norm = measured["chosen"], student.clip_gradient()
    loss = float(measured["loss"][chosen_N].mean())
    finite = math.isfinite(loss) and math.isfinite(grad_norm)
    is_noise = float(measured["kl"][chosen_N].mean()) < NOISE_FLOOR
    run.step += 1
    rows = window_rows(run, windows, measured)
    metrics = {
        "step": run.step,
        "epoch": run.epoch,
        "kl": 0.0 if is_noise else loss,
        "grad_norm": grad_norm,
        "entropy": float(measured["entropy"].mean()),
        "window_tokens": fmean(len(pair.window) for pair in pairs),
        "prefix_age": fmean(student.updates - window.lesson.attempt.sampled_at for window in windows),
        "tokens": int(chosen_N.sum()),
        "skipped": is_noise or not finite,
    }
    if not metrics["skipped"]:
        student.apply_gradient()
        run.teacher.follow()
    student.clear_gradient()
    run.recorder.step(metrics | {"seconds": time.monotonic() - began}, rows)
    if not finite:
        run.recorder.alert(
            run.epoch, "non-finite KL", f"the KL or its gradient was not finite at step {run.step}"
        )
        raise UserError(f"non-finite loss at step {run.step}; lower train.learning_rate")


def accumulate_gradient(
    student: Speaker, teacher: Speaker, pairs: Sequence[Pair], loss: LossSettings, batch_tokens: int
) -> dict[str, Tensor]:
    """Returns what was measured at each window token, before the update."""
    chosen_N = _choose_tokens(student, teacher, pairs, loss, batch_tokens)
    # One denominator for the step, so that the micro-batch split cannot change the gradient.
    weights_N = chosen_N / chosen_N.sum()

    def measure(at_C: Tensor, log_p_CV: Tensor, log_q_CV: Tensor) -> dict[str, Tensor]:
        kl_C, loss_C = divergence_and_loss(log_p_CV, log_q_CV, loss)
        objective_C = loss_C * weights_N[at_C].to(loss_C.device)
        with torch.no_grad():
            entropy_C = -(log_p_CV.exp() * log_p_CV).sum(-1)
            top = candidates("student", log_p_CV) | candidates("teacher", log_q_CV)
        return {"objective": objective_C, "loss": loss_C, "kl": kl_C, "entropy": entropy_C} | top

    return compare(student, teacher, pairs, batch_tokens, measure) | {"chosen": chosen_N}


@torch.no_grad()
def _choose_tokens(
    student: Speaker, teacher: Speaker, pairs: Sequence[Pair], loss: LossSettings, batch_tokens: int
) -> Tensor:
    """Teachability is ranked over the whole step, so it takes a pass of its own."""
    if loss.select == "all":
        return torch.ones(sum(len(pair.window) for pair in pairs), dtype=torch.bool)

    def measure(_: Tensor, log_p_CV: Tensor, log_q_CV: Tensor) -> dict[str, Tensor]:
        return {"both": disagreement_and_compatibility(log_p_CV, log_q_CV, loss.teachable_top_k)}

    return most_teachable(
        compare(student, teacher, pairs, batch_tokens, measure)["both"], loss.teachable_share
    )
