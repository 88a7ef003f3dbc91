"""What a sampler is, whichever it is."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from engine.store.generations import Finish, Policy, Request, Tokens


@dataclass(frozen=True)
class Sampled:
    request: Request
    tokens: Tokens
    finish: Finish


@dataclass(frozen=True)
class Check:
    """A server against the trainer on a probe, in nats a token."""

    policy: Policy
    gap: float
    effect: float
    """How far the adapter moves the probe in the trainer."""


@dataclass(frozen=True)
class Tick:
    """What has happened since the last one."""

    new_tokens: int
    finished: list[Sampled]
    checks: Sequence[Check] = ()


class Sampler(Protocol):
    name: str

    def sample(self, requests: Sequence[Request], wanted: Callable[[Request], bool]) -> Iterator[Tick]:
        """Reports often, so that results can be stored as they come, and requests withdrawn."""

    def close(self) -> None: ...


def room_for(request: Request, context: int) -> int:
    return min(request.sampling.max_tokens, context - len(request.prompt))


def finish_of(request: Request, tokens: Sequence[int], context: int) -> Finish | None:
    """None while it has further to go."""
    if tokens and tokens[-1] in request.sampling.stop_ids:
        return "stop"
    if len(tokens) < (room := room_for(request, context)):
        return None
    return "length" if room == request.sampling.max_tokens else "context"


def gathered(ticks: Iterable[Tick], seconds: float) -> Iterator[Tick]:
    """Merges ticks, so that the database is written a few times a second and not at each token."""
    waiting: list[Tick] = []

    def merged() -> Tick:
        finished, checks = [r for t in waiting for r in t.finished], [c for t in waiting for c in t.checks]
        return Tick(sum(tick.new_tokens for tick in waiting), finished, checks)

    since = time.monotonic()
    try:
        for tick in ticks:
            waiting.append(tick)
            if time.monotonic() - since >= seconds:
                yield merged()
                waiting, since = [], time.monotonic()
    except Exception:
        # What was finished before an error is still worth keeping.
        yield merged()
        raise
    yield merged()
