"""Decodes with the model's own cache and attention, which works for any architecture."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import torch

from engine.models.base import BaseModel
from engine.models.batching import padded_batches
from engine.models.rows import Row, Wanted, advance
from engine.models.sampling import Tick
from engine.store.generations import Tokens

# Prompts enter in slices, so that the attention mask never grows with the square of their length.
_PREFILL_TOKENS = 512


def decode_padded(base: BaseModel, rows: list[Row], batch_tokens: int, wanted: Wanted) -> Iterator[Tick]:
    by_policy = defaultdict(list)
    for row in rows:
        by_policy[row.request.policy].append(row)
    for policy, group in by_policy.items():
        with base.using(policy) as model:
            for batch in padded_batches(group, lambda row: row.longest, batch_tokens):
                if batch := [row for row in batch if wanted(row.request)]:
                    yield from _decode(model, batch, wanted)


@torch.inference_mode()
def _decode(model: Any, rows: list[Row], wanted: Wanted) -> Iterator[Tick]:
    def left_padded(lists: list[Tokens]) -> torch.Tensor:
        width = max(map(len, lists))
        return torch.tensor([(0,) * (width - len(row)) + row for row in lists], device=model.device)

    def forward(ids_BT: torch.Tensor, mask_BS: torch.Tensor, cache: Any) -> Any:
        positions_BT = (mask_BS.cumsum(-1) - 1).clamp_(min=0)[:, -ids_BT.shape[1] :]
        inputs = {"input_ids": ids_BT, "attention_mask": mask_BS, "position_ids": positions_BT}
        return model(**inputs, cache=cache, use_cache=True, logits_to_keep=1)

    prompts_BS = left_padded([row.request.prompt for row in rows])
    mask_BS = left_padded([(1,) * len(row.request.prompt) for row in rows])
    cache = None
    for start in range(0, prompts_BS.shape[1], _PREFILL_TOKENS):
        end = start + _PREFILL_TOKENS
        output = forward(prompts_BS[:, start:end], mask_BS[:, :end], cache)
        cache = output.cache
        yield Tick(0, [])
    while True:
        tick, going = advance(rows, output.logits[:, -1], wanted)
        yield tick
        if not going:
            return
        if len(going) < len(rows):
            going_B = torch.tensor(going, device=model.device)
            output.cache.reorder_cache(going_B)
            rows, mask_BS = [rows[index] for index in going], mask_BS[going_B]
        mask_BS = torch.nn.functional.pad(mask_BS, (0, 1), value=1)
        output = forward(left_padded([(row.tokens[-1],) for row in rows]), mask_BS, output.cache)
