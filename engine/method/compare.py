"""Compare: the student's and the teacher's whole distributions at each token of a window."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from engine.models.base import BaseModel
from engine.models.batching import padded_batches
from engine.store.generations import BASE, Policy, Tokens


@dataclass(frozen=True)
class Pair:
    """One window, after each of its two contexts."""

    student_context: Tokens
    teacher_context: Tokens
    window: Tokens

    def __len__(self) -> int:
        return max(len(self.student_context), len(self.teacher_context)) + len(self.window)


@dataclass(frozen=True)
class Comparison:
    """A micro-batch. N counts the window tokens of its pairs, end to end."""

    indices: list[int]
    log_p_NV: torch.Tensor
    log_q_NV: torch.Tensor


def compare(
    base: BaseModel, student: Policy, pairs: Sequence[Pair], batch_tokens: int
) -> Iterator[Comparison]:
    """`log_p_NV` carries a gradient, through the prefix too, unless the caller has turned that off."""
    for indices in padded_batches(range(len(pairs)), lambda index: len(pairs[index]), batch_tokens):
        batch = [pairs[index] for index in indices]
        with torch.no_grad(), base.using(BASE) as model:
            log_q_NV = log_probabilities(model, [(pair.teacher_context, pair.window) for pair in batch])
        with base.using(student) as model:
            log_p_NV = log_probabilities(model, [(pair.student_context, pair.window) for pair in batch])
        yield Comparison(indices, log_p_NV, log_q_NV)


def log_probabilities(model: Any, rows: Sequence[tuple[Tokens, Tokens]]) -> torch.Tensor:
    """For each (context, continuation), the distribution from which each continuation token is drawn."""
    inputs = [torch.tensor(context + continuation[:-1]) for context, continuation in rows]
    # Padding on the right needs no mask: under causal attention no real token sees it.
    ids_BS = torch.nn.utils.rnn.pad_sequence(inputs, batch_first=True)
    scored_BS = torch.zeros_like(ids_BS, dtype=torch.bool)
    for scored_S, (context, continuation) in zip(scored_BS, rows, strict=True):
        scored_S[len(context) - 1 : len(context) - 1 + len(continuation)] = True
    logits_NV: torch.Tensor = model(
        input_ids=ids_BS.to(model.device), logits_to_keep=scored_BS, use_cache=False
    ).logits
    return logits_NV.log_softmax(-1, dtype=torch.float32)
