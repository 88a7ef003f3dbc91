"""A key-value cache that is allocated once, with a slot for each sequence, and attention over it.

A slot is a run of square pages: as many positions as a head is wide. Keys are stored transposed, so both
products of one token's attention are weighted sums of a page's rows. `embedding_bag` makes those for all
slots in one call, reads no page past a sequence's end, and on a CPU is five times as fast as SDPA.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag
from transformers import AttentionInterface

from engine.models.block_attention import attention_weights, block_attention, penalty

_SLOT_ATTENTION = "finsd_slots"

Attention = Callable[..., Tensor]


@dataclass(frozen=True)
class Prompt:
    slot: int
    tokens: Sequence[int]
    shared: int = 0
    """How many of its first tokens are copied from the slot `donor`, and so not computed."""
    donor: int = 0


class SlotCache:
    def __init__(self, model: Any, slots: int, capacity: int) -> None:
        self._model, self._slots, self._capacity = model, slots, capacity
        self._layers: dict[int, Tensor] = {}

    def prefill(self, prompts: Sequence[Prompt]) -> Tensor:
        """Each prompt's last logits, from one pass over all of them. A donor may be an earlier one."""
        counts = [len(prompt.tokens) - prompt.shared for prompt in prompts]

        def attention(layer: int, query: Tensor, key: Tensor, value: Tensor, **options: Any) -> Tensor:
            outputs, parts = [], (each.split(counts, 2) for each in (query, key, value))
            for prompt, q, k, v in zip(prompts, *parts, strict=True):
                k, v = self._extend(self._of(layer, key), prompt, k[0], v[0])
                outputs.append(block_attention(None, q, k[None], v[None], None, **options)[0])
            return torch.cat(outputs, 1)

        ids = [token for prompt in prompts for token in prompt.tokens[prompt.shared :]]
        positions = [at for prompt in prompts for at in range(prompt.shared, len(prompt.tokens))]
        return logits_with(self._model, [ids], [positions], attention, torch.tensor(counts).cumsum(0) - 1)

    def decode(self, slots: Sequence[int], tokens: Sequence[int], lengths: Sequence[int]) -> Tensor:
        """The logits after one more token in each slot. `lengths` count that token."""
        reading = cache(lambda *layout: _Reading(slots, lengths, *layout))

        def attention(layer: int, query: Tensor, key: Tensor, value: Tensor, **options: Any) -> Tensor:
            stored, window = self._of(layer, key), options.get("sliding_window") or self._capacity
            plan = reading(query.shape[1], stored.shape[2:], window, key.device)
            return plan.attend(stored, query, key, value, options.get("scaling"), options.get("s_aux"))

        return logits_with(
            self._model, [[token] for token in tokens], [[n - 1] for n in lengths], attention, 1
        )

    def _of(self, layer: int, key: Tensor) -> Tensor:
        if layer not in self._layers:
            _, heads, _, width = key.shape
            # Zeros, since a masked position that held a NaN would still spoil the sum.
            pages = -(-self._capacity // width)
            self._layers[layer] = key.new_zeros(2, self._slots, heads, pages, width, width)
        return self._layers[layer]

    @staticmethod
    def _extend(stored: Tensor, prompt: Prompt, key_KTD: Tensor, value_KTD: Tensor) -> list[Tensor]:
        """Stores a prompt's keys and values, and returns them with the shared ones in front."""
        width, length, whole = stored.shape[-1], len(prompt.tokens), []
        pages = -(-length // width)
        for paged_SKNPD, new_KTD in ((stored[0].mT, key_KTD), (stored[1], value_KTD)):
            both_KNPD = paged_SKNPD[prompt.donor, :, :pages].clone(memory_format=torch.contiguous_format)
            whole.append(both_KNPD.flatten(1, 2)[:, :length])
            whole[-1][:, prompt.shared :] = new_KTD
            paged_SKNPD[prompt.slot, :, :pages] = both_KNPD
        return whole


class _Reading:
    """Which pages one decoding step reads. Layers of one shape share it."""

    def __init__(
        self,
        slots: Sequence[int],
        lengths: Sequence[int],
        heads: int,
        slot_shape: torch.Size,
        window: int,
        device: torch.device,
    ) -> None:
        key_heads, pages, width, _ = slot_shape
        slots_B, last_B = torch.tensor(slots, device=device), torch.tensor(lengths, device=device) - 1
        self._slots_B, self._page_B, self._place_B = slots_B, last_B // width, last_B % width
        in_use = -(-max(lengths) // width)
        behind_B11S = last_B[:, None, None, None] - torch.arange(in_use * width, device=device)
        self._hidden_B11S = (behind_B11S < 0) | (behind_B11S >= window)
        self._penalty: Tensor | None = None
        read_BHN = ~self._hidden_B11S.view(-1, 1, in_use, width).all(-1).expand(-1, heads, -1)
        row_M, head_M, page_M = read_BHN.nonzero(as_tuple=True)
        self._queries_M = row_M * heads + head_M
        self._bags_M = self._queries_M * in_use + page_M
        first_M = ((slots_B[row_M] * key_heads + head_M // (heads // key_heads)) * pages + page_M) * width
        self._rows = (first_M[:, None] + torch.arange(width, device=device)).flatten()
        # A page that is not read has an empty bag, which sums to zeros.
        sizes = read_BHN.flatten() * width
        self._offsets = sizes.cumsum(0) - sizes

    def attend(
        self, stored: Tensor, query: Tensor, key: Tensor, value: Tensor, scale: float | None, sinks: Any
    ) -> Tensor:
        (batch, heads, _, width), (keys, values) = query.shape, stored
        keys[self._slots_B, :, self._page_B, :, self._place_B] = key[:, :, 0]
        values[self._slots_B, :, self._page_B, self._place_B] = value[:, :, 0]
        scores = self._weighted_sums(keys, query * (scale or width**-0.5), self._queries_M)
        if self._penalty is None:
            self._penalty = penalty(self._hidden_B11S, scores)
        weights = attention_weights(scores.view(batch, heads, 1, -1).add_(self._penalty), sinks)
        return self._weighted_sums(values, weights, self._bags_M).view(batch, 1, heads, -1, width).sum(3)

    def _weighted_sums(self, pages: Tensor, weights: Tensor, chosen_M: Tensor) -> Tensor:
        width = pages.shape[-1]
        per_row = weights.reshape(-1, width).index_select(0, chosen_M).flatten()
        rows = pages.view(-1, width)
        return embedding_bag(self._rows, rows, self._offsets, mode="sum", per_sample_weights=per_row)


def logits_with(
    model: Any, ids: list[list[int]], positions: list[list[int]], attention: Attention, keep: int | Tensor
) -> Tensor:
    """One pass, with `attention` in place of the model's own."""
    own, model.config._attn_implementation = model.config._attn_implementation, _SLOT_ATTENTION
    try:
        logits: Tensor = model(
            input_ids=torch.tensor(ids, device=model.device),
            position_ids=torch.tensor(positions, device=model.device),
            use_cache=False,
            logits_to_keep=keep,
            slot_attention=attention,
        ).logits
    finally:
        model.config._attn_implementation = own
    return logits.flatten(0, 1)


def _slot_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, *_: Any, slot_attention: Attention, **options: Any
) -> tuple[Tensor, None]:
    if options.get("softcap") is not None:
        raise NotImplementedError("capped scores are not cached in slots")
    return slot_attention(module.layer_idx, query, key, value, **options), None


AttentionInterface.register(_SLOT_ATTENTION, _slot_attention)
