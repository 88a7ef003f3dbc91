"""Attempt: the student answers problems, and each answer is graded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from engine.method.context import RunContext, Stage
from engine.problems.marking import marked
from engine.problems.steps import Span
from engine.spec.templates import fill
from engine.store.generations import Generation, Request, Sampling, Tokens
from engine.store.items import Item


@dataclass(frozen=True)
class Attempt:
    id: int
    item: Item
    prompt: Tokens
    generation: Generation
    steps: list[Span]
    correct: bool
    sampled_at: int
    """How many updates the student had had."""


def attempt(run: RunContext) -> Stage[list[Attempt]]:
    run.progress.begin(run.epoch, "attempting", len(run.items["train"]))
    return (yield from answer(run, run.epoch - 1, _to_attempt(run)))


def next_attempts(run: RunContext) -> list[Request]:
    """The next epoch's requests. They need the weights being evaluated, so can fill that batch."""
    upcoming = _to_attempt(replace(run, epoch=run.epoch + 1)) if run.epoch < run.settings.epochs else []
    return [answer_request(run, item, seed) for item, _, seed in upcoming]


def _to_attempt(run: RunContext) -> list[tuple[Item, int, int]]:
    return [(item, 0, run.seed("attempt", item)) for item in run.items["train"]]


def student_message(run: RunContext, item: Item) -> str:
    return fill(run.settings.prompts.attempt, problem=item.problem.statement)


def answer_request(run: RunContext, item: Item, seed: int) -> Request:
    chat, sampler = run.base.chat, run.settings.sampler
    sampling = Sampling(
        run.settings.eval.max_tokens, chat.stop_ids, sampler.temperature, sampler.top_p, sampler.top_k
    )
    return Request(run.student.policy, chat.prompt(student_message(run, item)), sampling, seed)


def answer(
    run: RunContext, checkpoint: int, asked: Sequence[tuple[Item, int, int]], ahead: Sequence[Request] = ()
) -> Stage[list[Attempt]]:
    """Answers, grades and records each (item, replicate, seed). Those `ahead` are only stored, for later."""
    chat = run.base.chat
    requests = [answer_request(run, item, seed) for item, _, seed in asked]
    generations = (yield [*requests, *ahead])[: len(requests)]
    rows: list[dict[str, Any]] = []
    for (item, replicate, _), generation in zip(asked, generations, strict=True):
        parts = chat.format.split(generation.text)
        finished = generation.finish == "stop"
        rows.append(
            {
                "item_id": item.id,
                "checkpoint": checkpoint,
                "replicate": replicate,
                "generation_id": generation.id,
                "finish": generation.finish,
                "tokens": len(generation.tokens),
                **marked(
                    run.grader,
                    run.settings.drift.hedges,
                    item.problem,
                    generation.text,
                    parts.reasoning,
                    parts.answer_start,
                    finished,
                ),
            }
        )
    return [
        Attempt(id, item, request.prompt, generation, row["steps"], row["correct"], run.student.updates)
        for id, row, (item, _, _), request, generation in zip(
            run.recorder.attempts(rows), rows, asked, requests, generations, strict=True
        )
    ]
