"""A key-value cache that is allocated once, with a slot for each sequence, and attention over it."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention as attend
from transformers import AttentionInterface

SLOT_ATTENTION = "finsd_slots"
# On a CPU one more call costs about as much as reading this many padded positions. On a GPU calls cost most.
_PADDING_WORTH_A_CALL = {"cpu": 300, "cuda": 10**9}

Attention = Callable[[int, Tensor, Tensor, Tensor, float | None], Tensor]


class SlotCache:
    """`prefilling` and `decoding` each give the attention for one pass, as the model's `slot_attention`."""

    def __init__(self, slots: int, capacity: int) -> None:
        self._slots, self._capacity = slots, capacity
        self._layers: dict[int, Tensor] = {}

    def prefilling(self, prompts: Sequence[tuple[int, int]]) -> Attention:
        """For prompts laid end to end in one row: each one's slot and length."""

        def attention(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
            stored, lengths, outputs = self._of(layer, key), [length for _, length in prompts], []
            parts = (each.split(lengths, 2) for each in (query, key, value))
            for (slot, length), q, k, v in zip(prompts, *parts, strict=True):
                stored[0, slot, :, :length], stored[1, slot, :, :length] = k[0], v[0]
                outputs.append(attend(q, k, v, is_causal=True, scale=scale, enable_gqa=True).transpose(1, 2))
            return torch.cat(outputs, 1)

        return attention

    def decoding(self, lengths: Sequence[int], device: torch.device) -> Attention:
        """For one token in each of the first slots. `lengths` count that token."""
        slots_B, lengths_B = torch.arange(len(lengths), device=device), torch.tensor(lengths, device=device)
        last_B, groups = lengths_B - 1, []
        for span in _spans(lengths, _PADDING_WORTH_A_CALL[device.type]):
            longest, padded = max(lengths[span]), min(lengths[span]) < max(lengths[span])
            mask = (
                torch.arange(longest, device=device) < lengths_B[span, None, None, None] if padded else None
            )
            groups.append((span, longest, mask))

        def attention(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
            keys_BKSD, values_BKSD = self._of(layer, key)
            place = (slots_B.to(key.device), slice(None), last_B.to(key.device))
            keys_BKSD[place], values_BKSD[place] = key[:, :, 0], value[:, :, 0]
            # Query heads that share a key head act as its queries, so keys are read once.
            query_BKGD = query.reshape(len(query), key.shape[1], -1, query.shape[3])
            outputs = [
                attend(
                    query_BKGD[span],
                    keys_BKSD[span, :, :longest],
                    values_BKSD[span, :, :longest],
                    None if mask is None else mask.to(key.device),
                    scale=scale,
                )
                for span, longest, mask in groups
            ]
            return torch.cat(outputs).view(len(query), 1, query.shape[1], -1)

        return attention

    def copy(self, source: int, target: int, length: int) -> None:
        for stored in self._layers.values():
            stored[:, target, :, :length] = stored[:, source, :, :length]

    def _of(self, layer: int, key: Tensor) -> Tensor:
        if layer not in self._layers:
            # Zeros, since a masked position that held a NaN would still spoil the sum.
            self._layers[layer] = key.new_zeros(2, self._slots, key.shape[1], self._capacity, key.shape[3])
        return self._layers[layer]


def _spans(lengths: Sequence[int], most_padding: int) -> list[slice]:
    """Runs of neighbouring slots that are cheaper to pad to one length than to attend to apart."""
    spans, start, longest, total = [], 0, 0, 0
    for index, length in enumerate(lengths):
        if max(longest, length) * (index + 1 - start) - total - length > most_padding:
            spans.append(slice(start, index))
            start, longest, total = index, 0, 0
        longest, total = max(longest, length), total + length
    return [*spans, slice(start, len(lengths))]


def _slot_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, *_: Any, slot_attention: Attention, **options: Any
) -> tuple[Tensor, None]:
    if any(options.get(name) is not None for name in ("sliding_window", "softcap", "s_aux")):
        raise NotImplementedError("only plain attention over the whole sequence is cached in slots")
    return slot_attention(module.layer_idx, query, key, value, options.get("scaling")), None


AttentionInterface.register(SLOT_ATTENTION, _slot_attention)
