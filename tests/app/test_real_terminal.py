import shutil

import pytest

from scripts.terminal import Terminal
from tests.support import FINSD, until


@pytest.fixture
def terminals(tmp_path_factory):
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    folder = tmp_path_factory.mktemp("tmux")
    opened = [Terminal(folder / str(number)) for number in range(3)]
    yield opened
    for terminal in opened:
        terminal.close()


def test_a_run_outlives_its_terminal_and_two_apps_watch_it_end(finsd, terminals):
    first, *later = terminals
    first.open([FINSD, "--workspace", finsd.root])
    first.wait_for("no runs")
    first.press("n")
    first.wait_for("$ finsd run practice")
    first.press("j", "j", "j", "Enter", "2", "Enter", "C-s")
    first.wait_for("● practice")
    first.close()
    until(lambda: not any("--workspace" in process.info["cmdline"] for process in finsd.processes()))
    assert finsd.run("practice").state == "running"

    for terminal in later:
        terminal.open([FINSD, "--workspace", finsd.root])
    for terminal in later:
        terminal.wait_for("✓ practice  done")
    assert len(finsd.json("show", "practice")["checkpoints"]) == 3


def test_wait_shows_a_bar_and_interrupting_it_leaves_the_run_going(finsd, terminals):
    terminal = terminals[0]
    command = f"trap : INT; {FINSD} run practice --set epochs=1000 --workspace {finsd.root} --wait; sleep 60"
    terminal.open(["sh", "-c", command], columns=120)
    terminal.wait_for("tokens/s")
    assert "━" in terminal.text()
    terminal.press("C-c")
    terminal.wait_for("Nothing was stopped")
    assert finsd.run("practice").state == "running"


def test_keys_that_arrive_together_are_each_taken_once(practised_copy, terminals):
    terminal = terminals[0]
    terminal.open([FINSD, "--workspace", practised_copy.root])
    terminal.wait_for("✓ practice")
    terminal.press("R", "x\r\r", "1", ":", "\r\r", "Escape", "Escape", "2", "/arbitrage")
    terminal.wait_for("8 of 112", seconds=10)
    assert [run["name"] for run in practised_copy.json("ls")] == ["x"]
