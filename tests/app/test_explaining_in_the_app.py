import re

from engine.store.editing import delete_run
from tests.support import SMALL, add_run, host, imported


async def test_two_keys_reach_a_wrong_to_right_diff_and_three_more_a_hint_and_its_highest_kl(
    practised, open_app
):
    async with open_app(practised) as user:
        await user.press("2", "d")
        assert re.search(r"base #\d +✗.*e6 #\d +✓", user.screen) and "≠" in user.screen
        await user.press("escape", "t", "enter", "t")
        window = next(
            a["window"] for a in practised.json("item", "practice", "train-1")["attempts"] if a["window"]
        )
        peak = window["kl"].index(max(window["kl"]))
        await user.sees(
            window["hint"], f"⟦{window['pieces'][peak]}⟧", "(the highest)", "student", "teacher", seconds=5
        )
        assert repr(window["teacher_top"][peak][0][0]) in user.screen
        await user.press("right")
        await user.sees(f"token {peak + 2}/", seconds=5)


async def test_the_matrix_filters_searches_and_moves_its_checkpoints(practised, open_app):
    def count(*options):
        return f"{len(practised.json('items', 'practice', *options))} of 112"

    async with open_app(practised) as user:
        await user.press("2", "c")
        await user.sees(count("--only", "wrong-to-right"), "(by chance", seconds=5)
        await user.press("right_square_bracket", "left_curly_bracket")
        await user.sees("e1→e5", count("--only", "wrong-to-right", "--from", 1, "--to", 5), seconds=5)
        await user.press(*"ccccc", "t", "e", "e")
        await user.sees(count("--split", "train", "--error-type", "arithmetic"), seconds=5)
        await user.press("t", "slash")
        await user.type("arbitrage")
        await user.sees("8 of 112", seconds=5)
        await user.press("escape", "u")
        await user.sees("0 of 112", "unfinished", seconds=5)


async def test_mark_note_judge_copy_save_probe_and_add_replicates(practised_copy, open_app):
    finsd = practised_copy
    async with open_app(finsd, (160, 48)) as user:
        await user.press("2", "t", "enter", "m", "v", "e")
        await user.type("odd")
        await user.press("enter", "y", "w", "p")
        await user.type("fund is | a goal")
        await user.press("enter")
        await user.sees("train-1 ★", "(you marked this right)", "odd", "Probability after", "' a goal'")
        item = finsd.json("item", "practice", "train-1")
        [saved] = finsd.root.glob("*/train-1-*.txt")
        assert user.app.clipboard == saved.read_text() == item["attempts"][0]["text"]
        await user.press("escape", "M")
        await user.sees("1 of 112", "train-1", "★", seconds=5)
        await user.press("M", "t", "a", "enter")
        await user.sees("✗✗✗ ✗✗", "✓✓ ✓✓✓ wrong→right*")


async def test_a_diff_names_identical_traces_folds_and_crosses_runs(finsd, workspace, open_app):
    same = "\n".join(f"Line number {n} of a long trace that goes on for a while." for n in range(600))
    for name, ending in (("a", "It is up."), ("b", "It is down.")):
        imported(workspace, name, ["RR"], output=f"{same}\n{ending}")
    async with open_app(finsd) as user:
        await user.press("2", "d")
        await user.sees("The two traces are identical.", seconds=5)
        await user.press("r")
        await user.sees("… 600 steps the same …", "It is up.", "It is down.", seconds=5)
        await user.press("z", "g")
        await user.sees("Line number 1 of", seconds=5)
        await user.press("f")
        await user.sees("It is up.", seconds=5)


async def test_a_cell_of_the_comparison_opens_its_items_and_their_diff(finsd, workspace, open_app):
    imported(workspace, "old", "wwwwwwwwRR")
    imported(workspace, "new", "RRRRRRRRwR")
    async with open_app(finsd) as user:
        await user.press("3")
        await user.sees("new is better than old", "McNemar p = 0.039", seconds=5)
        await user.press("right", "enter")
        await user.sees("1 item, lost", "p8", seconds=5)
        await user.press("enter")
        assert re.search(r"old base #0 +✓.*new base #0 +✗", user.screen)
        await user.press("escape", "escape", "b")
        await user.sees("old is worse than new", seconds=5)
        await user.press("e", "1", "0", "0", "enter")
        await user.sees("equivalent to new within ±100 points", seconds=5)


async def test_a_study_is_bracketed_overlaid_and_compared_with_seeds_together(finsd, workspace, open_app):
    names = []
    for arm in ("own", "picky"):
        for seed in (1, 2):
            select = "teachable" if arm == "picky" else "all"
            run = add_run(
                workspace, f"s-{arm}-{seed}", *SMALL, "epochs=1", f"seed={seed}", f"loss.select={select}"
            )
            workspace.update("runs", {"id": run.id}, study="s", arm=arm)
            names.append(run.name)
    host(finsd.root, *names)
    async with open_app(finsd) as user:
        await user.sees("┌✓ s-own-1", "└✓ s-picky-2", "● own  ◆ picky", seconds=5)
        await user.press("3")
        await user.sees("own ×2", "picky ×2", "over items and seeds", seconds=5)
        await user.press("s")
        await user.sees("picky-2", seconds=5)
        await user.press("5")
        await user.sees("hedges/1k", "25% to 50%", seconds=5)
        await user.press("1", "G", "2", "t", "enter", "t")
        await user.sees("‹chosen› for training", seconds=5)


async def test_every_page_opens_on_an_empty_workspace_and_on_a_run_with_no_results(finsd, open_app):
    for expected in ("no run", "r"):
        async with open_app(finsd) as user:
            for page in "2345":
                await user.press(page, "enter", "d", "t", "left", "b", "question_mark", "escape")
                assert expected in user.screen or "Nothing has been evaluated" in user.screen
        finsd("run", "practice", "--name", f"r{len(expected)}", "--set", "model.name=/nowhere")


async def test_a_run_that_is_deleted_elsewhere_leads_back_to_the_list(finsd, workspace, open_app):
    for name in ("kept", "doomed"):
        imported(workspace, name, ["Rw"])
    async with open_app(finsd) as user:
        await user.press("2", "d")
        delete_run(workspace, finsd.run("doomed"))
        await user.press("right")
        await user.sees("has been deleted", "▸ ✓ kept", seconds=5)
