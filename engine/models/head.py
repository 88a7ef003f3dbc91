"""Splits a model's pass at its output layer, so that logits can be made a few positions at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from engine.models.block_attention import BLOCK_ATTENTION
from engine.store.generations import Tokens


class Head:
    def __init__(self, model: Any) -> None:
        self._model, self._layer = model, model.get_output_embeddings()
        # Some models scale or cap their logits after the layer. Large inputs bring a cap to light.
        large_NH = 100 * self._layer.weight[:2].detach()
        with torch.no_grad():
            self._is_plain = torch.equal(self._layer(large_NH).cpu(), self._through_the_model(large_NH).cpu())

    def inputs(self, rows: Sequence[tuple[Tokens, Tokens]]) -> torch.Tensor:
        """The state from which each token of each (context, continuation) is drawn, end to end."""
        sequences = [torch.tensor(context + continuation[:-1]) for context, continuation in rows]
        scored = [
            torch.arange(len(sequence)) >= len(context) - 1
            for sequence, (context, _) in zip(sequences, rows, strict=True)
        ]
        if self._model.config._attn_implementation == BLOCK_ATTENTION:
            ids_BS, scored_BS = torch.cat(sequences)[None], torch.cat(scored)[None]
            lengths = [len(sequence) for sequence in sequences]
            positions_BS = torch.cat([torch.arange(length) for length in lengths])[None]
            packing = {"position_ids": positions_BS.to(self._model.device), "packed_lengths": lengths}
        else:
            # Padding on the right needs no mask: under causal attention no real token sees it.
            ids_BS, scored_BS = (pad_sequence(each, batch_first=True) for each in (sequences, scored))
            packing = {}
        # The mask is applied here, since accelerate would move it to the first card and not the last.
        with self._given(None) as received:
            self._model(input_ids=ids_BS.to(self._model.device), use_cache=False, **packing)
        return received[0][scored_BS]

    def log_probabilities(self, hidden_NH: torch.Tensor, vocabulary: int | None = None) -> torch.Tensor:
        logits_NV: torch.Tensor = (
            self._layer(hidden_NH) if self._is_plain else self._through_the_model(hidden_NH)
        )
        return logits_NV[:, :vocabulary].log_softmax(-1, dtype=torch.float32)

    def _through_the_model(self, hidden_NH: torch.Tensor) -> torch.Tensor:
        """A pass on one token, with the layer's input replaced, applies whatever follows the layer."""
        with self._given(hidden_NH):
            one_token = torch.zeros((1, 1), dtype=torch.long, device=self._model.device)
            logits_NV: torch.Tensor = self._model(input_ids=one_token, use_cache=False).logits[0]
        return logits_NV

    @contextmanager
    def _given(self, replacement: torch.Tensor | None) -> Iterator[list[torch.Tensor]]:
        """Hands the layer `replacement`, or else a single position, and collects what it would have got."""
        received = []

        def swap(_: Any, arguments: tuple[torch.Tensor]) -> torch.Tensor:
            received.append(arguments[0])
            return arguments[0][:1, :1] if replacement is None else replacement[None]

        with self._layer.register_forward_pre_hook(swap):
            yield received
