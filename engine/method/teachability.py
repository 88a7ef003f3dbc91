"""TA-OPD's selection: tokens where the teacher disagrees, among candidates that the student also has."""

import math

import torch
from torch import Tensor

from engine.method.divergences import kl_terms

# A range this narrow is rounding error, which normalising would stretch to the whole of 0 to 1.
_CONSTANT = 1e-5


def disagreement_and_compatibility(log_p_NV: Tensor, log_q_NV: Tensor, top_k: int) -> Tensor:
    """Forward KL on the two sides' top tokens, renormalised; and the teacher's mass on the student's."""
    ours_NK, theirs_NK = (side.topk(min(top_k, side.shape[-1])).indices for side in (log_p_NV, log_q_NV))
    union_NU = torch.cat([ours_NK, theirs_NK], -1)
    shared_NK = (theirs_NK[:, :, None] == ours_NK[:, None, :]).any(-1)
    repeated_NU = torch.cat([torch.zeros_like(shared_NK), shared_NK], -1)
    log_p_NU, log_q_NU = (
        side.gather(-1, union_NU).masked_fill(repeated_NU, -1e30).log_softmax(-1)
        for side in (log_p_NV, log_q_NV)
    )
    return torch.stack([kl_terms(log_q_NU, log_p_NU).sum(-1), log_q_NV.gather(-1, ours_NK).exp().sum(-1)], -1)


def most_teachable(measures_N2: Tensor, share: float) -> Tensor:
    """Which of an optimiser step's tokens to train on. At least one is, and disagreement breaks ties."""
    disagreement_N, compatibility_N = measures_N2.double().unbind(-1)
    score_N = _normalised(disagreement_N) * _normalised(compatibility_N)
    order_N = disagreement_N.argsort(descending=True, stable=True)
    order_N = order_N[score_N[order_N].argsort(descending=True, stable=True)]
    chosen_N = torch.zeros_like(score_N, dtype=torch.bool)
    chosen_N[order_N[: max(1, math.ceil(round(share * len(score_N), 9)))]] = True
    return chosen_N


def _normalised(values_N: Tensor) -> Tensor:
    """A measure that is constant tells no token from another, so it leaves the choice to the other one."""
    low, high = values_N.quantile(0.05), values_N.quantile(0.95)
    return (
        ((values_N - low) / (high - low)).clamp(0, 1) if high - low > _CONSTANT else torch.ones_like(values_N)
    )
