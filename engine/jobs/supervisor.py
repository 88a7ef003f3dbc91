"""Watches over one job: `python -P -m engine.jobs.supervisor WORKSPACE JOB LOCK`.

It inherits the job's lock, waits for the job's turn, starts the worker and records how that ended.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from engine.jobs.failures import explain, explain_exit
from engine.jobs.queue import Grant, core_count, limits, take_turn
from engine.store.locks import is_held
from engine.store.recorder import Recorder
from engine.store.runs import Run, State, list_runs
from engine.store.workspace import Workspace

_POLL_SECONDS = 0.2


class Supervisor:
    def __init__(self, workspace: Workspace, job_id: int, lock: int) -> None:
        self._workspace, self._job_id, self._lock = workspace, job_id, lock
        self._terminated = False

    def supervise(self) -> None:
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_terminated", True))
        try:
            # Waits for the transaction that submitted the job.
            with self._workspace.writing():
                pass
            grant = self._wait_for_turn()
            if grant:
                self._run_worker(grant)
            self._end_runs("stopped")
        except Exception as error:
            self._end_runs("failed", explain(error, None), traceback.format_exc())
        self._workspace.update("jobs", {"id": self._job_id}, ended_at=time.time())
        self._workspace.job_lock(self._job_id).unlink()

    def _wait_for_turn(self) -> Grant | None:
        said = None
        while not self._terminated:
            for run in self._runs():
                if run.stop_requested:
                    Recorder(self._workspace, run).end("stopped")
            if not self._runs():
                break
            turn = take_turn(self._workspace, self._job_id)
            if isinstance(turn, Grant):
                return turn
            if turn != said:
                self._workspace.update("jobs", {"id": self._job_id}, waiting_for=(said := turn))
            time.sleep(2 * _POLL_SECONDS)
        return None

    def _run_worker(self, grant: Grant) -> None:
        with tempfile.TemporaryFile("w+", errors="replace") as output, self._scratch() as scratch:
            worker = subprocess.Popen(
                [sys.executable, "-P", "-m", "engine.worker", self._workspace.root, str(self._job_id)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=self._environment(grant) | {"FINSD_SCRATCH": scratch},
                # The job is alive, and its cards taken, until the worker too has gone.
                pass_fds=[self._lock, *grant.leases],
                process_group=0,
            )
            try:
                self._record_start(worker.pid)
                while worker.poll() is None and not self._should_stop():
                    time.sleep(_POLL_SECONDS)
                code = worker.returncode
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(worker.pid, signal.SIGKILL)
                worker.wait()
                for lease in grant.leases:
                    os.close(lease)
            output.seek(0)
            printed = output.read()[-20_000:]
        for run in self._runs() if code is not None else []:
            killed, cause = explain_exit(code, printed, run.phase)
            Recorder(self._workspace, run).end("lost" if killed else "failed", cause, printed)
        self._workspace.update("jobs", {"id": self._job_id}, exit_code=worker.returncode)

    @contextmanager
    def _scratch(self) -> Iterator[str]:
        """A private folder, with a path short enough for a socket. Adapters left for vLLM go with it."""
        with tempfile.TemporaryDirectory(prefix="finsd-", dir="/tmp", ignore_cleanup_errors=True) as scratch:
            yield scratch
        ours = self._workspace.served_adapters(self._job_id)
        for folder in ours.parent.glob(f"*{ours.suffix}"):
            if folder == ours or not is_held(self._workspace.job_lock(int(folder.stem))):
                shutil.rmtree(folder, ignore_errors=True)

    def _record_start(self, pid: int) -> None:
        with self._workspace.writing():
            self._workspace.update("jobs", {"id": self._job_id}, pid=pid)
            where = {"job_id": self._job_id, "state": "queued"}
            self._workspace.update("runs", where, state="running")

    def _should_stop(self) -> bool:
        """The worker stops one run of several itself. With none left there is nothing to wait for."""
        runs = self._runs()
        return self._terminated or (bool(runs) and all(run.stop_requested for run in runs))

    def _environment(self, grant: Grant) -> dict[str, str]:
        threads = core_count() if grant.cards else max(1, core_count() // limits(self._workspace).cpu_slots)
        cards = ",".join(card.uuid for card in grant.cards)
        defaults = {
            "OMP_NUM_THREADS": str(threads),
            # By default idle threads spin for so long that one busy core slows a run tenfold.
            "GOMP_SPINCOUNT": "10000",
            # Or else each pass hands its tensors' memory back to the kernel, and the next faults it in again.
            "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
            "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
            # Passes of uneven length would otherwise fragment the share of a card that vLLM leaves.
            "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "PYTHONFAULTHANDLER": "1",
        }
        return {**defaults, **os.environ, "CUDA_VISIBLE_DEVICES": cards}

    def _runs(self) -> list[Run]:
        return [run for run in list_runs(self._workspace, "job_id = ?", self._job_id) if run.active]

    def _end_runs(self, state: State, cause: str | None = None, details: str = "") -> None:
        for run in self._runs():
            Recorder(self._workspace, run).end(state, cause, details)


if __name__ == "__main__":
    with Workspace(Path(sys.argv[1])) as opened:
        Supervisor(opened, int(sys.argv[2]), int(sys.argv[3])).supervise()
