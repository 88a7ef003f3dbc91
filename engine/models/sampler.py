"""The torch sampler: batched, with a seed for each sequence."""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
import transformers

from engine.models.base import BaseModel
from engine.models.batching import padded_batches
from engine.models.drawing import draw
from engine.models.sampling import Sampled, Tick, finish_of, room_for
from engine.store.generations import Policy, Request, Tokens

# Prompts enter in slices, so that the attention mask never grows with the square of their length.
_PREFILL_TOKENS = 512


class _Row:
    def __init__(self, request: Request, context: int) -> None:
        self.request, self._context, self.room = request, context, room_for(request, context)
        self.tokens: list[int] = []
        self.rng = random.Random(request.seed)
        self._openings = list(request.openings)

    def constrain(self, logits_V: torch.Tensor) -> None:
        if not self._openings:
            return
        position = len(self.tokens)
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


class TorchSampler:
    # Stored generations are reused only under the same name: raise the number when draws change.
    name = f"torch/1 (torch {torch.__version__}, transformers {transformers.__version__})"

    def __init__(self, model_of: Callable[[Policy], BaseModel], batch_tokens: int) -> None:
        self._model_of, self._batch_tokens = model_of, batch_tokens

    def sample(self, requests: Sequence[Request], wanted: Callable[[Request], bool]) -> Iterator[Tick]:
        rows = [_Row(request, self._model_of(request.policy).context) for request in requests]
        yield Tick(0, [too_long for row in rows if (too_long := row.result())])
        groups = defaultdict(list)
        for row in rows:
            if row.room > 0:
                groups[row.request.policy, replace(row.request.sampling, max_tokens=0)].append(row)
        for (policy, _), group in groups.items():
            with self._model_of(policy).using(policy) as model:
                for batch in padded_batches(
                    group, lambda r: len(r.request.prompt) + r.room, self._batch_tokens
                ):
                    if batch := [row for row in batch if wanted(row.request)]:
                        yield from _decode(model, batch, wanted)

    def close(self) -> None:
        """It holds nothing beyond a batch."""


@torch.inference_mode()
def _decode(model: Any, rows: list[_Row], wanted: Callable[[Request], bool]) -> Iterator[Tick]:
    def left_padded(lists: list[Tokens]) -> torch.Tensor:
        width = max(map(len, lists))
        return torch.tensor([(0,) * (width - len(row)) + row for row in lists], device=model.device)

    def forward(ids_BT: torch.Tensor, mask_BS: torch.Tensor, cache: Any) -> Any:
        positions_BT = (mask_BS.cumsum(-1) - 1).clamp_(min=0)[:, -ids_BT.shape[1] :]
        return model(
            input_ids=ids_BT,
            attention_mask=mask_BS,
            position_ids=positions_BT,
            cache=cache,
            use_cache=True,
            logits_to_keep=1,
        )

    prompts_BS = left_padded([row.request.prompt for row in rows])
    mask_BS = left_padded([(1,) * len(row.request.prompt) for row in rows])
    cache = None
    for start in range(0, prompts_BS.shape[1], _PREFILL_TOKENS):
        end = start + _PREFILL_TOKENS
        output = forward(prompts_BS[:, start:end], mask_BS[:, :end], cache)
        cache = output.cache
        yield Tick(0, [])
    while True:
        logits_BV = output.logits[:, -1]
        for row, logits_V in zip(rows, logits_BV, strict=True):
            row.constrain(logits_V)
        uniforms_B = torch.tensor(
            [row.rng.random() for row in rows], dtype=torch.float64, device=logits_BV.device
        )
        tokens_B = draw(logits_BV, uniforms_B, rows[0].request.sampling).to(model.device)
        for row, token in zip(rows, tokens_B.tolist(), strict=True):
            row.append(token)
        results = [row.result() for row in rows]
        yield Tick(len(rows), [result for result in results if result])
        going = [index for index, row in enumerate(rows) if results[index] is None and wanted(row.request)]
        if not going:
            return
        if len(going) < len(rows):
            going_B = torch.tensor(going, device=model.device)
            output.cache.reorder_cache(going_B)
            rows, tokens_B, mask_BS = [rows[index] for index in going], tokens_B[going_B], mask_BS[going_B]
        mask_BS = torch.nn.functional.pad(mask_BS, (0, 1), value=1)
        output = forward(tokens_B[:, None], mask_BS, output.cache)
