"""What happens to a workspace on real machines."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

from engine.errors import UserError
from engine.store.workspace import Workspace
from tests.support import FINSD, SMALL, Finsd, add_run, results, sets, start_endless, train


@contextmanager
def read_only(folder):
    """Permissions do not bind root, who gets a read-only mount."""
    commands = (["chmod", "-R", "a-w"], ["chmod", "-R", "u+w"])
    begin, end = commands if os.geteuid() else (["mount", "--bind", "-o", "ro", folder], ["umount", "--lazy"])
    if subprocess.run([*begin, folder], capture_output=True).returncode:
        pytest.skip("a folder cannot be made read-only here")
    try:
        yield
    finally:
        subprocess.run([*end, folder], check=True)


def test_a_read_only_workspace_can_be_read_and_says_why_it_cannot_be_changed(practised_copy):
    finsd = practised_copy
    reads = (("show", "practice"), ("items", "practice"), ("compare", "practice"), ("logs", "practice"))
    before = [finsd.json(*command) for command in reads]
    with read_only(finsd.root):
        assert [finsd.json(*command) for command in reads] == before
        for command in (("run", "practice"), ("rm", "practice", "--yes"), ("queue", "--cpu-slots", 2)):
            assert "is read-only" in finsd(*command, status=1).stderr


def test_a_read_only_reader_notices_that_the_owner_has_begun_to_write(finsd, monkeypatch):
    Workspace(finsd.root).close()
    monkeypatch.setattr("engine.store.workspace.os.access", lambda *_: False)
    with Workspace(finsd.root) as reader:
        assert not reader.is_outdated
        finsd("queue", "--cpu-slots", 3)
        assert reader.is_outdated


def test_a_moved_workspace_resumes_to_the_same_results(finsd, tmp_path):
    train(finsd.root, "whole", *SMALL)
    train(finsd.root, "r", *SMALL, "epochs=1")
    moved = Finsd(finsd.root.rename(tmp_path / "a laptop #1?"))
    assert moved.json("show", "r")["checkpoints"][1]["adapter"].startswith(str(moved.root))
    moved("resume", "r", "--add-epochs", 1, "--wait")
    assert results(moved, "r") == results(moved, "whole")


def test_a_copy_of_a_live_workspace_opens_elsewhere_and_leaves_the_original_alone(finsd, tmp_path):
    start_endless(finsd, "r")
    finsd.when("r", lambda run: run.evaluated_epoch)
    with Workspace(finsd.root) as workspace, workspace.writing():
        # `cp`, since this process's closing a file would give up SQLite's locks on it.
        subprocess.run(["cp", "-r", finsd.root, tmp_path / "copy"], capture_output=True)
    copy = Finsd(tmp_path / "copy")
    (copy.root / ".host").write_text("gpu-box")
    shown = copy.json("show", "r")
    assert (shown["state"], len(shown["checkpoints"]) > 1) == ("lost", True)
    copy("rm", "r", "--yes")
    assert finsd.run("r").state == "running"


def test_a_second_host_is_refused_while_a_run_lives_and_the_run_is_not_lost(finsd, monkeypatch):
    start_endless(finsd, "r")
    finsd.when("r", lambda run: run.pid)
    with monkeypatch.context() as laptop, pytest.raises(UserError, match="it is in use on"):
        laptop.setattr("socket.gethostname", lambda: "login-node")
        Workspace(finsd.root)
    assert finsd.run("r").state == "running"


def test_where_locks_stay_on_their_host_a_workspace_left_open_elsewhere_is_refused(finsd, monkeypatch):
    Workspace(finsd.root).close()
    mount = SimpleNamespace(mountpoint=str(finsd.root.parent), fstype="nfs", opts="rw,nolock")
    monkeypatch.setattr("psutil.disk_partitions", lambda all: [mount])
    (finsd.root / ".host").write_text("gpu-box")
    # A connection that holds no lock on `.host` is how the other host looks from here.
    with closing(sqlite3.connect(finsd.root / "finsd.db")) as theirs:
        theirs.execute("SELECT * FROM runs")
        with pytest.raises(UserError, match="left open on gpu-box"):
            Workspace(finsd.root)
    Workspace(finsd.root).close()


@pytest.mark.parametrize("damage", ["overwritten", "cut short", "emptied", "deleted"])
def test_a_damaged_database_is_named_and_left_as_it_is(practised_copy, damage):
    path = practised_copy.root / "finsd.db"
    whole = path.read_bytes()
    left = {"overwritten": whole[:4096].ljust(len(whole), b"x"), "cut short": whole[:20_000]}.get(damage, b"")
    path.unlink() if damage == "deleted" else path.write_bytes(left)
    for command in (("ls",), ("run", "practice")):
        said = practised_copy(*command, status=1).stderr
        assert "finsd.db is" in said and "from a copy" in said
    assert (path.read_bytes() if path.exists() else b"") == left


def test_a_database_restored_from_an_older_copy_overwrites_no_later_adapter(finsd):
    Workspace(finsd.root).close()
    older = (finsd.root / "finsd.db").read_bytes()
    forgotten = train(finsd.root, "r", *SMALL, "epochs=0")
    (finsd.root / "finsd.db").write_bytes(older)
    with Workspace(finsd.root) as workspace:
        assert add_run(workspace, "r").folder != forgotten.folder


@pytest.mark.slow
def test_sixteen_runs_started_at_once_all_finish_alike(finsd):
    finsd("queue", "--cpu-slots", 16)
    command = [FINSD, "run", "practice", "--wait", *sets(*SMALL, "epochs=1")]
    environment = os.environ | finsd.environment
    launches = [subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) for _ in range(16)]
    assert [launch.wait() for launch in launches] == [0] * 16
    first, *others = (results(finsd, run["name"]) for run in finsd.json("ls"))
    assert [other["attempts"] for other in others] == [first["attempts"]] * 15
    assert finsd.rows("PRAGMA integrity_check") == [{"integrity_check": "ok"}]


@pytest.mark.slow
@pytest.mark.parametrize("lock", ["BEGIN", "BEGIN IMMEDIATE"])
def test_a_run_outlasts_a_program_that_holds_the_database_for_a_minute(finsd, lock):
    start_endless(finsd, "r")
    finsd.when("r", lambda run: run.evaluated_epoch)
    script = f"import sqlite3, sys, time; db = sqlite3.connect(sys.argv[1], 60); db.execute({lock!r})"
    script += "; db.execute('SELECT * FROM attempts').fetchone(); print(flush=True); time.sleep(60)"
    with subprocess.Popen(
        [sys.executable, "-c", script, finsd.root / "finsd.db"], stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        before = finsd.run("r").evaluated_epoch
        assert finsd.json("ls")[0]["state"] == "running"
        if lock == "BEGIN":
            finsd.when("r", lambda run: run.evaluated_epoch > before)
            assert holder.poll() is None
    held_at = finsd.run("r").evaluated_epoch
    assert finsd.when("r", lambda run: run.evaluated_epoch > held_at).state == "running"
