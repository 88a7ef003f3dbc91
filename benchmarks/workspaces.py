"""Invented records, for measuring how finsd reads workspaces larger than two cores could train."""

import math
import random
from collections.abc import Mapping, Sequence
from itertools import accumulate, product

from engine.problems.problem import Problem
from engine.spec.loading import load
from engine.store.editing import create_run
from engine.store.generations import BASE, Maker, Request, Sampling, store_generation
from engine.store.items import read_items
from engine.store.workspace import Workspace


def add_finished_run(
    workspace: Workspace,
    name: str,
    rng: random.Random,
    epochs: int = 5,
    splits: Mapping[str, Sequence[Problem]] | None = None,
) -> int:
    run = create_run(
        workspace, name, "practice", load("practice", [f"epochs={epochs}"]).model_dump(), splits or {}
    )
    workspace.update("runs", {"id": run.id}, state="done", epoch=epochs)
    for epoch in range(epochs + 1):
        scores = {
            name: rng.random() for name in ("kl", "fixed_kl", "accuracy", "completion_rate", "mean_tokens")
        }
        workspace.insert(
            "checkpoints", {"run_id": run.id, "epoch": epoch, "step": 0, "adapter": "base"} | scores
        )
    return run.id


def add_steps(workspace: Workspace, run_id: int, count: int, rng: random.Random) -> None:
    rows = (
        (run_id, step, *(math.exp(rng.gauss(-3 * step / count, 0.3)) for _ in range(6)))
        for step in range(1, count + 1)
    )
    workspace.connection.executemany("INSERT INTO steps VALUES (?, ?, 1, ?, ?, ?, ?, ?, ?, 100, 0)", rows)


def add_answered_run(
    workspace: Workspace, name: str, rng: random.Random, items: int, trace_words: int, epochs: int = 10
) -> int:
    """Two replicates at each checkpoint. Words have Zipf's frequencies, so a search meets common ones."""
    words = [f"{rng.choice('bcdfglmprst')}{rng.choice('aeiou')}{rank:x}" for rank in range(20_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    sentences = [f"The {' '.join(rng.choices(words, cum_weights=weights, k=14))}." for _ in range(20_000)]
    problems = [Problem(f"test-{n}", " ".join(rng.choices(sentences, k=4)), n) for n in range(items)]
    run_id = add_finished_run(workspace, name, rng, epochs, {"eval": problems})
    maker, request = Maker("invented", "float32", 0, "invented"), Request(BASE, (), Sampling(0, (), 1), 0)
    for item in read_items(workspace, "run_id = ?", run_id):
        ease = rng.random()
        for checkpoint, replicate in product(range(epochs + 1), range(2)):
            lines = rng.choices(sentences, k=trace_words // 15)
            ends = list(accumulate(len(line) + 1 for line in lines))
            key = f"{item.id}/{checkpoint}/{replicate}"
            stored = store_generation(
                workspace, key, maker, request, (0,) * trace_words, "\n".join(lines), "stop"
            )
            row = {
                "item_id": item.id,
                "checkpoint": checkpoint,
                "replicate": replicate,
                "generation_id": stored.id,
                "correct": rng.random() < ease + checkpoint / 50,
                "finish": "stop",
                "tokens": trace_words,
                "hedges": rng.randrange(20),
                "answer_depth": rng.random(),
                "answer_start": 0,
                "steps": [(end - len(line) - 1, end - 1) for line, end in zip(lines, ends, strict=True)],
            }
            workspace.insert("attempts", row)
    return run_id
