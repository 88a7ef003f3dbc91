"""Puts runs in the queue, as jobs with a detached supervisor each."""

import fcntl
import os
import subprocess
import sys
import threading
import time
from collections.abc import Hashable, Sequence

from engine.errors import UserError
from engine.fit.box import find_vllm, no_vllm, uses_vllm
from engine.jobs.gpus import visible_cards
from engine.jobs.queue import limits
from engine.spec.needs import gpus_needed, hosting_key, share_out
from engine.spec.settings import Settings
from engine.store.runs import Run, stored_settings
from engine.store.workspace import Workspace

# Given up when a run fails, so that its cause can be recorded on a full disk.
_RESERVE_BYTES = 256 * 1024
_CLEARED = ("cause", "ended_at", "done", "total", "tokens_per_second", "seconds_left")


def submit(workspace: Workspace, runs: Sequence[Run], jobs: int = 1) -> None:
    """Runs on one base model share `jobs` jobs. Call it inside the transaction that made or checked them."""
    settings = {run.id: _hosted_settings(workspace, run) for run in runs}

    def key(run: Run) -> Hashable:
        sql = "SELECT model_revision, dtype, substr(sampler, 1, 4) FROM runs WHERE id = ?"
        return hosting_key(settings[run.id]), workspace.connection.execute(sql, [run.subject_id]).fetchone()

    # Any refusal comes before the first process starts.
    added = [
        _add_job(workspace, share, [settings[run.id] for run in share])
        for share in share_out(runs, key, jobs)
    ]
    for job_id in added:
        _start_supervisor(workspace, job_id)


def _hosted_settings(workspace: Workspace, run: Run) -> Settings:
    """An errand loads neither teacher nor writer."""
    settings = Settings.model_validate(stored_settings(workspace, run.id))
    return settings if run.kind == "train" else Settings(model=settings.model, sampler=settings.sampler)


def _add_job(workspace: Workspace, runs: Sequence[Run], settings: Sequence[Settings]) -> int:
    device = settings[0].model.device
    candidates = [] if device == "cpu" else [card.uuid for card in visible_cards()]
    on_gpu, sampler = bool(candidates) or device == "cuda", settings[0].sampler
    vllm = uses_vllm(sampler, on_gpu)
    if vllm and not sampler.url and not find_vllm(sampler):
        raise UserError(no_vllm(sampler))
    gpus = gpus_needed(settings, vllm) if on_gpu else 0
    if gpus > len(candidates):
        seen = f"{len(candidates)} can be seen"
        raise UserError(f"the job needs {gpus} GPU{'s' * (gpus > 1)} and {seen}; try `finsd doctor`")
    if gpus > (cap := limits(workspace).max_gpus or gpus):
        raise UserError(
            f"the job needs {gpus} GPUs, over this workspace's cap of {cap}; see `finsd queue --help`"
        )
    job_id = workspace.insert("jobs", {"submitted_at": time.time(), "gpus": gpus, "candidates": candidates})
    fresh = dict.fromkeys(_CLEARED) | {
        "job_id": job_id,
        "state": "queued",
        "phase": "loading",
        "stop_requested": 0,
    }
    for run in runs:
        workspace.update("runs", {"id": run.id}, **fresh)
    return job_id


def _start_supervisor(workspace: Workspace, job_id: int) -> None:
    # The lock is held before anyone can see the job, and passes to the supervisor without a gap.
    with workspace.job_lock(job_id).open("wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        lock.write(os.urandom(_RESERVE_BYTES))
        supervisor = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-m",
                "engine.jobs.supervisor",
                workspace.root,
                str(job_id),
                str(lock.fileno()),
            ],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=workspace.root,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
    # An app that stays open would otherwise gather zombies.
    threading.Thread(target=supervisor.wait, daemon=True).start()
