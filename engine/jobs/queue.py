"""Whose turn it is. There is no daemon: each waiting job's supervisor asks for itself."""

import json
import os
import time
from dataclasses import dataclass

from engine.jobs.gpus import Card, visible_cards
from engine.jobs.leases import take_lease
from engine.store.locks import is_held
from engine.store.workspace import Workspace

_CORES_PER_SLOT = 4


@dataclass(frozen=True)
class Limits:
    max_gpus: int | None
    cpu_slots: int


@dataclass(frozen=True)
class Job:
    id: int
    gpus: int
    candidates: list[str]
    started: bool


@dataclass(frozen=True)
class Grant:
    cards: list[Card]
    leases: list[int]


def limits(workspace: Workspace) -> Limits:
    stored = dict(workspace.connection.execute("SELECT name, value FROM limits").fetchall())
    return Limits(
        stored.get("max_gpus") or None, stored.get("cpu_slots") or max(1, core_count() // _CORES_PER_SLOT)
    )


def set_limit(workspace: Workspace, name: str, value: int) -> None:
    """0 restores the default."""
    workspace.insert("limits", {"name": name, "value": value}, "REPLACE")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def live_jobs(workspace: Workspace) -> list[Job]:
    sql = "SELECT id, gpus, candidates, started_at NOTNULL FROM jobs WHERE ended_at ISNULL ORDER BY id"
    return [
        Job(id, gpus, json.loads(candidates), bool(started))
        for id, gpus, candidates, started in workspace.connection.execute(sql).fetchall()
        if is_held(workspace.job_lock(id))
    ]


def take_turn(workspace: Workspace, job_id: int) -> Grant | str:
    """Starts the job and returns what it was given, or says what it waits for."""
    on_gpu = workspace.value("SELECT gpus FROM jobs WHERE id = ?", job_id) > 0
    cards = visible_cards() if on_gpu else []
    with workspace.writing():
        peers = [job for job in live_jobs(workspace) if (job.gpus > 0) == on_gpu]
        job = next(job for job in peers if job.id == job_id)
        ahead = [peer for peer in peers if peer.id < job_id and not peer.started]
        running = [peer for peer in peers if peer.started]
        turn = (
            _gpu_turn(job, ahead, running, cards, limits(workspace))
            if on_gpu
            else _cpu_turn(ahead, running, limits(workspace))
        )
        if isinstance(turn, Grant):
            workspace.update(
                "jobs", {"id": job_id}, started_at=time.time(), cards=[card.uuid for card in turn.cards]
            )
            return turn
    return f"{turn}, {len(ahead)} ahead" if ahead else turn


def _cpu_turn(ahead: list[Job], running: list[Job], limits: Limits) -> Grant | str:
    return Grant([], []) if len(ahead) + len(running) < limits.cpu_slots else "a CPU slot"


def _gpu_turn(
    job: Job, ahead: list[Job], running: list[Job], cards: list[Card], limits: Limits
) -> Grant | str:
    if limits.max_gpus and sum(peer.gpus for peer in running) + job.gpus > limits.max_gpus:
        return f"the workspace's cap of {limits.max_gpus} GPU{'s' * (limits.max_gpus > 1)}"
    # A job may pass those ahead only to take cards that they cannot use.
    spoken_for = {uuid for peer in ahead for uuid in peer.candidates}
    grant = Grant([], [])
    for card in cards:
        if card.uuid not in spoken_for and not card.in_use and (lease := take_lease(card.uuid)) is not None:
            grant.cards.append(card)
            grant.leases.append(lease)
        if len(grant.cards) == job.gpus:
            return grant
    for lease in grant.leases:
        os.close(lease)
    wanted = "a free GPU" if job.gpus == 1 else f"{job.gpus} free GPUs"
    return f"{wanted} (of {', '.join(str(card.index) for card in cards)})"
