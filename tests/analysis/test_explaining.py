import json

import pytest
import torch
from peft import AutoPeftModelForCausalLM

from engine.analysis.diff import diff
from engine.analysis.drift import read_drift
from engine.analysis.item import read_attempt
from engine.errors import UserError
from engine.problems.generator import generate
from engine.problems.marking import answer_depth
from engine.problems.wording import HEDGES, task_pieces
from engine.store.importing import import_answers
from tests.support import SMALL, imported, results, train


def ids(finsd, *options):
    return [item["id"] for item in finsd.json("items", "practice", *options)]


def attempts(workspace, *outputs):
    for number, output in enumerate(outputs):
        imported(workspace, f"r{number}", "R", output=output)
    return [read_attempt(workspace, number + 1) for number in range(len(outputs))]


def test_items_are_filtered_searched_sorted_and_classed_between_any_checkpoints(practised):
    everything = {item["id"]: item for item in practised.json("items", "practice")}
    late = ids(practised, "--from", 2, "--to", 4, "--only", "wrong-to-right")
    assert (
        late
        == [id for id, item in everything.items() if item["correct"][2:5:2] == [[False] * 2, [True] * 2]]
        != []
    )
    slipped = practised.rows(
        """SELECT DISTINCT name FROM items JOIN attempts ON item_id = items.id
           JOIN diagnoses ON attempt_id = attempts.id WHERE error_type = 'arithmetic' ORDER BY items.id"""
    )
    assert ids(practised, "--split", "train", "--error-type", "arithmetic") == [
        row["name"] for row in slipped
    ]
    assert ids(practised, "--unfinished") == []
    assert ids(practised, "--search", "ARBITRAGE") == [f"eval-{n}" for n in range(3, 113, 14)]
    in_traces = set(ids(practised, "--search", "sunk cos"))
    assert in_traces and in_traces <= {f"eval-{n}" for n in range(4, 113, 14)}
    assert (
        len(ids(practised, "--split", "train", "--search", "diverged"))
        > 50
        > len(ids(practised, "--search", "diverged"))
    )
    assert ids(practised, "--search", '" OR * NEAR(') == []
    right = [sum(map(sum, everything[id]["correct"])) for id in ids(practised, "--sort", "hardest")]
    assert right == sorted(right)
    counts = practised.json("items", "practice", "--counts")
    assert counts["flips"]["gained"] > 3 * counts["by_chance"]["gained"] > 0


def test_an_item_has_its_diagnosis_window_and_provenance(practised):
    item = practised.json("item", "practice", "train-1")
    attempt = next(each for each in item["attempts"] if each["window"])
    assert attempt["diagnosis"]["hint"] in attempt["window"]["teacher_text"]
    assert 0 < attempt["window"]["depth"] < 1 and attempt["window"]["on_policy"]
    printed = practised("item", "practice", "train-1").stdout
    for heading in ("What the teacher saw", "The writer's reply", "Who sampled what", "of the trace"):
        assert heading in printed
    assert "the nearest is train-1" in practised("item", "practice", "trian-1", status=1).stderr


def test_a_diff_aligns_steps_and_marks_the_changed_words(workspace):
    left, right, twin = attempts(
        workspace,
        "Sum the assets.\nThe gift is an asset.\nThe answer is 1,565,000.",
        "Sum the assets.\nWait, check once more.\nThe gift is a liability.\nThe answer is 365,000.",
        "Sum the assets.\nThe gift is an asset.\nThe answer is 1,565,000.",
    )
    found = diff(left, right)
    marked = [
        [side and [side.text[a:b] for a, b in side.changed] for side in (r.left, r.right)] for r in found.rows
    ]
    assert marked == [
        [[], []],
        [None, ["Wait, check once more."]],
        [["an asset"], ["a liability"]],
        [["1,565,000"], ["365,000"]],
    ]
    assert (found.identical, found.first_divergence) == (False, 1)
    assert (diff(left, twin).identical, diff(left, twin).first_divergence) == (True, None)


def test_the_diff_command_goes_across_epochs_and_runs(practised, finsd, workspace):
    changed = practised.json("diff", "practice", ids(practised, "--only", "wrong-to-right")[0])
    assert (changed["left"]["correct"], changed["right"]["correct"], changed["right"]["checkpoint"]) == (
        False,
        True,
        6,
    )
    attempts(workspace, "A.\nB.\nSo it is up.", "A.\nB.\nSo it is down.")
    printed = finsd("diff", "r0", "p0", "r1").stdout
    assert "… 2 steps the same …" in printed and "[up]" in printed and "[down]" in printed


def test_eval_adds_replicates_and_other_problems_and_changes_nothing_else(
    practised_copy, practised, tmp_path
):
    finsd = practised_copy
    finsd("eval", "practice", "--epoch", 3, "--wait")
    items, shown = finsd.json("items", "practice"), finsd.json("show", "practice")
    assert {tuple(map(len, item["correct"])) for item in items} == {(2, 2, 2, 3, 2, 2, 2)}
    accuracies = [
        [c["accuracy"] for c in each["checkpoints"]] for each in (shown, practised.json("show", "practice"))
    ]
    assert accuracies[0] == accuracies[1]
    _, third = finsd.json("compare", "practice@base", "practice@3")["rows"]
    assert third["accuracy"] == pytest.approx(sum(sum(item["correct"][3]) for item in items) / 336)
    assert third["notes"][0].startswith("different numbers of replicates (2 and 3)")
    by_checkpoint = """(SELECT DISTINCT adapter FROM attempts
                        JOIN generations ON generations.id = generation_id WHERE checkpoint = 3)"""
    assert finsd.count(by_checkpoint) == 1

    trained, seen = tmp_path / "trained.json", generate("train")[0]
    trained.write_text(json.dumps([{"question": seen.question, "ground_truth": seen.answer}]))
    (tmp_path / "mine.json").write_text(json.dumps([{"question": "What is it?", "ground_truth": 3}]))
    finsd("eval", "practice", "--data", tmp_path / "mine.json", "--replicates", 2, "--wait")
    assert finsd.json("items", "practice", "--split", "mine.json")[0]["correct"] == [[False] * 2] * 2
    assert finsd.json("show", "practice")["checkpoints"] == shown["checkpoints"]
    assert [run["name"] for run in finsd.json("ls")] == ["practice"]
    assert results(finsd, "practice")["steps"] == results(practised, "practice")["steps"]
    assert "trained on every problem" in finsd("eval", "practice", "--data", trained, status=1).stderr
    assert "has no checkpoint 9" in finsd("eval", "practice", "--epoch", 9, status=1).stderr


def test_a_probe_gives_what_plain_peft_gives_at_each_checkpoint(practised_copy, practice):
    finsd = practised_copy
    arguments = ("probe", "practice", "train-1", "a goal", "future wealth", "--epoch", 0)
    probed = finsd.json(*arguments, "--after", "college fund is")["probabilities"]
    assert list(probed) == list("0123456") and probed["6"][0] > probed["0"][0] + 0.3

    item = finsd.json("item", "practice", "train-1")
    text = item["attempts"][0]["text"].partition("college fund is")[0] + "college fund is a goal"
    tokens = torch.tensor([practice.chat.prompt(item["question"]) + practice.chat.encode(text)])
    model = AutoPeftModelForCausalLM.from_pretrained(
        finsd.json("show", "practice")["checkpoints"][3]["adapter"]
    )
    expected = model(input_ids=tokens).logits[0, -3:-1].softmax(-1)[[0, 1], tokens[0, -2:]].prod().item()
    assert probed["3"][0] == pytest.approx(expected, rel=1e-4) == item["probes"][0]["probabilities"]["3"][0]
    assert "it has to name one point" in finsd(*arguments, "--after", "is", status=1).stderr


def test_marks_notes_and_verdicts_are_kept(practised_copy):
    finsd = practised_copy
    finsd("mark", "practice", "train-1", "--note", "the Smith case", "--k", "wrong", "--epoch", 0)
    finsd("mark", "practice", "eval-2")
    item = finsd.json("item", "practice", "train-1")
    assert (item["note"], item["attempts"][0]["diagnosis"]["step_is_right"]) == ("the Smith case", False)
    assert ids(finsd, "--marked") == ["eval-2"]
    assert ids(finsd, "--split", "train", "--search", "smith") == ["train-1"]
    assert (
        "has no diagnosis"
        in finsd("mark", "practice", "eval-2", "--split", "eval", "--k", "right", status=1).stderr
    )


def test_drift_counts_whole_hedge_words_and_finds_the_answers_first_appearance(workspace):
    output = "But maybe 1,250.0 is butter. Not sure. The answer is 1250"
    run = imported(workspace, "r", "R", output=output, completion_tokens=20, answer=1250)
    [base] = read_drift(workspace, run.id).epochs
    assert (base.hedges_per_1000_tokens, base.answer_depth) == (
        150,
        len("But maybe 1250.0") / (len(output) - 1),
    )
    assert read_drift(workspace, run.id, "butter").epochs[0].hedges_per_1000_tokens == 50
    assert answer_depth("12.5, 112, 120, 0.12 and 12.", "12") == 27 / 28


def test_a_part_of_a_word_is_what_the_word_is():
    pieces = ["How", "ever", ",", " the", " li", "ability", " is", " 5", " +", "\n", "<|end|>"]
    assert [piece for piece, is_task in zip(pieces, task_pieces(pieces, HEDGES), strict=True) if is_task] == [
        " li",
        "ability",
        " 5",
        " +",
    ]


def test_fix_rates_count_each_trained_attempt_that_has_a_next_one(practised):
    drift = practised.json("drift", "practice")
    followed = """windows JOIN attempts AS failed ON failed.id = attempt_id JOIN attempts AS next
                  ON next.item_id = failed.item_id AND next.checkpoint = failed.checkpoint + 1"""
    assert sum(rate["trained"] for rate in drift["fix_rates"]) == practised.count(followed)
    assert sum(rate["fixed"] for rate in drift["fix_rates"]) == practised.count(
        f"{followed} WHERE next.correct"
    )
    assert drift["fix_rates"][1]["trained"] == practised.count(
        f"{followed} WHERE 4 * cut_tokens / failed.tokens = 1"
    )
    assert 0.1 < drift["fixed_by_chance"] < 0.5
    assert all(0 < epoch["style_kl_share"] < epoch["style_token_share"] for epoch in drift["epochs"][1:])


def test_an_imported_answer_is_graded_after_its_reasoning_and_an_unfinished_one_is_wrong(workspace):
    assert (
        imported(workspace, "a", "R", output="<think>The answer is 1.</think>The answer is 2.").accuracy == 0
    )
    assert imported(workspace, "b", "R", reasoning_content="The answer is 2.").accuracy == 1
    assert imported(workspace, "c", "R", finish_reason="length").accuracy == 0


def test_a_broken_import_names_its_row_and_leaves_nothing(finsd, workspace, tmp_path):
    good = json.dumps({"id": 1, "question": "q", "answer": 1, "output": "1"})
    for bad, message in (
        ('{"question": "q", "answer": 1}', "row 3: it has no output"),
        (good.replace('"q"', '"r"'), "row 3: an earlier row"),
    ):
        (tmp_path / "answers.jsonl").write_text(f"{good}\n\n{bad}\n")
        with pytest.raises(UserError, match=message):
            import_answers(workspace, tmp_path / "answers.jsonl")
    assert finsd.json("ls") == []
    imported(workspace, "r", "R")
    assert "has no model" in finsd("eval", "r", status=1).stderr


def test_once_every_checkpoint_has_more_replicates_the_curve_uses_them(finsd):
    train(finsd.root, "r", *SMALL, "epochs=1")
    finsd("eval", "r", "--replicates", 3, "--wait")
    right = [sum(sum(item["correct"][epoch]) for item in finsd.json("items", "r")) for epoch in (0, 1)]
    assert [14 * 5 * c["accuracy"] for c in finsd.json("show", "r")["checkpoints"]] == pytest.approx(right)
