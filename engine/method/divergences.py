"""Divergences between the student's distribution p and the teacher's q, in nats, one value a position."""

import torch


def reverse_kl(log_p_NV: torch.Tensor, log_q_NV: torch.Tensor) -> torch.Tensor:
    """KL(p‖q). It stays in log space, so a probability that underflows leaves the gradient finite."""
    return (log_p_NV.exp() * (log_p_NV - log_q_NV)).sum(-1)
