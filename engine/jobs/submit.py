"""Puts runs in the queue, as jobs with a detached supervisor each."""

import fcntl
import os
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Sequence

from engine.errors import UserError
from engine.jobs.gpus import visible_cards
from engine.jobs.queue import limits
from engine.spec.needs import gpus_needed
from engine.spec.settings import Settings
from engine.store.runs import Run, stored_settings
from engine.store.workspace import Workspace

# Given up when a run fails, so that its cause can be recorded on a full disk.
_RESERVE_BYTES = 256 * 1024
_CLEARED = ("cause", "ended_at", "done", "total", "tokens_per_second", "seconds_left")


def submit(workspace: Workspace, runs: Sequence[Run], jobs: int = 1) -> None:
    """Runs on one base model share `jobs` jobs. Call it inside the transaction that made or checked them."""
    by_model = defaultdict(list)
    for run in runs:
        settings = Settings.model_validate(stored_settings(workspace, run.id))
        if run.kind != "train":
            # An errand loads neither teacher nor writer.
            settings = Settings(model=settings.model)
        revision = workspace.value("SELECT model_revision FROM runs WHERE id = ?", run.id)
        by_model[settings.model, revision].append((run, settings))
    shares = [
        share
        for group in by_model.values()
        for number in range(jobs)
        if (share := group[number * len(group) // jobs : (number + 1) * len(group) // jobs])
    ]
    # Any refusal comes before the first process starts.
    for job_id in [_add_job(workspace, *zip(*share, strict=True)) for share in shares]:
        _start_supervisor(workspace, job_id)


def _add_job(workspace: Workspace, runs: Sequence[Run], settings: Sequence[Settings]) -> int:
    device = settings[0].model.device
    candidates = [] if device == "cpu" else [card.uuid for card in visible_cards()]
    gpus = gpus_needed(settings) if candidates or device == "cuda" else 0
    asked_by = "model.gpus" + ", teacher.gpus and writer.gpus" * (gpus > settings[0].model.gpus)
    if gpus > len(candidates):
        raise UserError(
            f"the job needs {gpus} GPU{'s' * (gpus > 1)} and {len(candidates)} can be seen; see {asked_by}"
        )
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
