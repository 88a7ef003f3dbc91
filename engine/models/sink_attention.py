"""GPT-OSS's attention, a block of queries at a time.

Its eager attention keeps every score, which is 8 GiB a tensor at 8,000 tokens, and the fused kernels have not
all had a backward pass for the sinks. This one is exact, and its memory is linear in the length.
"""

from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import flash_attention_mask

from engine.fit.memory import ATTENTION_SCORES

SINK_ATTENTION = "finsd_sinks"
_MOST_QUERIES = 512


def sink_attention(
    module: Any,
    query_BHTD: Tensor,
    key_BKSD: Tensor,
    value_BKSD: Tensor,
    attention_mask: Tensor | None,
    scaling: float,
    s_aux: Tensor,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """The queries are the last T of the S positions. The mask, if any, says which positions are padding."""
    (batch, heads, queries, _width), keys = query_BHTD.shape, key_BKSD.shape[2]
    reach = sliding_window or keys
    block = max(1, min(_MOST_QUERIES, ATTENTION_SCORES // (batch * heads * min(keys, reach + _MOST_QUERIES))))

    def attend(query: Tensor, key: Tensor, value: Tensor, real_BS: Tensor | None) -> Tensor:
        count, seen = query.shape[2], key.shape[2]
        behind_TS = torch.arange(seen - count, seen, device=key.device)[:, None] - torch.arange(
            seen, device=key.device
        )
        hidden = (behind_TS < 0) | (behind_TS >= reach)
        if real_BS is not None:
            hidden = hidden | ~real_BS.to(key.device, torch.bool)[:, None, None]
        # Query heads that share a key head are folded into its rows, so keys are never repeated.
        scores = (query.reshape(batch, key.shape[1], -1, query.shape[3]) @ key.mT).view(
            batch, heads, count, seen
        )
        scores = (scores.float() * scaling).masked_fill(hidden, -torch.inf)
        sinks = s_aux.float().view(1, heads, 1, 1).expand(batch, -1, count, -1)
        weights = torch.cat([scores, sinks], -1).softmax(-1)[..., :-1].to(value.dtype)
        return (weights.reshape(batch, key.shape[1], -1, seen) @ value).view(batch, heads, count, -1)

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
    return torch.cat(outputs, 2).transpose(1, 2), None


AttentionInterface.register(SINK_ATTENTION, sink_attention)
AttentionMaskInterface.register(SINK_ATTENTION, flash_attention_mask)
