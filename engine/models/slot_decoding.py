"""Decodes with no padding and a full batch: a finished sequence's slot goes to one that is waiting."""

from collections import deque
from collections.abc import Iterator
from itertools import takewhile
from operator import eq

import torch

from engine.models.base import BaseModel
from engine.models.mixed_adapters import MixedAdapters
from engine.models.rows import Row, Wanted, advance
from engine.models.sampling import Tick
from engine.models.slot_cache import Prompt, SlotCache

_PREFILL_TOKENS = 1024
# Each row has a vocabulary of logits, several times over while its token is drawn.
_MOST_SLOTS = 256


def can_use_slots(base: BaseModel) -> bool:
    return base.takes_our_attention and not base.has_expert_adapters


@torch.inference_mode()
def decode_in_slots(base: BaseModel, rows: list[Row], batch_tokens: int, wanted: Wanted) -> Iterator[Tick]:
    # Large budgets first, so that none is left to finish alone; prompts that begin alike side by side.
    waiting = deque(sorted(rows, key=lambda row: (-row.room, _adapter(row) or "", row.request.prompt)))
    page = base.shape.head_dim
    capacity = -(-max(row.longest for row in rows) // page) * page
    slots = _Slots(max(1, min(len(rows), batch_tokens // capacity, _MOST_SLOTS)))
    stored, active = SlotCache(base.model, len(slots.free), capacity), dict[int, Row]()
    adapters = MixedAdapters(base.model, sorted({name for row in rows if (name := _adapter(row))}))
    with adapters.in_effect():
        while active or waiting:
            logits = []
            if going := list(active.values()):
                adapters.assign([_adapter(row) for row in going])
                tokens, lengths = [row.tokens[-1] for row in going], [row.length for row in going]
                logits.append(stored.decode(list(active), tokens, lengths))
            while entering := slots.admit(waiting, wanted):
                adapters.assign([_adapter(row) for row, p in entering for _ in p.tokens[p.shared :]])
                logits.append(stored.prefill([prompt for _, prompt in entering]))
                active |= {prompt.slot: row for row, prompt in entering}
                yield Tick(0, [])
            if active:
                tick, staying = advance(list(active.values()), torch.cat(logits), wanted)
                yield tick
                held = list(active)
                active = {held[index]: active[held[index]] for index in staying}
                slots.free += (slot for slot in held if slot not in active)


def _adapter(row: Row) -> str | None:
    return row.request.policy.adapter


class _Slots:
    """Deals out slots. What a prompt shares with the one before it is copied from that one's slot."""

    def __init__(self, count: int) -> None:
        self.free = list(range(count))
        self._last: tuple[Row, Prompt] | None = None

    def admit(self, waiting: deque[Row], wanted: Wanted) -> list[tuple[Row, Prompt]]:
        entering, tokens = [], 0
        while waiting and self.free and tokens < _PREFILL_TOKENS:
            if wanted((row := waiting.popleft()).request):
                prompt = self._prompt(row)
                self._last = row, prompt
                entering.append(self._last)
                tokens += len(prompt.tokens) - prompt.shared
        return entering

    def _prompt(self, row: Row) -> Prompt:
        slot, tokens = self.free.pop(), row.request.prompt
        if self._last is None or _adapter(self._last[0]) != _adapter(row):
            return Prompt(slot, tokens, donor=slot)
        donor = self._last[1]
        # The last token is always computed, for its logits.
        shared = sum(takewhile(bool, map(eq, donor.tokens, tokens[:-1])))
        return Prompt(slot, tokens, shared, donor.slot)
