"""An evaluation whose answers have uneven lengths.

Each answer's length is drawn beforehand and holds for every side, since totals that are left to each side's
own sampling differ by a quarter.
"""

import math
import os
import random
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
import torch

from benchmarks.sides import Figures, apart, model_name, timed, verdict
from engine.fit.box import find_vllm
from engine.problems.generator import generate
from engine.spec.loading import load
from engine.spec.settings import Settings
from engine.spec.templates import fill

# Log-normal, with about the mean of SmolLM2-135M's own answers to these problems.
_MEDIAN_LENGTH, _LOG_SPREAD, _BUDGET = 140, 0.7, 512


def measure(size: int, seed: int) -> dict[str, Any]:
    """`size` is the number of problems."""
    settings, rng = (
        load("smollm2", [f"model.name={model_name()}", f"eval.max_tokens={_BUDGET}"]),
        random.Random(seed),
    )
    messages = [
        fill(settings.prompts.attempt, problem=p.statement) for p in rng.choices(generate("train"), k=size)
    ]
    lengths = [min(math.ceil(_MEDIAN_LENGTH * rng.lognormvariate(0, _LOG_SPREAD)), _BUDGET) for _ in messages]
    work = (settings, messages, lengths)
    peers = {
        "generate": apart(_generate, *work, "dynamic"),
        "generate, static cache": apart(_generate, *work, "static"),
        "generate_batch": apart(_generate_batch, *work),
    }
    report = verdict(apart(_ours, *work, False), peers)
    return ({"finsd with vLLM": apart(_ours, *work, True)} if find_vllm(settings.sampler) else {}) | report


def _ours(settings: Settings, messages: list[str], lengths: list[int], vllm: bool) -> Figures:
    from engine.models.base import BaseModel
    from engine.models.sampler import TorchSampler
    from engine.models.sampling import Sampler
    from engine.store.generations import BASE, Request, Sampling

    base = BaseModel(settings.model)
    requests = [
        Request(BASE, base.chat.prompt(message), Sampling(length, (), settings.sampler.temperature), seed)
        for seed, (message, length) in enumerate(zip(messages, lengths, strict=True))
    ]

    def sample(sampler: Sampler) -> Figures:
        return timed(
            lambda: sum(len(r.tokens) for tick in sampler.sample(requests, bool) for r in tick.finished)
        )

    if not vllm:
        return sample(TorchSampler(lambda _: base, settings.sampler.batch_tokens))
    with _vllm(base, settings) as server:
        # Its memory is in other processes.
        return {name: figure for name, figure in sample(server).items() if name != "peak_megabytes"}


@contextmanager
def _vllm(base: Any, settings: Settings) -> Iterator[Any]:
    from engine.models.vllm.sampler import VllmSampler
    from engine.models.vllm.server import start_server

    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")
    if base.device == "cpu":
        # There it would want nearly all of the machine's memory, and spend minutes compiling.
        modest = {"vllm_args": "--gpu-memory-utilization 0.3 --enforce-eager"}
        settings = settings.model_copy(update={"sampler": settings.sampler.model_copy(update=modest)})
    with tempfile.TemporaryDirectory() as folder:
        server = start_server(base, [settings], Path(folder), Path(folder, "vllm.log"))
        try:
            yield VllmSampler(base, settings.sampler, Path(folder), server)
        finally:
            for process in psutil.Process().children(recursive=True):
                process.kill()


def _generate(settings: Settings, messages: list[str], lengths: list[int], cache: str) -> Figures:
    from benchmarks.peers import generate, load_peer, rendered

    model, tokenizer = load_peer()
    prompts = [rendered(tokenizer, message) for message in messages]
    ends = torch.tensor(lengths, device=model.device) + max(map(len, tokenizer(prompts)["input_ids"]))
    options = {
        "stopping_criteria": [lambda ids, _scores, **_: ids.shape[1] >= ends],
        "suppress_tokens": [tokenizer.eos_token_id],
        "cache_implementation": cache,
    }

    def work() -> float:
        replies = generate(model, tokenizer, prompts, settings, **options)
        return sum(min(len(reply), length) for reply, length in zip(replies, lengths, strict=True))

    return timed(work)


def _generate_batch(settings: Settings, messages: list[str], lengths: list[int]) -> Figures:
    """Through the manager that `generate_batch` wraps, which takes a length for each request."""
    from transformers import ContinuousBatchingConfig, GenerationConfig

    from benchmarks.peers import load_peer, rendered

    model, tokenizer = load_peer()
    prompts = tokenizer([rendered(tokenizer, message) for message in messages])["input_ids"]
    sampling = GenerationConfig(
        do_sample=True, temperature=settings.sampler.temperature, top_k=0, eos_token_id=-1
    )
    pages = sum(math.ceil((len(prompt) + _BUDGET) / 32) for prompt in prompts)
    paging = ContinuousBatchingConfig(page_size=32, num_blocks=pages, max_batch_tokens=512)

    def work() -> float:
        with model.continuous_batching_context_manager(
            sampling, continuous_batching_config=paging
        ) as manager:
            for prompt, length in zip(prompts, lengths, strict=True):
                manager.add_request(prompt, max_new_tokens=length, eos_token_id=-1)
            return sum(len(manager.get_result(timeout=600).generated_tokens) for _ in prompts)

    return timed(work)
