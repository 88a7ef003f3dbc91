"""One update: sample 100-token windows after prefixes of 200 to 2,000 tokens, score the teacher, backward."""

import random
from typing import Any

from transformers import AutoTokenizer

from benchmarks.sides import Figures, apart, model_name, timed, verdict
from engine.problems.generator import generate
from engine.spec.loading import load
from engine.spec.settings import Settings

Rows = list[tuple[str, str]]


def measure(size: int, seed: int) -> dict[str, Any]:
    """`size` is the number of windows. Both sides sample all 100 tokens of each."""
    settings = load("smollm2", [f"model.name={model_name()}", f"train.items_per_step={size}", f"seed={seed}"])
    rows = _prefixes(size, random.Random(seed))
    peers = {f"TRL, micro-batch {micro}": apart(_trl, settings, rows, micro) for micro in sorted({1, size})}
    return verdict(apart(_ours, settings, rows), peers)


def _prefixes(count: int, rng: random.Random) -> Rows:
    """A question and then worked solutions, up to lengths that are spread evenly on a log scale."""
    tokenizer, problems, rows = AutoTokenizer.from_pretrained(model_name()), generate("train"), []
    for number in range(count):
        first, length = rng.choice(problems), 200 * 10 ** ((number + rng.random()) / count)
        message = [{"role": "user", "content": first.question}]
        text = str(tokenizer.apply_chat_template(message, add_generation_prompt=True, tokenize=False))
        while len(tokenizer.encode(text)) < length:
            text += f"{rng.choice(problems).solution}\n"
        rows.append((text, f"[Hint: {first.hint}]\n"))
    return rows


def _ours(settings: Settings, rows: Rows) -> Figures:
    from engine.method.compare import Pair
    from engine.method.update import accumulate_gradient
    from engine.models.base import BaseModel
    from engine.models.sampler import TorchSampler
    from engine.models.speaker import Speaker
    from engine.models.student import Student
    from engine.store.generations import BASE, Request, Sampling

    base = BaseModel(settings.model)
    student, sampling = Student(base, "student", settings), Sampling(settings.window.tokens, (), 1.0)

    def step() -> float:
        hints = {
            Request(student.trainable.policy, base.chat.encode(prefix, markers=True), sampling, seed): hint
            for seed, (prefix, hint) in enumerate(rows)
        }
        ticks = TorchSampler(lambda _: base, settings.sampler.batch_tokens).sample(list(hints), bool)
        pairs = [
            Pair(
                window.request.prompt,
                window.request.prompt + base.chat.encode(hints[window.request]),
                window.tokens,
            )
            for tick in ticks
            for window in tick.finished
        ]
        accumulate_gradient(
            student.trainable, Speaker(base, BASE), pairs, settings.loss, settings.train.batch_tokens
        )
        student.clip_gradient()
        student.apply_gradient()
        return sum(len(pair.window) for pair in pairs)

    return timed(step)


def _trl(settings: Settings, rows: Rows, micro_batch: int) -> Figures:
    from benchmarks.peers import load_peer, sdft_trainer, train

    whole = {"min_new_tokens": settings.window.tokens}
    trainer = sdft_trainer(*load_peer(), rows, settings, micro_batch, generation_kwargs=whole)
    return timed(lambda: train(trainer))
