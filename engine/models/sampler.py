"""The torch sampler: batched, with a seed for each sequence."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import torch
import transformers

from engine.models.base import BaseModel
from engine.models.padded_decoding import decode_padded
from engine.models.rows import Row, Wanted
from engine.models.sampling import Tick
from engine.models.slot_decoding import can_use_slots, decode_in_slots
from engine.store.generations import Policy, Request


class TorchSampler:
    # Stored generations are reused only under the same name: raise the number when draws change.
    name = f"torch/2 (torch {torch.__version__}, transformers {transformers.__version__})"

    def __init__(self, model_of: Callable[[Policy], BaseModel], batch_tokens: int) -> None:
        self._model_of, self._batch_tokens = model_of, batch_tokens

    def sample(self, requests: Sequence[Request], wanted: Wanted) -> Iterator[Tick]:
        rows = [Row(request, self._model_of(request.policy).context) for request in requests]
        yield Tick(0, [too_long for row in rows if (too_long := row.result())])
        by_model = defaultdict(list)
        for row in rows:
            if row.room > 0:
                by_model[self._model_of(row.request.policy)].append(row)
        for base, group in by_model.items():
            decode = decode_in_slots if can_use_slots(base) else decode_padded
            yield from decode(base, group, self._batch_tokens, wanted)

    def close(self) -> None:
        """It holds nothing beyond a batch."""
