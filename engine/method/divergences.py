"""Divergences between the student's distribution p and the teacher's q, in nats.

Each gives its terms, one for each vocabulary entry, since OPSD caps them before they are summed.
All stay in log space, so a probability that underflows leaves the gradient finite.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from engine.spec.settings import LossSettings


def kl_terms(log_a_NV: Tensor, log_b_NV: Tensor) -> Tensor:
    """Of KL(a‖b)."""
    return log_a_NV.exp() * (log_a_NV - log_b_NV)


def _jsd_terms(log_p_NV: Tensor, log_q_NV: Tensor, loss: LossSettings) -> Tensor:
    beta = loss.jsd_beta
    log_m_NV = torch.logaddexp(log_q_NV + math.log(beta), log_p_NV + math.log1p(-beta))
    return beta * kl_terms(log_q_NV, log_m_NV) + (1 - beta) * kl_terms(log_p_NV, log_m_NV)


_TERMS: dict[str, Callable[[Tensor, Tensor, LossSettings], Tensor]] = {
    "reverse_kl": lambda log_p, log_q, _: kl_terms(log_p, log_q),
    "forward_kl": lambda log_p, log_q, _: kl_terms(log_q, log_p),
    "jsd": _jsd_terms,
}


def divergence_and_loss(log_p_NV: Tensor, log_q_NV: Tensor, loss: LossSettings) -> tuple[Tensor, Tensor]:
    """At each position. They differ only under a clip, which can make the loss negative."""
    terms_NV = _TERMS[loss.divergence](log_p_NV, log_q_NV, loss)
    divergence_N = terms_NV.sum(-1)
    return divergence_N, divergence_N if loss.clip is None else terms_NV.clamp(max=loss.clip).sum(-1)
