"""Turns logits and one uniform number a row into tokens."""

import torch

from engine.errors import UserError
from engine.store.generations import Sampling


def draw(logits_BV: torch.Tensor, uniforms_B: torch.Tensor, sampling: Sampling) -> torch.Tensor:
    """Inverse-CDF sampling in vocabulary order. Nothing but `sampling` truncates the distribution."""
    best = logits_BV.detach().max(-1)
    if not best.values.isfinite().all():
        raise UserError("the model's output is not finite; lower train.learning_rate")
    if sampling.temperature == 0:
        return best.indices
    weights_BV = ((logits_BV.detach().float() - best.values[:, None]) / sampling.temperature).exp_()
    if sampling.top_k:
        least_B1 = weights_BV.topk(min(sampling.top_k, weights_BV.shape[-1])).values[:, -1:]
        weights_BV.masked_fill_(weights_BV < least_B1, 0)
    if sampling.top_p < 1:
        ordered_BV = weights_BV.sort(descending=True).values
        mass_BV = ordered_BV.cumsum(-1, dtype=torch.float64)
        last_B1 = torch.searchsorted(mass_BV, sampling.top_p * mass_BV[:, -1:])
        weights_BV.masked_fill_(weights_BV < ordered_BV.gather(-1, last_B1), 0)
    # In float32 a running sum near 1 would swallow the tail of a large vocabulary.
    cdf_BV = weights_BV.cumsum(-1, dtype=torch.float64)
    return torch.searchsorted(cdf_BV, uniforms_B[:, None] * cdf_BV[:, -1:], right=True)[:, 0]
