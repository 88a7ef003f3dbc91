import math
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.workspaces import add_finished_run, add_steps
from engine.analysis.curves import Point, read_curves
from engine.jobs.gpus import Card
from engine.store.run_log import append_log
from engine.store.runs import log_path
from finsd_tui.views.numbers import percent
from finsd_tui.views.plot import Metric, Plot, Series, draw
from tests.support import SMALL, add_run

BY_STEP, BY_EPOCH = (
    Metric("kl", "KL", by_epoch=False),
    Metric("accuracy", "Accuracy", by_epoch=True, is_rate=True),
)


def drawn(metric, values, width=60, height=14, **options):
    points = [Point(x, x, value, value, value) for x, value in enumerate(values, not metric.by_epoch)]
    return [line.plain for line in draw(Plot(metric, [Series("r", points)]), width, height, **options)]


def test_five_points_get_marks_whole_ticks_and_a_base_line():
    title, *rows, ticks = drawn(BY_EPOCH, [0.6, 0.5, 0.7, 0.8, 0.9])
    assert title.split() == ["Accuracy", "90.0%"]
    assert ticks.split() == ["epoch", "0", "1", "2", "3", "4"]
    assert "".join(rows).count("●") == 5
    assert [row.split("┤")[0].strip() for row in rows if "┄" in row] == ["60%"]


def test_a_value_that_is_not_finite_leaves_a_marked_gap():
    _, *rows, _ = drawn(BY_STEP, [1, 1, math.nan, 1, 1])
    column = rows[0].index("×")
    assert {row[column + offset] for row in rows[1:] for offset in (-5, 0, 5)} == {" "}


def test_a_log_scale_spaces_decades_evenly():
    _, *rows, _ = drawn(BY_STEP, [0.001, 0.01, 0.1, 1], height=12, log=True)
    assert [(number, row.split("┤")[0].strip()) for number, row in enumerate(rows) if "●" in row] == [
        (0, "1"),
        (3, "0.1"),
        (6, "0.01"),
        (9, "0.001"),
    ]


@given(
    st.lists(st.floats(0, 2.0**100, width=32) | st.just(math.nan), max_size=40),
    st.integers(1, 90),
    st.integers(1, 30),
    st.booleans(),
)
def test_any_values_fit_any_size(values, width, height, log):
    lines = drawn(BY_STEP, values, width, height, log=log)
    assert len(lines) <= height
    assert not values or max(map(len, lines)) <= width


def test_a_spike_and_a_gap_in_100000_steps_survive(workspace):
    rng = random.Random(0)
    run_id = add_finished_run(workspace, "long", rng)
    add_steps(workspace, run_id, 100_000, rng)
    workspace.update("steps", {"step": 54_321}, kl=50)
    workspace.update("steps", {"step": 80_001}, kl=math.nan)
    lines = [
        line.plain
        for line in draw(Plot(BY_STEP, [Series("r", read_curves(workspace, run_id)["kl"])]), 80, 12)
    ]
    assert "×" in lines[1]
    assert all(re.search("[⠁-⣿]", line) for line in lines[3:-1])
    assert lines[-1].split()[-1] == "100k"


async def test_the_cursor_reads_values_and_a_chart_goes_full_screen(practised, open_app):
    checkpoints = practised.json("show", "practice")["checkpoints"]
    async with open_app(practised) as user:
        await user.sees(f"Accuracy {percent(checkpoints[-1]['accuracy'])}", "KL, fixed windows 0.")
        await user.press("tab", "tab", "tab", "left", "h")
        await user.sees(f"epoch 5 {percent(checkpoints[5]['accuracy'])}")
        await user.press("f", "y")
        await user.sees("Accuracy (log)")
        assert "KL per token" not in user.screen
        await user.press("escape", "escape", "m")
        await user.sees("Gradient norm", "Entropy")


async def test_runs_are_overlaid_with_a_legend(finsd, workspace, open_app):
    rng = random.Random(0)
    for name in ("one", "two"):
        add_steps(workspace, add_finished_run(workspace, name, rng), 20, rng)
    async with open_app(finsd, (120, 30)) as user:
        await user.press("space", "j")
        await user.sees("● two  ◆ one")
        await user.sees(f"◆{percent(finsd.run('one').accuracy)}", f"●{percent(finsd.run('two').accuracy)}")


@pytest.mark.parametrize(
    ("count", "shown"), [(1, "GPU0 ████░ 61/80G 97%"), (8, "mem ▆▆▆▆▆▆▆▆ load ████████")]
)
async def test_the_top_bar_shows_the_cards(finsd, open_app, monkeypatch, count, shown):
    cards = [Card(index, f"GPU-{index}", 61 * 2**30, 80 * 2**30, 97, 1) for index in range(count)]
    monkeypatch.setattr("finsd_tui.app.visible_cards", lambda: cards)
    async with open_app(finsd) as user:
        await user.sees(shown, seconds=5)


async def test_the_log_follows_its_end_and_can_be_searched(finsd, workspace, open_app):
    path = log_path(workspace, add_run(workspace, "r", *SMALL))
    for number in range(200):
        append_log(path, f"entry {number}." + " needle" * (number in (20, 90)))
    async with open_app(finsd) as user:
        await user.press("4")
        await user.sees("entry 199.", seconds=5)
        append_log(path, "fresh")
        await user.sees("fresh", seconds=5)
        await user.press("slash")
        await user.type("needle")
        await user.sees("entry 20. needle", "2 found", seconds=5)
        await user.press("enter", "n")
        append_log(path, "fresher")
        await user.pilot.pause(1.2)
        assert "entry 90. needle" in user.screen


async def test_an_item_shows_its_trace_error_step_type_and_hint(practised, open_app):
    async with open_app(practised) as user:
        await user.press("2")
        await user.sees("wrong→right*")
        await user.press("t", "enter")
        await user.sees("conceptual", "Your logic diverged when", "The answer is")
        step = re.search(r"step (\d), conceptual", user.screen)[1]
        assert re.search(rf"✗ +{step}  The .*, so ", user.screen)
