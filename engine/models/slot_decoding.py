"""Decodes with no padding and a full batch: a finished sequence's slot goes to one that is waiting."""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, groupby
from typing import Any

import torch
from torch import Tensor

from engine.models.base import BaseModel
from engine.models.mixed_adapters import MixedAdapters
from engine.models.rows import Row, Wanted, advance
from engine.models.sampling import Tick
from engine.models.slot_cache import SLOT_ATTENTION, Attention, SlotCache
from engine.store.generations import BASE

_PREFILL_TOKENS = 1024
# Each row has a vocabulary of logits, several times over while its token is drawn.
_MOST_SLOTS = 256


def can_use_slots(base: BaseModel) -> bool:
    return not base.has_expert_adapters and _gives_the_models_own_logits(base)


@torch.inference_mode()
def decode_in_slots(base: BaseModel, rows: list[Row], batch_tokens: int, wanted: Wanted) -> Iterator[Tick]:
    # Long ones first, so that none is left to finish alone; replicates side by side, to share a prompt.
    waiting = deque(sorted(rows, key=lambda row: (-row.longest, _source(row))))
    capacity = waiting[0].longest
    slots = max(1, min(len(rows), batch_tokens // capacity, _MOST_SLOTS))
    stored, active = SlotCache(slots, capacity), list[Row]()
    adapters = MixedAdapters(
        base.model, sorted({name for row in rows if (name := row.request.policy.adapter)})
    )
    with adapters.in_effect():
        while active or waiting:
            logits = []
            if active:
                adapters.assign([row.request.policy.adapter for row in active])
                attention = stored.decoding([row.length for row in active], base.model.device)
                ids, positions = [[row.tokens[-1]] for row in active], [[row.length - 1] for row in active]
                logits.append(_forward(base.model, ids, positions, attention, 1))
            while entering := _next_to_enter(waiting, slots - len(active), wanted):
                logits.append(_prefill(base.model, entering, len(active), stored, adapters))
                active += entering
                yield Tick(0, [])
            if active:
                tick, going = advance(active, torch.cat(logits), wanted)
                yield tick
                active = _close_ranks(active, going, stored)


def _source(row: Row) -> tuple[str, tuple[int, ...]]:
    return row.request.policy.adapter or "", row.request.prompt


def _next_to_enter(waiting: deque[Row], free: int, wanted: Wanted) -> list[Row]:
    entering: list[Row] = []
    tokens = 0
    while waiting and len(entering) < free:
        if not entering or _source(waiting[0]) != _source(entering[-1]):
            if entering and tokens + waiting[0].length > _PREFILL_TOKENS:
                break
            tokens += waiting[0].length
        if wanted((row := waiting.popleft()).request):
            entering.append(row)
    return entering


def _prefill(
    model: Any, rows: list[Row], first_slot: int, stored: SlotCache, adapters: MixedAdapters
) -> Tensor:
    """Rows with the same prompt and adapter pass through the model once."""
    twins = [list(group) for _, group in groupby(range(len(rows)), lambda index: _source(rows[index]))]
    leaders = [rows[group[0]] for group in twins]
    adapters.assign([row.request.policy.adapter for row in leaders for _ in row.request.prompt])
    attention = stored.prefilling([(first_slot + group[0], rows[group[0]].length) for group in twins])
    ids = [token for row in leaders for token in row.request.prompt]
    positions = [position for row in leaders for position in range(row.length)]
    ends = [end - 1 for end in accumulate(row.length for row in leaders)]
    logits_UV = _forward(model, [ids], [positions], attention, ends)
    for leader, *followers in twins:
        for index in followers:
            stored.copy(first_slot + leader, first_slot + index, rows[leader].length)
    return logits_UV[[number for number, group in enumerate(twins) for _ in group]]


def _close_ranks(active: list[Row], going: list[int], stored: SlotCache) -> list[Row]:
    """Moves the last rows into the slots that came free, so that those in use stay first."""
    kept, staying = active[: len(going)], set(going)
    holes = (slot for slot in range(len(going)) if slot not in staying)
    for hole, slot in zip(holes, (slot for slot in going if slot >= len(going)), strict=True):
        stored.copy(slot, hole, active[slot].length)
        kept[hole] = active[slot]
    return kept


def _forward(
    model: Any,
    ids: list[list[int]],
    positions: list[list[int]],
    attention: Attention,
    keep: int | Sequence[int],
) -> Tensor:
    own = model.config._attn_implementation
    model.config._attn_implementation = SLOT_ATTENTION
    try:
        logits: Tensor = model(
            input_ids=torch.tensor(ids, device=model.device),
            position_ids=torch.tensor(positions, device=model.device),
            use_cache=False,
            logits_to_keep=keep if isinstance(keep, int) else torch.tensor(keep),
            slot_attention=attention,
        ).logits
    finally:
        model.config._attn_implementation = own
    return logits.flatten(0, 1)


@cache
@torch.inference_mode()
def _gives_the_models_own_logits(base: BaseModel) -> bool:
    """Tried on the model, since any layer that keeps a state of its own would be given none here."""
    config, stored = base.model.config, SlotCache(2, 8)
    text = config.get_text_config()
    # What sets in only with length would pass a short trial. Rotary scaling by length is one such thing.
    by_length = (getattr(text, "rope_parameters", None) or {}).get("rope_type") in ("dynamic", "longrope")
    is_local = set(getattr(text, "layer_types", None) or ()) - {"full_attention"}
    if by_length or is_local or len(set(getattr(base.model, "hf_device_map", {}).values())) > 1:
        return False
    with base.using(BASE) as model:
        expected_2V = (
            model(input_ids=torch.tensor([[9, 8, 7, 6, 5]], device=model.device)).logits[0, -2:].float()
        )
        try:
            prefilled = _forward(
                model, [[3, 4, 9, 8, 7, 6]], [[0, 1, 0, 1, 2, 3]], stored.prefilling([(1, 2), (0, 4)]), 1
            )
            decoded = _forward(model, [[5]], [[4]], stored.decoding([5], model.device), 1)
        except Exception:
            return False
    error = (torch.cat([prefilled, decoded]) - expected_2V).norm() / expected_2V.norm()
    return bool(error < (0.05 if base.dtype == "bfloat16" else 1e-4))
