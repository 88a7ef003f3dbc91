"""Asks the hint writer: the frozen student, another local model, or an endpoint."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from engine.method.context import RunContext, Stage
from engine.models.chat import Chat
from engine.store.generations import (
    BASE,
    Generation,
    Maker,
    Request,
    Sampling,
    Tokens,
    find_generation,
    generation_key,
    store_generation,
)
from engine.store.items import Item


@dataclass(frozen=True)
class Question:
    item: Item
    message: str
    openings: Sequence[str] = ()
    """A local writer's reply is made to begin with one of these."""


@dataclass(frozen=True)
class Reply:
    reasoning: Generation | None
    generation: Generation

    @property
    def answer(self) -> str:
        # Some endpoints leave the reasoning in the reply.
        return self.generation.text.rpartition("</think>")[2]

    @property
    def whole(self) -> str:
        return f"{self.reasoning.text}\n\n{self.generation.text}" if self.reasoning else self.generation.text


def write(run: RunContext, phase: str, questions: list[Question], max_tokens: int) -> Stage[list[Reply]]:
    if run.writer is None:
        return _from_endpoint(run, phase, questions, max_tokens)
    chat, encode = run.writer.base.chat, cache(run.writer.base.chat.encode)
    requests = [
        Request(
            run.writer.policy,
            chat.prompt(question.message),
            Sampling(max_tokens, chat.stop_ids, run.settings.locate.temperature),
            run.seed(phase, question.item),
        )
        for question in questions
    ]
    reasonings = yield from _reason(run, chat, requests)
    for index, (question, request, reasoning) in enumerate(zip(questions, requests, reasonings, strict=True)):
        openings = tuple(map(encode, question.openings))
        sampling = replace(request.sampling, max_tokens=max_tokens + max(map(len, openings), default=0))
        prompt = request.prompt + _up_to_answer(chat, reasoning)
        requests[index] = replace(request, prompt=prompt, sampling=sampling, openings=openings)
    run.progress.begin(run.epoch, phase, len(requests))
    generations = yield requests
    return list(map(Reply, reasonings, generations))


def _reason(run: RunContext, chat: Chat, requests: list[Request]) -> Stage[list[Generation | None]]:
    """A reasoning model first thinks freely: a constraint from the first token would break its format."""
    if chat.format.reasoning_end is None:
        return [None] * len(requests)
    stop_ids = chat.stop_ids + chat.encode(chat.format.reasoning_end, markers=True)
    sampling = Sampling(run.settings.locate.reasoning_tokens, stop_ids, run.settings.locate.temperature)
    run.progress.begin(run.epoch, "reviewing", len(requests))
    reasonings = yield [replace(request, sampling=sampling, seed=request.seed ^ 1) for request in requests]
    return [replace(g, tokens=g.tokens[:-1]) if g.finish == "stop" else g for g in reasonings]


def _up_to_answer(chat: Chat, reasoning: Generation | None) -> Tokens:
    if reasoning and chat.format.split(reasoning.text).reasoning:
        return reasoning.tokens + chat.encode(chat.format.after_reasoning, markers=True)
    return chat.encode(chat.format.without_reasoning, markers=True)


def _from_endpoint(run: RunContext, phase: str, questions: list[Question], max_tokens: int) -> list[Reply]:
    """Replies are stored as any generation is, so none is paid for twice."""
    from engine.models.endpoint import complete

    writer, locate, workspace = run.settings.writer, run.settings.locate, run.recorder.workspace
    maker = Maker(writer.model or "", "unknown", 0, f"endpoint {writer.url}")
    sampling = Sampling(locate.reasoning_tokens + max_tokens, (), locate.temperature)
    requests = [
        Request(BASE, tuple(q.message.encode()), sampling, run.seed(phase, q.item)) for q in questions
    ]
    keys = {request: generation_key(maker, request) for request in requests}
    with workspace.writing():
        known = {
            request: found for request, key in keys.items() if (found := find_generation(workspace, key))
        }
        run.recorder.use(known.values())
    run.progress.begin(run.epoch, phase, len(requests))
    run.progress.advance(0, reused=len(known))
    for request, text, finish in complete(writer, [request for request in requests if request not in known]):
        with workspace.writing():
            known[request] = store_generation(workspace, keys[request], maker, request, (), text, finish)
            run.recorder.use([known[request]])
        run.progress.advance(1)
    return [Reply(None, known[request]) for request in requests]
