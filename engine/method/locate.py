"""Locate: the frozen student, told the right answer, finds the first wrong step and writes a hint."""

from dataclasses import dataclass, replace
from functools import cache

from engine.method import critique
from engine.method.attempt import Attempt
from engine.method.context import RunContext, Stage
from engine.models.chat import Chat
from engine.store.generations import BASE, Generation, Request, Sampling, Tokens


@dataclass(frozen=True)
class Diagnosis:
    attempt: Attempt
    reasoning: Generation | None
    reply: Generation
    critique: critique.Critique | None
    """None where the context had no room for one."""


def locate(run: RunContext, attempts: list[Attempt]) -> Stage[list[Diagnosis]]:
    chat, settings = run.base.chat, run.settings.locate
    prompts = [chat.prompt(_question(run, attempt)) for attempt in attempts]
    reasonings = yield from _reason(run, attempts, prompts)
    encode = cache(chat.encode)
    requests = []
    for attempt, prompt, reasoning in zip(attempts, prompts, reasonings, strict=True):
        openings = tuple(map(encode, critique.openings(len(attempt.steps))))
        sampling = Sampling(
            max(map(len, openings)) + settings.hint_tokens, chat.stop_ids, settings.temperature
        )
        context = prompt + _up_to_answer(chat, reasoning)
        requests.append(Request(BASE, context, sampling, run.seed("locate", attempt.item), openings))
    run.progress.begin(run.epoch, "locating", len(requests))
    replies = yield requests
    return [
        Diagnosis(attempt, reasoning, reply, critique.parse(reply.text))
        for attempt, reasoning, reply in zip(attempts, reasonings, replies, strict=True)
    ]


def _question(run: RunContext, attempt: Attempt) -> str:
    steps = [attempt.generation.text[start:end] for start, end in attempt.steps]
    return critique.question(
        run.settings.prompts, attempt.item.problem, steps, attempt.generation.finish == "stop"
    )


def _reason(
    run: RunContext, attempts: list[Attempt], prompts: list[Tokens]
) -> Stage[list[Generation | None]]:
    """A reasoning model first thinks freely: a constraint from the first token would break its format."""
    chat, settings = run.base.chat, run.settings.locate
    if chat.format.reasoning_end is None:
        return [None] * len(attempts)
    stop_ids = chat.stop_ids + chat.encode(chat.format.reasoning_end, markers=True)
    sampling = Sampling(settings.reasoning_tokens, stop_ids, settings.temperature)
    run.progress.begin(run.epoch, "reviewing", len(attempts))
    reasonings = yield [
        Request(BASE, prompt, sampling, run.seed("review", attempt.item))
        for attempt, prompt in zip(attempts, prompts, strict=True)
    ]
    return [replace(g, tokens=g.tokens[:-1]) if g.finish == "stop" else g for g in reasonings]


def _up_to_answer(chat: Chat, reasoning: Generation | None) -> Tokens:
    if reasoning and chat.format.split(reasoning.text).reasoning:
        return reasoning.tokens + chat.encode(chat.format.after_reasoning, markers=True)
    return chat.encode(chat.format.without_reasoning, markers=True)
