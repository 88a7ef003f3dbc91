import json
import os
import signal

import psutil
import pytest

from tests.support import Finsd, sets, stand_in, start_endless, until

ON_GPU = "model.device=auto"


@pytest.fixture
def cards(finsd, tmp_path):
    """Sets what NVML reports."""
    path = tmp_path / "cards.json"
    finsd.environment |= stand_in("nvml") | {"TEST_CARDS": str(path), "FINSD_LEASES": str(tmp_path)}

    def report(*cards):
        path.with_suffix(".new").write_text(json.dumps(cards))
        path.with_suffix(".new").replace(path)

    return report


def waits_for(finsd, name, reason):
    assert finsd.when(name, lambda run: run.waiting_for == reason or run.state != "queued").state == "queued"


def given_to(finsd, name):
    run = finsd.when(name, lambda run: run.state != "queued")
    return psutil.Process(run.pid).environ()["CUDA_VISIBLE_DEVICES"]


def test_cpu_jobs_take_turns_in_order_and_the_queue_moves_on_after_a_crash(finsd):
    finsd("queue", "--cpu-slots", 1)
    for name in ("first", "second", "third"):
        start_endless(finsd, name)
    waits_for(finsd, "second", "a CPU slot")
    waits_for(finsd, "third", "a CPU slot, 1 ahead")
    assert "queued: waiting for a CPU slot" in finsd("ls").stdout

    worker = psutil.Process(finsd.when("first", lambda run: run.pid).pid)
    for process in (worker.parent(), worker):
        process.kill()

    finsd.when("second", lambda run: run.state == "running")
    waits_for(finsd, "third", "a CPU slot")
    assert finsd.run("first").state == "lost"
    finsd("stop", "third")
    assert (finsd.run("third").state, finsd.run("second").state) == ("stopped", "running")


def test_a_job_avoids_cards_in_use_and_takes_one_that_comes_free(finsd, cards):
    cards({"processes": 1}, {"used": 40}, {})
    start_endless(finsd, "a", ON_GPU)
    start_endless(finsd, "b", ON_GPU)
    assert given_to(finsd, "a") == "GPU-test2"
    waits_for(finsd, "b", "a free GPU (of 0, 1, 2)")
    assert "GPU1 ██░░░ 40/80G 90%" in finsd("queue").stdout
    cards({"processes": 1}, {}, {})
    assert given_to(finsd, "b") == "GPU-test1"


def test_workspaces_share_leases_and_a_stop_frees_the_card(finsd, cards, tmp_path):
    cards({})
    other = Finsd(tmp_path / "other")
    other.environment = finsd.environment | other.environment
    try:
        start_endless(other, "theirs", ON_GPU)
        assert given_to(other, "theirs") == "GPU-test0"
        start_endless(finsd, "ours", ON_GPU)
        waits_for(finsd, "ours", "a free GPU (of 0)")
        other("stop", "theirs")
        assert given_to(finsd, "ours") == "GPU-test0"
    finally:
        other.kill_all()


def test_visible_devices_are_honoured_and_a_pinned_job_blocks_no_other_card(finsd, cards):
    cards({"processes": 1}, {}, {})
    for name, visible in (("pinned", "0"), ("free", "GPU-test2,9,1")):
        finsd.environment["CUDA_VISIBLE_DEVICES"] = visible
        start_endless(finsd, name, ON_GPU)
    assert given_to(finsd, "free") == "GPU-test2"
    waits_for(finsd, "pinned", "a free GPU (of 0)")


def test_a_job_can_take_several_cards_up_to_the_cap(finsd, cards):
    cards({}, {}, {})
    finsd("queue", "--max-gpus", 2)
    assert (
        "over this workspace's cap of 2"
        in finsd("run", "practice", *sets(ON_GPU, "model.gpus=3"), status=1).stderr
    )
    assert (
        "needs 4 GPUs and 3 can be seen"
        in finsd("run", "practice", *sets(ON_GPU, "model.gpus=4"), status=1).stderr
    )
    start_endless(finsd, "wide", ON_GPU, "model.gpus=2")
    start_endless(finsd, "next", ON_GPU)
    assert given_to(finsd, "wide") == "GPU-test0,GPU-test1"
    waits_for(finsd, "next", "the workspace's cap of 2 GPUs")
    finsd("queue", "--max-gpus", 0)
    assert given_to(finsd, "next") == "GPU-test2"
    assert [run["name"] for run in finsd.json("ls")] == ["next", "wide"]


def test_a_worker_does_not_outlive_its_supervisor(finsd):
    start_endless(finsd, "r")
    os.kill(psutil.Process(finsd.when("r", lambda run: run.pid).pid).ppid(), signal.SIGKILL)
    until(lambda: not finsd.processes())
    # A dying process loses its command line before its locks.
    assert finsd.when("r", lambda run: not run.active).state == "lost"


def test_stopping_ends_the_workers_children_too(finsd, tmp_path):
    child = f"subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600)', {str(finsd.root)!r}])"
    (tmp_path / "sitecustomize.py").write_text(
        f"import subprocess, sys\nif 'engine.worker' in sys.orig_argv: {child}"
    )
    finsd.environment["PYTHONPATH"] = str(tmp_path)
    start_endless(finsd, "r")
    until(lambda: len(finsd.processes()) == 3)
    assert finsd("stop", "r").stdout == "r is stopped.\n"
    until(lambda: not finsd.processes())
