import os
import sqlite3
import subprocess

import pytest

from engine.errors import UserError
from engine.store.editing import delete_run
from engine.store.runs import find_run
from engine.store.workspace import SCHEMA_VERSION, Workspace
from tests.support import FINSD, SMALL, add_run, results, train


def test_a_newer_database_is_refused_untouched(finsd):
    Workspace(finsd.root).close()
    database = sqlite3.connect(finsd.root / "finsd.db")
    database.execute(f"PRAGMA user_version = {SCHEMA_VERSION + 1}")
    database.close()
    before = (finsd.root / "finsd.db").read_bytes()
    assert "upgrade finsd" in finsd("run", "practice", status=1).stderr
    assert (finsd.root / "finsd.db").read_bytes() == before


def test_a_file_that_is_no_database_is_refused(finsd):
    finsd.root.mkdir()
    (finsd.root / "finsd.db").write_text("notes " * 100)
    assert "not a database" in finsd("ls", status=1).stderr


def test_a_second_host_is_refused_only_while_the_first_uses_the_workspace(finsd, monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "gpu-box")
    with Workspace(finsd.root):
        assert "is in use on gpu-box" in finsd("ls", status=1).stderr
    assert finsd.json("ls") == []


def test_reading_leaves_no_trace_where_there_is_no_workspace(finsd):
    assert finsd.json("ls") == []
    assert not finsd.root.exists()


def test_simultaneous_first_launches_all_get_in(finsd):
    command = [FINSD, "run", "practice", "--set", "epochs=1000"]
    launches = [subprocess.Popen(command, env=os.environ | finsd.environment) for _ in range(6)]
    assert [launch.wait() for launch in launches] == [0] * 6
    assert len({run["name"] for run in finsd.json("ls")}) == 6


@pytest.mark.parametrize("name", ["../out", "a/b", ".", "", "-x", "a b", "a\n", "x" * 61])
def test_a_name_cannot_lead_outside_the_workspace(workspace, name):
    with pytest.raises(UserError, match="cannot name a run"):
        add_run(workspace, name)


def test_deleting_takes_only_what_no_other_run_shares(finsd, workspace):
    first = train(finsd.root, "first", *SMALL)
    train(finsd.root, "second", *SMALL, "hint.source=placebo")
    before, stored = results(finsd, "second"), finsd.count("generations")
    delete_run(workspace, first)
    assert results(finsd, "second") == before
    assert 0 < finsd.count("generations") < stored
    assert not (finsd.root / first.folder).exists()
    delete_run(workspace, find_run(workspace, "second"))
    assert [finsd.count(table) for table in ("generations", "problems", "attempts", "windows", "steps")] == [
        0
    ] * 5
