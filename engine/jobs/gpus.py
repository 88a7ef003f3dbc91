"""The cards that this process may use, as NVML sees them."""

import os
from dataclasses import dataclass
from functools import cache
from typing import Any

import pynvml

from engine.errors import UserError

# Inside a container other people's processes are hidden, but their memory is not.
_IN_USE_SHARE = 0.1


@dataclass(frozen=True)
class Card:
    index: int
    uuid: str
    memory_used: int
    memory_total: int
    load: int
    """Percent."""
    processes: int

    @property
    def in_use(self) -> bool:
        return self.processes > 0 or self.memory_used > _IN_USE_SHARE * self.memory_total


def visible_cards() -> list[Card]:
    if not _has_driver():
        return []
    cards = [card for index in range(pynvml.nvmlDeviceGetCount()) if (card := _read(index))]
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None:
        return cards
    visible = []
    for name in map(str.strip, chosen.split(",")):
        if name.startswith("MIG-"):
            raise UserError("CUDA_VISIBLE_DEVICES names a MIG slice, and finsd leases only whole cards")
        named = [
            c for c in cards if name == str(c.index) or (name.startswith("GPU-") and c.uuid.startswith(name))
        ]
        if len(named) != 1:
            # CUDA also ignores all that follows an entry that it cannot place.
            break
        visible += named
    return list(dict.fromkeys(visible))


@cache
def _has_driver() -> bool:
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return False
    return True


def _read(index: int) -> Card | None:
    """None for a card that is broken, or that this user may not open."""
    try:
        handle = pynvml.nvmlDeviceGetHandleByIndex(index)
        uuid, memory = pynvml.nvmlDeviceGetUUID(handle), pynvml.nvmlDeviceGetMemoryInfo(handle)
    except pynvml.NVMLError:
        return None
    rates = _if_supported(pynvml.nvmlDeviceGetUtilizationRates, handle)
    processes = _if_supported(pynvml.nvmlDeviceGetComputeRunningProcesses, handle) or []
    return Card(index, uuid, memory.used, memory.total, rates.gpu if rates else 0, len(processes))


def _if_supported(query: Any, handle: Any) -> Any:
    try:
        return query(handle)
    except pynvml.NVMLError:
        return None
