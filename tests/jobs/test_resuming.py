import os
import random
import signal
import time
from contextlib import suppress

import pytest

from tests.support import SMALL, Finsd, results, sets, stand_in, until

SETTINGS = sets(*SMALL, "epochs=4", "data.train_limit=56", "data.eval_limit=28")


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    finsd = Finsd(tmp_path_factory.mktemp("uninterrupted"))
    finsd("run", "practice", "--name", "r", *SETTINGS, "--wait")
    return finsd


def stored(finsd):
    return {tuple(row.values()) for row in finsd.rows("SELECT id, key, token_ids FROM generations")}


def assert_ends_like(uninterrupted, finsd):
    kept = stored(finsd)
    if finsd.run("r").state != "done":
        finsd("resume", "r", "--wait")
    assert results(finsd, "r") == results(uninterrupted, "r")
    assert kept <= stored(finsd)
    assert finsd.count("generations") == uninterrupted.count("generations")
    assert not list(finsd.root.glob("*/.*partial"))


def test_a_killed_run_shows_as_lost_and_resumes_to_the_same_results(finsd, uninterrupted):
    finsd("run", "practice", "--name", "r", *SETTINGS)
    finsd.when("r", lambda run: run.epoch == 2)
    os.kill(finsd.run("r").pid, signal.SIGKILL)
    until(lambda: finsd.run("r").state != "running", seconds=2)
    shown = finsd.json("show", "r")
    assert (shown["state"], shown["pid"]) == ("lost", None)
    assert "SIGKILL" in shown["cause"]
    assert_ends_like(uninterrupted, finsd)


def test_a_run_given_more_epochs_equals_one_that_had_them_from_the_start(finsd, uninterrupted):
    finsd("run", "practice", "--name", "r", *SETTINGS, "--set", "epochs=1", "--wait")
    assert "is done" in finsd("resume", "r", status=1).stderr
    assert (
        "would make it another run"
        in finsd("resume", "r", "--add-epochs", 1, "--set", "seed=1", status=1).stderr
    )
    finsd("resume", "r", "--add-epochs", 3, "--set", "sampler.batch_tokens=70000", "--wait")
    assert_ends_like(uninterrupted, finsd)


@pytest.mark.slow
def test_kills_during_adapter_writes_lose_nothing(finsd, uninterrupted):
    moments = [
        r"open .*epoch-1.partial/adapter_config.json",
        r"open .*epoch-1.partial/optimizer.safetensors",
        r"os.rename .*epoch-2.partial$",
        r"open .*/001-r$",
        r"open .*epoch-4.partial$",
    ]
    clean = dict(finsd.environment)
    for number, moment in enumerate(moments):
        finsd.environment |= stand_in("crash") | {"TEST_KILL_AT": moment}
        command = ("resume", "r") if number else ("run", "practice", "--name", "r", *SETTINGS)
        assert "SIGKILL" in finsd(*command, "--wait", status=1).stderr
        for folder in finsd.root.glob("*/epoch-*"):
            assert len(list(folder.iterdir())) == 3
    finsd.environment = clean
    assert_ends_like(uninterrupted, finsd)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_kills_at_random_moments_lose_nothing(finsd, uninterrupted, seed):
    rng = random.Random(seed)
    finsd("run", "practice", "--name", "r", *SETTINGS)
    for _ in range(8):
        run = finsd.when("r", lambda run: run.phase != "loading" or not run.active)
        time.sleep(rng.uniform(0, 1))
        with suppress(ProcessLookupError):
            os.kill(run.pid, signal.SIGKILL)
        if until(lambda: not (run := finsd.run("r")).active and run, seconds=2).state == "done":
            break
        finsd("resume", "r")
    finsd.when("r", lambda run: not run.active)
    assert finsd.count("jobs WHERE exit_code = -9") >= 2
    assert_ends_like(uninterrupted, finsd)
