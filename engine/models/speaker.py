"""A loaded model with one policy's weights in effect."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from engine.models.base import BaseModel
from engine.store.generations import BASE, Policy, Tokens


@dataclass(frozen=True)
class Speaker:
    base: BaseModel
    policy: Policy

    def states(self, rows: Sequence[tuple[Tokens, Tokens]]) -> torch.Tensor:
        if torch.is_grad_enabled():
            self.base.checkpoint_if_needed(
                len(rows) * max(len(context) + len(rest) for context, rest in rows)
            )
        elif self.policy.digest == BASE.digest and (kept := self.base.frozen_states.get(rows)) is not None:
            return kept
        with self.base.using(self.policy):
            states = self.base.head.inputs(rows)
        if self.policy.digest == BASE.digest:
            self.base.frozen_states.keep(rows, states)
        return states

    @torch.no_grad()
    def log_probabilities(self, context: Tokens, continuation: Tokens) -> list[float]:
        """Of each token of the continuation."""
        log_p_TV = self.base.head.log_probabilities(self.states([(context, continuation)]))
        return log_p_TV[range(len(continuation)), continuation].tolist()
