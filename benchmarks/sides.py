"""Runs finsd and its peers in turn, each in a process of its own, so that each has its own peak memory."""

import multiprocessing
import os
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

import torch

Figures = dict[str, float]
T = TypeVar("T")

_MOST_TOKEN_IMBALANCE = 1.25


def model_name() -> str:
    return os.environ.get("FINSD_BENCHMARK_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")


def timed(work: Callable[[], float]) -> Figures:
    """`work` returns how many tokens it sampled."""
    began = time.perf_counter()
    tokens = work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    seconds = time.perf_counter() - began
    host = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak = torch.cuda.max_memory_allocated() if torch.cuda.is_available() else host
    return {"seconds": seconds, "tokens": tokens, "peak_megabytes": peak / 1e6}


def apart(side: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _keep_output_clean) as process:
        return process.submit(side, *arguments).result()


def verdict(ours: Figures, peers: dict[str, Figures]) -> dict[str, Any]:
    """The ratio is the fastest peer's time over ours."""
    best = min(peers.values(), key=lambda figures: figures["seconds"])
    if not 1 / _MOST_TOKEN_IMBALANCE < best["tokens"] / ours["tokens"] < _MOST_TOKEN_IMBALANCE:
        raise RuntimeError(f"the two sides did unequal work, so take a larger --size: {ours} and {best}")
    return {"finsd": ours, **peers, "ratio": best["seconds"] / ours["seconds"]}


def _keep_output_clean() -> None:
    """Trainers print, and standard output is the report's."""
    os.dup2(2, 1)
