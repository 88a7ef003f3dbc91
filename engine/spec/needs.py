"""Which runs can share a job, and what the job then has to load."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from engine.spec.settings import Settings

T = TypeVar("T")
_OF_THE_SERVER = {"backend", "url", "gpus", "vllm", "vllm_args", "batch_invariant", "timeout"}


def hosting_key(run: Settings) -> Hashable:
    return run.model, run.sampler.model_dump_json(include=_OF_THE_SERVER)


def share_out(runs: Sequence[T], key: Callable[[T], Hashable], jobs: int) -> list[list[T]]:
    """Runs with the same key are split over `jobs` jobs, neighbours together."""
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    shares = (
        group[n * len(group) // jobs : (n + 1) * len(group) // jobs]
        for group in groups.values()
        for n in range(jobs)
    )
    return [share for share in shares if share]


def other_models(runs: Sequence[Settings]) -> dict[str, int]:
    """Each local teacher and writer, with the number of cards that it is to have to itself."""
    cards: dict[str, int] = {}
    for run in runs:
        for name, count in ((run.teacher_model, run.teacher.gpus), (run.local_writer, run.writer.gpus)):
            if name:
                cards[name] = max(count, cards.get(name, 0))
    return cards


def gpus_needed(runs: Sequence[Settings], vllm: bool) -> int:
    for_vllm = runs[0].sampler.gpus if vllm and not runs[0].sampler.url else 0
    return runs[0].model.gpus + sum(other_models(runs).values()) + for_vllm
