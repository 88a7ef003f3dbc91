from types import SimpleNamespace

import pytest

from engine.store import progress
from engine.store.recorder import Recorder
from tests.support import SMALL, add_run


def test_time_left_counts_each_phase_at_its_own_pace(workspace, monkeypatch):
    now, run = SimpleNamespace(clock=0.0), add_run(workspace, "r", *SMALL)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now.clock))
    run.job_id = workspace.insert("jobs", {"submitted_at": 0, "gpus": 0, "candidates": []})
    workspace.update("runs", {"id": run.id}, job_id=run.job_id)
    watched = progress.Progress(Recorder(workspace, run))
    watched.expect(answers=30, last_epoch=2)
    for epoch, phase, total, made, seconds in ((0, "evaluating", 10, 10, 10), (1, "training", 8, 2, 20)):
        watched.begin(epoch, phase, total)
        now.clock += seconds
        watched.advance(made)
    assert workspace.value("SELECT seconds_left FROM runs") == pytest.approx(20 * 1 + (6 + 8) * 10)
