"""Streams completions from vLLM, with token ids both ways."""

import asyncio
import json
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import httpx

from engine.models.sampling import Sampled, Tick, finish_of, room_for
from engine.store.generations import Request

_IN_FLIGHT = 256
_TICK_SECONDS = 0.1


class Stalled(Exception):
    pass


def request_body(request: Request, model: str, context: int, openings: Sequence[str]) -> dict[str, Any]:
    """Every sampling field is sent, since a server fills in those that are left out."""
    sampling = request.sampling
    body = {
        "model": model,
        "prompt": request.prompt,
        # vLLM would shorten this itself, and report the context's end as the budget's.
        "max_tokens": room_for(request, context),
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "top_k": sampling.top_k or 0,
        "min_p": 0,
        "repetition_penalty": 1,
        "presence_penalty": 0,
        "frequency_penalty": 0,
        "n": 1,
        "seed": request.seed,
        "stop_token_ids": sampling.stop_ids,
        "ignore_eos": not sampling.stop_ids,
        "add_special_tokens": False,
        "return_token_ids": True,
        "stream": True,
    }
    return body | {"structured_outputs": {"regex": f"{any_of(openings)}(.|\\n)+"}} if openings else body


def any_of(texts: Sequence[str]) -> str:
    """A regular expression with shared beginnings written once, which keeps a long trace's grammar small."""
    branches = [
        re.sub(r"[][(){}|.*+?^$\\]", r"\\\g<0>", first).replace("\n", r"\n")
        + any_of([text[1:] for text in group])
        for first, group in groupby(sorted(filter(None, texts)), lambda text: text[0])
    ]
    return f"({'|'.join(branches)})" if len(branches) > 1 else "".join(branches)


def stream(
    client: Callable[[], httpx.AsyncClient],
    bodies: Mapping[Request, dict[str, Any]],
    context: int,
    wanted: Callable[[Request], bool],
    patience: float,
) -> Iterator[Tick]:
    """Raises `Stalled` once no request has had a token for `patience` seconds."""
    arrived, places = 0, asyncio.Semaphore(_IN_FLIGHT)

    async def complete(request: Request, http: httpx.AsyncClient) -> Sampled:
        nonlocal arrived
        tokens: list[int] = []
        async with places, http.stream("POST", "/v1/completions", json=bodies[request]) as response:
            if response.is_error:
                raise httpx.HTTPError(f"{response.status_code}: {(await response.aread()).decode()[:300]}")
            async for line in response.aiter_lines():
                if line.startswith("data: {"):
                    event = json.loads(line.removeprefix("data: "))
                    if "error" in event:
                        raise httpx.HTTPError(str(event["error"])[:300])
                    new = [token for choice in event["choices"] for token in choice.get("token_ids") or ()]
                    tokens += new
                    arrived += len(new)
        finish = finish_of(request, tokens, context)
        if finish is None:
            raise httpx.HTTPError(f"a reply broke off after {len(tokens)} tokens")
        return Sampled(request, tuple(tokens), finish)

    # The loop runs only between ticks, so the caller needs no thread and no await.
    with asyncio.Runner() as runner:
        http = client()
        pending = {runner.get_loop().create_task(complete(request, http)): request for request in bodies}
        try:
            heard = time.monotonic()
            while pending:
                done, _ = runner.run(asyncio.wait(pending, timeout=_TICK_SECONDS))
                errors = [error for task in done if (error := task.exception())]
                count, arrived = arrived, 0
                yield Tick(count, [task.result() for task in done if not task.exception()])
                if errors:
                    raise errors[0]
                heard = time.monotonic() if count else heard
                if time.monotonic() - heard > patience:
                    raise Stalled
                for task in [
                    task for task, request in pending.items() if task in done or not wanted(request)
                ]:
                    task.cancel()
                    del pending[task]
        finally:
            for task in pending:
                task.cancel()
            runner.run(http.aclose())
