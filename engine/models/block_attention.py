"""Exact attention, a block of queries at a time, so that its memory is linear in the length.

GPT-OSS needs it: its eager attention keeps every score, which is 8 GiB a tensor at 8,000 tokens, and the
fused kernels have not all had a backward pass for its sinks. In bfloat16 on a CPU it is also the fastest.
"""

from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import flash_attention_mask

from engine.fit.memory import ATTENTION_SCORES

BLOCK_ATTENTION = "finsd_blocks"
_MOST_QUERIES = {"cpu": 256, "cuda": 512}


def block_attention(
    module: Any,
    query_BHTD: Tensor,
    key_BKSD: Tensor,
    value_BKSD: Tensor,
    attention_mask: Tensor | None,
    scaling: float | None = None,
    s_aux: Tensor | None = None,
    sliding_window: int | None = None,
    packed_lengths: list[int] | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """The queries are the last T of the S positions. The mask, if any, says which positions are padding.

    With `packed_lengths`, the row holds sequences of those lengths end to end.
    """
    if packed_lengths:
        parts = (each.split(packed_lengths, 2) for each in (query_BHTD, key_BKSD, value_BKSD))
        apart = [
            block_attention(module, query, key, value, None, scaling, s_aux, sliding_window)[0]
            for query, key, value in zip(*parts, strict=True)
        ]
        return torch.cat(apart, 1), None
    (batch, heads, queries, width), keys = query_BHTD.shape, key_BKSD.shape[2]
    reach, most = sliding_window or keys, _MOST_QUERIES[key_BKSD.device.type]
    block = max(1, min(most, ATTENTION_SCORES // (batch * heads * min(keys, reach + most))))

    def attend(query: Tensor, key: Tensor, value: Tensor, real_BS: Tensor | None) -> Tensor:
        count, seen = query.shape[2], key.shape[2]
        hidden = key.new_ones(count, seen, dtype=torch.bool)
        hidden = hidden.triu(seen - count + 1) | hidden.tril(seen - count - reach)
        if real_BS is not None:
            hidden = hidden | ~real_BS.to(key.device, torch.bool)[:, None, None]
        # Query heads that share a key head are folded into its rows, so keys are never repeated.
        scores = (query * (scaling or width**-0.5)).reshape(batch, key.shape[1], -1, width) @ key.mT
        weights = attention_weights(scores.view(batch, heads, count, seen) + penalty(hidden, scores), s_aux)
        mixed = weights.to(value.dtype).reshape(batch, key.shape[1], -1, seen) @ value
        return mixed.view(batch, heads, count, -1)

    outputs = []
    for start in range(0, queries, block):
        first = keys - queries + start
        span = slice(max(0, first - reach + 1), min(first + block, keys))
        real_BS = None if attention_mask is None else attention_mask[:, span]
        inputs = (
            query_BHTD[:, :, start : start + block],
            key_BKSD[:, :, span],
            value_BKSD[:, :, span],
            real_BS,
        )
        outputs.append(
            checkpoint(attend, *inputs, use_reentrant=False) if torch.is_grad_enabled() else attend(*inputs)
        )
    return torch.cat([output.transpose(1, 2) for output in outputs], 1), None


def penalty(hidden: Tensor, scores: Tensor) -> Tensor:
    """To be added to the scores. It is finite, since a query in the padding sees nothing."""
    return scores.new_zeros(hidden.shape).masked_fill_(hidden, torch.finfo(scores.dtype).min / 2)


def attention_weights(scores_BHTS: Tensor, sinks_H: Tensor | None) -> Tensor:
    if sinks_H is None:
        return scores_BHTS.softmax(-1)
    sinks_BHT1 = sinks_H.to(scores_BHTS.dtype)[:, None, None].expand(*scores_BHTS.shape[:3], 1)
    return torch.cat([scores_BHTS, sinks_BHT1], -1).softmax(-1)[..., :-1]


AttentionInterface.register(BLOCK_ATTENTION, block_attention)
AttentionMaskInterface.register(BLOCK_ATTENTION, flash_attention_mask)
