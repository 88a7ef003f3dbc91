"""What a sampler is, whichever it is."""

from collections.abc import Callable, Iterator, Sequence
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
