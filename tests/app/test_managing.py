import os
import shlex
import signal

from engine.spec.loading import load
from engine.store.runs import stored_settings
from tests.support import SMALL, add_run, start_endless, train


async def edit(user, key, value):
    await user.press("slash")
    await user.type(key)
    await user.press("enter", "enter")
    await user.type(value)
    await user.press("enter", "escape")


async def test_an_empty_workspace_says_what_to_do_and_a_run_launches_from_the_form(finsd, open_app):
    async with open_app(finsd) as user:
        await user.sees("no runs", "Press n to launch one")
        await user.press("n")
        await edit(user, "epochs", "1")
        await edit(user, "name", "mine")
        await user.sees("$ finsd run practice --name mine --set epochs=1")
        await user.press("ctrl+s")
        await user.sees("✓ mine", "done", "112 attempted")
    assert len(finsd.json("show", "mine")["checkpoints"]) == 2


async def test_the_form_shows_help_and_faults_in_place_and_launches_nothing_wrong(finsd, open_app):
    async with open_app(finsd) as user:
        await user.press("n")
        await edit(user, "window.tokens", "0")
        await user.sees("✗ window.tokens", "greater than or equal to 1", "How many tokens are sampled")
        await user.press("g", "ctrl+s")
        await user.sees("▸ ✗ window.tokens")
        await user.press("u")
        await edit(user, "data.train", "/nowhere.json")
        await user.press("ctrl+s")
        await user.sees("✗ /nowhere.json: No such file")
    assert finsd.json("ls") == []


async def test_a_clone_has_the_same_settings_and_its_command_gives_them_too(finsd, workspace, open_app):
    original = add_run(workspace, "first", "epochs=0", "hint.placebo=It's wrong.\n Again")
    async with open_app(finsd, (160, 48)) as user:
        await user.press("c", "slash")
        await user.type("hint.source")
        await user.press("enter", "right", "y")
        words = shlex.split(user.app.clipboard)
        await user.press("ctrl+s")
        await user.sees("first-2")
    expected = stored_settings(workspace, original.id)
    expected["hint"]["source"] = "placebo"
    assert finsd.json("show", "first-2")["settings"] == expected == load(words[2], words[6::2]).model_dump()


async def test_watch_stop_resume_and_see_a_kill(finsd, open_app):
    start_endless(finsd, "r")
    async with open_app(finsd) as user:
        await user.sees("● r", "tokens/s", "left", "14 attempted", "KL per token 0.", "Completion 100")
        await user.press("s", "n")
        assert finsd.run("r").state == "running"
        await user.press("s", "y")
        await user.sees("■ r", "stopped in epoch")
        await user.press("r")
        await user.sees("● r")
        os.kill(finsd.run("r").pid, signal.SIGKILL)
        await user.sees("? r", "lost: killed by SIGKILL", seconds=2)


async def test_an_app_notices_a_run_whose_processes_all_vanish(finsd, open_app):
    async with open_app(finsd) as user:
        start_endless(finsd, "r")
        await user.sees("● r")
        finsd.kill_all()
        await user.sees("? r", "lost", seconds=2)


async def test_add_epochs_rename_and_delete(finsd, open_app):
    train(finsd.root, "r", *SMALL, "epochs=0")
    async with open_app(finsd) as user:
        await user.press("e", "x", "enter")
        await user.sees("type a whole number")
        await user.press("backspace", "1", "enter")
        await user.sees("✓ r", "1 epoch of practice", "epoch 1: 14 attempted")
        await user.press("R")
        await user.type("a/b")
        await user.press("enter")
        await user.sees("cannot name a run")
        await user.press("backspace", "backspace", "enter")
        await user.sees("✓ a ")
        await user.press("x", "escape")
        assert [run["name"] for run in finsd.json("ls")] == ["a"]
        await user.press("x", "y")
        await user.sees("no runs")


async def test_filter_mouse_help_palette_and_theme(finsd, workspace, open_app):
    for name in ("alpha", "beta", "gamma"):
        add_run(workspace, name, *SMALL)
    async with open_app(finsd) as user:
        await user.pilot.click("#runs", offset=(5, 2))
        await user.sees("▸ ■ alpha")
        await user.press("k")
        await user.sees("▸ ■ beta")
        await user.press("slash", "g", "a", "enter")
        assert "gamma" in user.screen and "beta" not in user.screen
        await user.press("escape", "question_mark")
        await user.sees("Delete the run, after asking")
        await user.press("escape", "ctrl+p")
        await user.type("rename")
        await user.sees("Give the run another name")
        await user.press("enter")
        await user.sees("Rename gamma to:")
        await user.press("escape", "ctrl+t")
        assert not user.app.current_theme.dark
        await user.pilot.click("TopBar", offset=(user.line("finsd").index("Log"), 0))
        assert user.app.current_mode == "log"


async def test_no_color_leaves_only_greys(practised, open_app, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with open_app(practised) as user:
        await user.sees("✓ practice", "●")
        colours = {segment.style.color for strip in user.strips for segment in strip if segment.style}
        assert {len(set(colour.triplet)) for colour in colours if colour and colour.triplet} <= {1}
