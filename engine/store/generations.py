"""Generations, stored by what made them. This one table gives both resuming and sharing between runs."""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Literal

from engine.store.workspace import Workspace

Tokens = tuple[int, ...]
Finish = Literal["stop", "length", "context"]


@dataclass(frozen=True)
class Policy:
    """A snapshot of weights: the adapter's name in the loaded model, and a hash of its contents."""

    adapter: str | None
    digest: str
    model: str | None = None
    """Its name, if it is not the students' base model."""


BASE = Policy(None, "base")


@dataclass(frozen=True)
class Sampling:
    max_tokens: int
    stop_ids: Tokens
    temperature: float
    top_p: float = 1.0
    top_k: int | None = None


@dataclass(frozen=True, eq=False)
class Request:
    policy: Policy
    prompt: Tokens
    sampling: Sampling
    seed: int
    openings: tuple[Tokens, ...] = ()
    """If any are given, the reply is one of them and then at least one token that is not a stop."""


@dataclass(frozen=True)
class Maker:
    model_revision: str
    dtype: str
    context: int
    sampler: str


@dataclass(frozen=True)
class Generation:
    id: int
    tokens: Tokens
    """Ends with the stop token, if one was drawn."""
    text: str
    finish: Finish


def generation_key(maker: Maker, request: Request) -> str:
    parts = [
        vars(maker),
        request.policy.digest,
        request.prompt,
        vars(request.sampling),
        request.seed,
        request.openings,
    ]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def find_generation(workspace: Workspace, key: str) -> Generation | None:
    row = workspace.connection.execute(
        "SELECT id, token_ids, text, finish FROM generations WHERE key = ?", [key]
    ).fetchone()
    return Generation(row[0], tuple(json.loads(row[1])), row[2], row[3]) if row else None


def store_generation(
    workspace: Workspace, key: str, maker: Maker, request: Request, tokens: Tokens, text: str, finish: Finish
) -> Generation:
    """Returns the stored result, which is another job's if that one got there first."""
    with workspace.writing():
        if earlier := find_generation(workspace, key):
            return earlier
        row = {
            "key": key,
            "model_revision": maker.model_revision,
            "dtype": maker.dtype,
            "sampler": maker.sampler,
            "adapter": request.policy.digest,
            "seed": request.seed,
            "sampling": asdict(request.sampling)
            | {"openings": len(request.openings), "context": maker.context},
            "finish": finish,
            "text": text,
            "token_ids": tokens,
            "prompt_ids": request.prompt,
        }
        return Generation(workspace.insert("generations", row), tokens, text, finish)
