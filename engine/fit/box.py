"""What this machine has."""

import os
import shutil
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import psutil

from engine.jobs.gpus import Card, visible_cards
from engine.spec.settings import SamplerSettings


@dataclass(frozen=True)
class Box:
    cards: list[Card]
    memory: int
    torch: str
    workspace_free: int
    models_folder: str
    models_free: int


def read_box(workspace: Path) -> Box:
    from huggingface_hub.constants import HF_HUB_CACHE

    memory = psutil.virtual_memory().total
    return Box(
        visible_cards(), memory, version("torch"), _free(workspace), HF_HUB_CACHE, _free(Path(HF_HUB_CACHE))
    )


def find_vllm(sampler: SamplerSettings) -> str | None:
    """Beside this Python first, since finsd is often run without activating its environment."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    return shutil.which(sampler.vllm, path=path)


def no_vllm(sampler: SamplerSettings) -> str:
    return f"there is no {sampler.vllm}; install vLLM, or set sampler.vllm to it"


def uses_vllm(sampler: SamplerSettings, on_gpu: bool) -> bool:
    if sampler.backend == "auto":
        return bool(sampler.url or (on_gpu and find_vllm(sampler)))
    return sampler.backend == "vllm"


def _free(folder: Path) -> int:
    return shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free
