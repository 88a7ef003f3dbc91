"""Puts runs in the queue, as one job with a detached supervisor."""

import fcntl
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence

from engine.errors import UserError
from engine.jobs.gpus import visible_cards
from engine.jobs.queue import limits
from engine.store.runs import Run, stored_settings
from engine.store.workspace import Workspace

# Given up when a run fails, so that its cause can be recorded on a full disk.
_RESERVE_BYTES = 256 * 1024


def submit(workspace: Workspace, runs: Sequence[Run]) -> None:
    """The runs share one base model. Call it inside the transaction that made or checked them."""
    model = stored_settings(workspace, runs[0].id)["model"]
    candidates = [] if model["device"] == "cpu" else [card.uuid for card in visible_cards()]
    gpus = model["gpus"] if candidates or model["device"] == "cuda" else 0
    if gpus > len(candidates):
        raise UserError(
            f"the run needs {gpus} GPU{'s' * (gpus > 1)} and {len(candidates)} can be seen from here"
        )
    if gpus > (cap := limits(workspace).max_gpus or gpus):
        raise UserError(f"model.gpus is {gpus}, over this workspace's cap of {cap}; see `finsd queue --help`")
    job_id = workspace.insert("jobs", {"submitted_at": time.time(), "gpus": gpus, "candidates": candidates})
    for run in runs:
        fresh = dict.fromkeys(("cause", "ended_at", "done", "total", "tokens_per_second", "seconds_left"))
        workspace.update(
            "runs", {"id": run.id}, job_id=job_id, state="queued", phase="loading", stop_requested=0, **fresh
        )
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
