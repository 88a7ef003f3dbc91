"""An evaluation: generated problems, answered in up to 256 tokens each."""

import random
from typing import Any

import torch

from benchmarks.sides import MODEL, Figures, apart, timed, verdict
from engine.problems.generator import generate
from engine.spec.loading import load
from engine.spec.settings import Settings
from engine.spec.templates import fill


def measure(size: int, seed: int) -> dict[str, Any]:
    """`size` is the number of problems."""
    settings = load("smollm2", [f"model.name={MODEL}", f"seed={seed}"])
    problems = random.Random(seed).choices(generate("train"), k=size)
    messages = [fill(settings.prompts.attempt, problem=problem.statement) for problem in problems]
    ways = ("generate", "generate, static cache", "generate_batch")
    return verdict(
        apart(_ours, settings, messages), {way: apart(_peer, settings, messages, way) for way in ways}
    )


def rendered(tokenizer: Any, message: str) -> str:
    return str(
        tokenizer.apply_chat_template(
            [{"role": "user", "content": message}], add_generation_prompt=True, tokenize=False
        )
    )


def _ours(settings: Settings, messages: list[str]) -> Figures:
    from engine.models.base import BaseModel
    from engine.models.sampler import TorchSampler
    from engine.store.generations import BASE, Request, Sampling

    base = BaseModel(settings.model)
    sampler = TorchSampler(lambda _: base, settings.sampler.batch_tokens)
    sampling = Sampling(settings.eval.max_tokens, base.chat.stop_ids, settings.sampler.temperature)
    requests = [
        Request(BASE, base.chat.prompt(m), sampling, hash((settings.seed, n))) for n, m in enumerate(messages)
    ]
    return timed(lambda: sum(tick.new_tokens for tick in sampler.sample(requests, bool)))


def _peer(settings: Settings, messages: list[str], way: str) -> Figures:
    from transformers import ContinuousBatchingConfig, GenerationConfig

    from benchmarks import peers

    model, tokenizer = peers.load_peer()
    prompts = [rendered(tokenizer, message) for message in messages]
    torch.manual_seed(settings.seed)
    if way != "generate_batch":
        options = {"cache_implementation": "static"} if "static" in way else {}
        return timed(lambda: sum(map(len, peers.generate(model, tokenizer, prompts, settings, **options))))
    ids = tokenizer(prompts, add_special_tokens=False)["input_ids"]
    sampling = GenerationConfig(
        do_sample=True,
        temperature=settings.sampler.temperature,
        top_k=0,
        max_new_tokens=settings.eval.max_tokens,
        eos_token_id=tokenizer.eos_token_id,
    )
    pages = sum(-(-(len(each) + settings.eval.max_tokens) // 32) for each in ids)
    paging = ContinuousBatchingConfig(page_size=32, num_blocks=2 * pages, max_batch_tokens=512)
    return timed(
        lambda: sum(len(r.generated_tokens) for r in model.generate_batch(ids, sampling, paging).values())
    )
