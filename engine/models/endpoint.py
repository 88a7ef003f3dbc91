"""A writer behind an OpenAI-compatible endpoint."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

import openai

from engine.errors import UserError
from engine.spec.settings import WriterSettings
from engine.store.generations import Finish, Request

# A shorter key is a placeholder such as "x", and blanking it would spoil the hints.
_SHORTEST_SECRET = 8


def complete(writer: WriterSettings, requests: Sequence[Request]) -> Iterator[tuple[Request, str, Finish]]:
    """A request's prompt is its message in UTF-8. Replies come as they arrive, and any error after them.

    The client times out, and retries with back-off, waiting as long as a rate limit asks.
    """
    key = os.environ.get(writer.key_variable, "").strip()
    client = openai.OpenAI(
        base_url=writer.url,
        api_key=key or "none",
        timeout=writer.timeout,
        max_retries=writer.retries,
        # The client would take these from the environment, where they are meant for OpenAI alone.
        default_headers={"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit},  # type: ignore[dict-item]
    )

    def without_key(text: str) -> str:
        return text.replace(key, "[key]") if len(key) >= _SHORTEST_SECRET else text

    def ask(request: Request) -> tuple[Request, str, Finish]:
        choice = client.chat.completions.create(
            model=writer.model or "",
            messages=[{"role": "user", "content": bytes(request.prompt).decode()}],
            max_completion_tokens=request.sampling.max_tokens,
            temperature=request.sampling.temperature,
            seed=request.seed % 2**31,
        ).choices[0]
        text = without_key(choice.message.content or "")
        return request, text, "length" if choice.finish_reason == "length" else "stop"

    failure = None
    with client, ThreadPoolExecutor(writer.concurrency) as pool:
        futures = [pool.submit(ask, request) for request in requests]
        for future in as_completed(futures):
            if not future.cancelled() and future.exception() is None:
                yield future.result()
            elif failure is None:
                failure = future.exception()
                for waiting in futures:
                    waiting.cancel()
    if failure:
        refused = isinstance(failure, openai.AuthenticationError | openai.PermissionDeniedError)
        advice = f"set ${writer.key_variable}" if refused else "check writer.url and writer.model"
        # Servers quote the key that they refuse, so the error itself must not reach the log.
        said = " ".join(without_key(str(failure)).split())[:200]
        raise UserError(f"the writer at {writer.url} failed ({said}); {advice}, then resume")
