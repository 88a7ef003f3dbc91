"""Ways to drive finsd for real: by its command, or with a job run inside the test's own process."""

import fcntl
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from engine.spec.data import load_data
from engine.spec.loading import load
from engine.store.editing import create_run
from engine.store.importing import import_answers
from engine.store.runs import find_run, list_runs
from engine.store.workspace import Workspace

FINSD = Path(sys.executable).with_name("finsd")
FINANCE_REASONING = Path(__file__).parents[2] / "shared/finance-reasoning"
needs_finance_reasoning = pytest.mark.skipif(
    not FINANCE_REASONING.exists(), reason="FinanceReasoning's files are not beside the checkout"
)
SMALL = ("epochs=2", "data.train_limit=14", "data.eval_limit=14")


def sets(*overrides):
    return [word for override in overrides for word in ("--set", override)]


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


class Finsd:
    """The installed command, on one workspace."""

    def __init__(self, root):
        self.root = root
        self.environment = {"FINSD_WORKSPACE": str(root)}

    def __call__(self, *arguments, status=0, **options):
        done = subprocess.run(
            [FINSD, *map(str, arguments)],
            capture_output=True,
            text=True,
            env=os.environ | self.environment,
            **{"input": "", "timeout": 900} | options,
        )
        assert status in (None, done.returncode), done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def run(self, name):
        with Workspace(self.root) as workspace:
            return find_run(workspace, name)

    def rows(self, sql, *parameters):
        with Workspace(self.root) as workspace:
            return workspace.rows(sql, *parameters)

    def count(self, rows):
        return self.rows(f"SELECT count(*) AS n FROM {rows}")[0]["n"]

    def when(self, name, condition):
        return until(lambda: condition(run := self.run(name)) and run)

    def processes(self):
        found = psutil.process_iter(["cmdline"])
        return [process for process in found if str(self.root) in (process.info["cmdline"] or ())]

    def kill_all(self):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()


def add_run(workspace, name, *overrides, spec="practice"):
    settings = load(spec, overrides)
    return create_run(workspace, name, spec, settings.model_dump(), load_data(settings).splits)


def host(root, *names):
    """Runs the named runs as one job in this process, which saves importing torch again."""
    from engine.worker.job import run_job

    with Workspace(root) as workspace:
        job = workspace.insert("jobs", {"submitted_at": 0, "gpus": 0, "candidates": []})
        for name in names:
            workspace.update("runs", {"name": name}, job_id=job, state="running", stop_requested=0)
        with workspace.job_lock(job).open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            run_job(root, job)
        return {run.name: run for run in list_runs(workspace)}


def train(root, name, *overrides, spec="practice"):
    with Workspace(root) as workspace:
        add_run(workspace, name, *overrides, spec=spec)
    return host(root, name)[name]


def results(finsd, name):
    """All that a run computed, without ids or times."""
    of_run = "JOIN items ON items.id = item_id JOIN runs ON runs.id = run_id WHERE runs.name = ?"
    return {
        "checkpoints": finsd.rows(
            """SELECT checkpoints.epoch, step, adapter, kl, fixed_kl, accuracy, mean_tokens
               FROM checkpoints JOIN runs ON runs.id = run_id WHERE name = ? ORDER BY 1""",
            name,
        ),
        "steps": finsd.rows(
            "SELECT step, kl, tokens FROM steps JOIN runs ON runs.id = run_id WHERE name = ? ORDER BY 1", name
        ),
        "attempts": finsd.rows(
            f"""SELECT items.name, checkpoint, replicate, text, diagnoses.hint, windows.kl FROM attempts
                JOIN generations ON generations.id = attempts.generation_id
                LEFT JOIN diagnoses ON diagnoses.attempt_id = attempts.id
                LEFT JOIN windows ON windows.attempt_id = attempts.id {of_run} ORDER BY 1, 2, 3""",
            name,
        ),
    }


def stand_in(name):
    return {"PYTHONPATH": str(Path(__file__).with_name("stand_ins") / name)}


def start_endless(finsd, name, *overrides):
    finsd("run", "practice", "--name", name, *sets(*SMALL, "epochs=100000", *overrides))


def imported(workspace, name, outcomes, **extra):
    """A run with these results: for each problem, a string with R or w for each replicate."""
    rows = [
        {
            "id": f"p{n}",
            "question": f"Problem {n}?",
            "answer": 1,
            "output": f"The answer is {1 + (mark == 'w')}.",
        }
        | extra
        for n, marks in enumerate(outcomes)
        for mark in marks
    ]
    path = workspace.root / f"{name}.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    return import_answers(workspace, path, name)
