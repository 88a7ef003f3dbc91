"""Keeps torch's threads to the cores that are to be had.

Threads wait for one another at each operation, so one that shares its core slows them all several times over.
"""

import os
import time

import psutil
import torch

_EVERY_SECONDS = 1.0


class ThreadShare:
    def __init__(self) -> None:
        self._most = torch.get_num_threads()
        self._since, self._had = time.monotonic(), _ours_and_idle()

    def adjust(self) -> None:
        if (elapsed := time.monotonic() - self._since) < _EVERY_SECONDS:
            return
        before, self._had, self._since = self._had, _ours_and_idle(), self._since + elapsed
        torch.set_num_threads(max(1, min(self._most, int((self._had - before) / elapsed + 0.3))))


def _ours_and_idle() -> float:
    """Seconds so far, over the cores that this process may use."""
    cores = psutil.cpu_times(percpu=True)
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(cores))
    return time.process_time() + sum(cores[core].idle for core in usable if core < len(cores))
