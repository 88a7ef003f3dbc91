"""Compare: the student's and the teacher's whole distributions at each token of a window."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor

from engine.fit.memory import CHUNK_TOKENS
from engine.models.batching import padded_batches
from engine.models.speaker import Speaker
from engine.store.generations import Tokens

# Few enough to stay in a processor's cache, and for malloc to reuse their memory.
_CPU_CHUNK_LOGITS = 1 << 22

# Takes the chunk's positions among all window tokens, log p and log q. Gives a row for each position.
Measure = Callable[[Tensor, Tensor, Tensor], dict[str, Tensor]]


@dataclass(frozen=True)
class Pair:
    """One window, after each of its two contexts."""

    student_context: Tokens
    teacher_context: Tokens
    window: Tokens

    def __len__(self) -> int:
        return max(len(self.student_context), len(self.teacher_context)) + len(self.window)


def compare(
    student: Speaker, teacher: Speaker, pairs: Sequence[Pair], batch_tokens: int, measure: Measure
) -> dict[str, Tensor]:
    """Returns the measures for all window tokens, end to end, in the order of `pairs`.

    The sum of a measure named `objective` is differentiated, through the student's prefix too.
    """
    starts = [0, *accumulate(len(pair.window) for pair in pairs)]
    # Models that share a tokenizer may pad their vocabularies to different sizes.
    vocabulary = min(student.base.vocabulary, teacher.base.vocabulary)
    chunks, order = [], []
    chunk = (
        min(CHUNK_TOKENS, _CPU_CHUNK_LOGITS // vocabulary) if student.base.device == "cpu" else CHUNK_TOKENS
    )
    for indices in padded_batches(range(len(pairs)), lambda index: len(pairs[index]), batch_tokens):
        with torch.no_grad():
            teacher_NH = teacher.states([(pairs[i].teacher_context, pairs[i].window) for i in indices])
        student_NH = student.states([(pairs[i].student_context, pairs[i].window) for i in indices])
        positions_N = torch.cat([torch.arange(starts[i], starts[i + 1]) for i in indices])
        gradients = []
        for at_C, ours_CH, theirs_CH in zip(
            *(each.detach().split(chunk) for each in (positions_N, student_NH, teacher_NH)),
            strict=True,
        ):
            log_p_CV = student.base.head.log_probabilities(ours_CH.requires_grad_(), vocabulary)
            with torch.no_grad():
                log_q_CV = teacher.base.head.log_probabilities(theirs_CH, vocabulary).to(log_p_CV.device)
            measured = measure(at_C, log_p_CV, log_q_CV)
            if "objective" in measured:
                gradients += torch.autograd.grad(measured["objective"].sum(), ours_CH)
            chunks.append({name: values.detach().cpu() for name, values in measured.items()})
        if gradients:
            student_NH.backward(torch.cat(gradients))
        order.append(positions_N)
    back_N = torch.cat(order).argsort()
    return {name: torch.cat([each[name] for each in chunks])[back_N] for name in chunks[0]}
