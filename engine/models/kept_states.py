"""The frozen model's last states for recent batches, which arms and later checkpoints ask for again."""

from collections.abc import Sequence

import torch
from cachetools import LRUCache

from engine.store.generations import Tokens

Rows = Sequence[tuple[Tokens, Tokens]]
_MOST_BYTES = 256 << 20


class KeptStates:
    """Kept by whole batch: rounding varies with the batch, and a resumed run must get the same figures."""

    def __init__(self) -> None:
        self._kept = LRUCache[tuple[object, ...], tuple[torch.Tensor, torch.device]](
            _MOST_BYTES, lambda entry: entry[0].nbytes
        )

    def get(self, rows: Rows) -> torch.Tensor | None:
        entry = self._kept.get(tuple(rows))
        return entry[0].to(entry[1]) if entry else None

    def keep(self, rows: Rows, states: torch.Tensor) -> None:
        if states.nbytes <= _MOST_BYTES:
            self._kept[tuple(rows)] = states.detach().cpu(), states.device
