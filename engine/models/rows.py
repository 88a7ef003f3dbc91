"""Sequences that are being sampled, and the step that gives each its next token."""

import math
import random
from collections import defaultdict
from collections.abc import Callable

import torch

from engine.models.drawing import draw
from engine.models.sampling import Sampled, Tick, finish_of, room_for
from engine.store.generations import Request

Wanted = Callable[[Request], bool]


class Row:
    def __init__(self, request: Request, context: int) -> None:
        self.request, self._context, self.room = request, context, room_for(request, context)
        self.tokens: list[int] = []
        self.rng = random.Random(request.seed)
        self._openings = list(request.openings)

    @property
    def length(self) -> int:
        return len(self.request.prompt) + len(self.tokens)

    @property
    def longest(self) -> int:
        return len(self.request.prompt) + self.room

    def constrain(self, logits_BV: torch.Tensor, index: int) -> None:
        if not self._openings:
            return
        position, logits_V = len(self.tokens), logits_BV[index]
        if any(len(opening) == position for opening in self._openings):
            logits_V[list(self.request.sampling.stop_ids)] = -math.inf
            return
        allowed = list({opening[position] for opening in self._openings})
        kept = logits_V[allowed]
        logits_V.fill_(-math.inf)[allowed] = kept

    def append(self, token: int) -> None:
        position = len(self.tokens)
        self._openings = [o for o in self._openings if len(o) > position and o[position] == token]
        self.tokens.append(token)

    def result(self) -> Sampled | None:
        finish = finish_of(self.request, self.tokens, self._context)
        return Sampled(self.request, tuple(self.tokens), finish) if finish else None


def advance(rows: list[Row], logits_BV: torch.Tensor, wanted: Wanted) -> tuple[Tick, list[int]]:
    """Draws a token for each row. Also returns the indices of the rows that go on."""
    alike = defaultdict(list)
    for index, row in enumerate(rows):
        row.constrain(logits_BV, index)
        sampling = row.request.sampling
        alike[sampling.temperature, sampling.top_p, sampling.top_k].append(index)
    for indices in alike.values():
        uniforms = torch.tensor(
            [rows[i].rng.random() for i in indices], dtype=torch.float64, device=logits_BV.device
        )
        tokens = draw(
            logits_BV[indices] if len(alike) > 1 else logits_BV, uniforms, rows[indices[0]].request.sampling
        )
        for index, token in zip(indices, tokens.tolist(), strict=True):
            rows[index].append(token)
    results = [row.result() for row in rows]
    going = [index for index, row in enumerate(rows) if results[index] is None and wanted(row.request)]
    return Tick(len(rows), [result for result in results if result]), going
