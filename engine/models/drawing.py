"""Turns logits and one uniform number a row into tokens."""

import torch

from engine.errors import UserError
from engine.store.generations import Sampling

_BLOCK = 256


def draw(logits_BV: torch.Tensor, uniforms_B: torch.Tensor, sampling: Sampling) -> torch.Tensor:
    """Inverse-CDF sampling in vocabulary order. Nothing but `sampling` truncates the distribution."""
    best_B1 = logits_BV.detach().amax(-1, keepdim=True).float()
    if not best_B1.isfinite().all():
        raise UserError("the model's output is not finite; lower train.learning_rate")
    if sampling.temperature == 0:
        return logits_BV.argmax(-1)
    weights_BV = (logits_BV.detach() - best_B1).div_(sampling.temperature).exp_()
    if sampling.top_k:
        least_B1 = weights_BV.topk(min(sampling.top_k, weights_BV.shape[-1])).values[:, -1:]
        weights_BV.masked_fill_(weights_BV < least_B1, 0)
    if sampling.top_p < 1:
        ordered_BV = weights_BV.sort(descending=True).values
        mass_BV = ordered_BV.cumsum(-1, dtype=torch.float64)
        last_B1 = torch.searchsorted(mass_BV, sampling.top_p * mass_BV[:, -1:])
        weights_BV.masked_fill_(weights_BV < ordered_BV.gather(-1, last_B1), 0)
    # First the block, then the token in it: a running sum over all of a large vocabulary is slow.
    blocks_BNK = torch.nn.functional.pad(weights_BV, (0, -weights_BV.shape[-1] % _BLOCK)).unflatten(
        -1, (-1, _BLOCK)
    )
    block_B, within_B = _invert(blocks_BNK.sum(-1), uniforms_B)
    return block_B * _BLOCK + _invert(blocks_BNK[range(len(block_B)), block_B], within_B)[0]


def _invert(weights_BN: torch.Tensor, uniforms_B: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The entry whose interval holds each number, and how far into that interval the number lies."""
    # In float32 a running sum near 1 would swallow the tail.
    ends_BN = weights_BN.cumsum(-1, dtype=torch.float64)
    target_B1 = uniforms_B[:, None] * ends_BN[:, -1:]
    index_B1 = torch.searchsorted(ends_BN, target_B1, right=True)
    left_B1 = (ends_BN.gather(-1, index_B1) - target_B1) / weights_BN.gather(-1, index_B1)
    return index_B1[:, 0], (1 - left_B1[:, 0]).clamp(0, 1 - 1e-12)
