"""Starts `vllm serve` for one job.

It stays in the worker's process group, which the supervisor kills however the job ends. Left to itself,
vLLM's engine outlives a SIGKILL and keeps the card.
"""

import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from engine.errors import UserError
from engine.fit.box import find_vllm, no_vllm
from engine.fit.memory import GIB, job_needs, served_adapters
from engine.jobs.gpus import visible_cards
from engine.models.base import BaseModel
from engine.spec.needs import other_models
from engine.spec.settings import Settings

SERVED_NAME = "base"
_RANKS = (1, 8, 16, 32, 64, 128, 256, 320, 512)
_CAUSE = re.compile(r"\b\w*(?:Error|Exception): .*|error: .*")


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    socket: Path
    log: Path

    def raise_if_dead(self) -> None:
        if (code := self.process.poll()) is not None:
            raise self.failure(f"ended with status {code}")

    def failure(self, what: str) -> UserError:
        """The first error that it logged is the cause; later ones are only its echoes."""
        lines = (
            line for line in self.log.read_text(errors="replace").splitlines() if " WARNING " not in line
        )
        cause = next(filter(None, map(_CAUSE.search, lines)), None)
        return UserError(f"vLLM {what}{f' ({cause[0][:300]})' if cause else ''}; see {self.log}, then resume")


def start_server(base: BaseModel, runs: Sequence[Settings], scratch: Path, log: Path) -> Server:
    """Only this user can enter `scratch`, and so reach the socket."""
    executable = find_vllm(runs[0].sampler)
    if executable is None:
        raise UserError(no_vllm(runs[0].sampler))
    socket, card_bytes = scratch / "vllm.sock", None
    if base.device == "cuda":
        # vLLM refuses to start unless its share is free now.
        torch.cuda.empty_cache()
        card_bytes = torch.cuda.mem_get_info(0)[1]
    with log.open("wb") as output:
        process = subprocess.Popen(
            [executable, *arguments(base, runs, card_bytes), "--uds", socket],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment(runs, executable),
        )
    return Server(process, socket, log)


def arguments(base: BaseModel, runs: Sequence[Settings], card_bytes: int | None) -> list[str]:
    model, sampler = runs[0].model, runs[0].sampler
    rank = next((rank for rank in _RANKS if rank >= max(run.lora.rank for run in runs)), None)
    if rank is None:
        raise UserError(f"vLLM serves adapters of rank {_RANKS[-1]} at most; lower lora.rank")
    options: dict[str, object] = {
        "served-model-name": SERVED_NAME,
        "dtype": base.dtype,
        "max-model-len": base.context,
        # Otherwise the model's generation_config.json caps lengths and fills in sampling settings.
        "generation-config": "vllm",
        "max-lora-rank": rank,
        "max-loras": served_adapters(runs),
        "max-cpu-loras": 2 * len(runs),
    }
    if base.commit:
        options |= {"revision": base.commit, "tokenizer-revision": base.commit}
    if card_bytes:
        needs = job_needs(base.shape, runs, base.model.dtype.itemsize, vllm=True)
        share = needs.vllm_share(card_bytes)
        if needs.vllm_shares_cards and 0 in other_models(runs).values():
            raise UserError(
                "vLLM cannot share a card with a teacher or a writer too; give one of them its own"
            )
        if share * card_bytes < needs.sampling:
            left = (
                f"{max(share, 0) * card_bytes / GIB:.0f} GiB of the {needs.sampling / GIB:.0f} that it needs"
            )
            raise UserError(f"the trainer leaves vLLM {left}; `finsd doctor` says what to change")
        options |= {
            "gpu-memory-utilization": f"{share:.3f}",
            "tensor-parallel-size": sampler.gpus or model.gpus,
        }
    words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    words += ["--trust-remote-code"] * model.trust_remote_code
    if card_bytes is None:
        # On a CPU, a seeded request that is prefilled in chunks crashes the engine.
        words += ["--no-enable-chunked-prefill", "--max-num-batched-tokens", str(max(base.context, 4096))]
    if base.shape.experts > 1 and all(run.lora.targets == "attention" for run in runs):
        # Room for expert adapters would cost memory, and vLLM's fastest expert kernels.
        words += ["--lora-target-modules", "qkv_proj", "o_proj"]
    return ["serve", base.source, *words, "--enable-lora", *shlex.split(sampler.vllm_args)]


def environment(runs: Sequence[Settings], executable: str) -> dict[str, str]:
    """Its own cards, if it has any, are the job's last."""
    model, sampler = runs[0].model, runs[0].sampler
    cards = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    its_cards = cards[-sampler.gpus :] if sampler.gpus else cards[: model.gpus]
    withheld = (
        "PYTHONPATH",
        "VLLM_API_KEY",
        "PYTORCH_CUDA_ALLOC_CONF",
        *(run.writer.key_variable for run in runs),
    )
    return {name: value for name, value in os.environ.items() if name not in withheld} | {
        # It compiles kernels with tools from its own environment.
        "PATH": os.pathsep.join([str(Path(executable).parent), os.environ.get("PATH", "")]),
        "CUDA_VISIBLE_DEVICES": ",".join(_index_of(card) for card in its_cards),
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        "VLLM_NO_USAGE_STATS": "1",
        "VLLM_DO_NOT_TRACK": "1",
        "VLLM_ALLOW_RUNTIME_LORA_UPDATING": "1",
        "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
        "VLLM_BATCH_INVARIANT": str(int(sampler.batch_invariant)),
        "VLLM_HOST_IP": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo",
    }


def _index_of(uuid: str) -> str:
    """Some versions of vLLM read CUDA_VISIBLE_DEVICES as numbers."""
    return next((str(card.index) for card in visible_cards() if card.uuid == uuid), uuid)
