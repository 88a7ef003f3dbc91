import json
from statistics import fmean

import pytest
import torch
from peft import AutoPeftModelForCausalLM

from benchmarks.locating import located
from engine.analysis.funnel import funnel
from engine.store.workspace import Workspace
from tests.support import SMALL, results, train

WINDOWS = """
SELECT windows.*, diagnoses.hint AS own_hint, diagnoses.step AS k, steps, problems.hint AS reference,
       trace.text, trace.prompt_ids AS trace_prompt, trace.token_ids AS trace_ids, trace.adapter AS trace_by,
       sampled.prompt_ids AS window_prompt, sampled.token_ids AS window_ids, sampled.adapter AS window_by,
       sampled.finish, reply.adapter AS critique_by, checkpoint
FROM windows JOIN attempts ON attempts.id = windows.attempt_id JOIN diagnoses USING (attempt_id)
JOIN items ON items.id = item_id JOIN problems ON problems.id = problem_id
JOIN generations AS trace ON trace.id = attempts.generation_id
JOIN generations AS sampled ON sampled.id = windows.generation_id
JOIN generations AS reply ON reply.id = diagnoses.generation_id ORDER BY windows.step
"""


def test_the_practice_student_learns_from_its_own_hints_over_several_epochs(practised):
    accuracy = [checkpoint["accuracy"] for checkpoint in practised.json("show", "practice")["checkpoints"]]
    assert 0.25 <= accuracy[0] <= 0.70
    assert accuracy[-1] - accuracy[0] >= 0.20
    assert accuracy[-1] - accuracy[1] >= 0.10
    assert len(practised.json("items", "practice", "--only", "wrong-to-right")) >= 10


def test_the_student_nears_its_teacher_on_fixed_windows(practised):
    fixed = [checkpoint["fixed_kl"] for checkpoint in practised.json("show", "practice")["checkpoints"]]
    assert fixed[-1] < fixed[0] / 2


def test_with_no_hint_the_kl_is_zero_and_accuracy_does_not_move(practised_copy):
    practised_copy("run", "practice", "--name", "bare", "--set", "hint.source=none", "--wait")
    shown = practised_copy.json("show", "bare")
    base, *later = shown["checkpoints"]
    assert len(later) >= 3
    assert {(checkpoint["kl"], checkpoint["accuracy"]) for checkpoint in later} == {(0, base["accuracy"])}
    assert "zero KL" in [alert["kind"] for alert in shown["alerts"]]


def test_a_window_runs_to_its_end_and_is_never_one_token(practised):
    windows = practised.rows(WINDOWS)
    assert len(windows) > 50
    assert fmean(window["tokens"] for window in windows) > 15
    for window in windows:
        assert window["tokens"] == len(json.loads(window["window_ids"])) == len(json.loads(window["kl"])) > 1
        assert window["finish"] == "stop" or window["tokens"] == 100


def test_the_prefix_is_a_slice_of_the_sampled_ids_and_only_the_teacher_sees_the_hint(practised, practice):
    for window in practised.rows(WINDOWS):
        prefix = json.loads(window["trace_ids"])[: window["cut_tokens"]]
        context = json.loads(window["trace_prompt"]) + prefix
        assert json.loads(window["window_prompt"]) == context
        assert (
            practice.chat.decode(prefix) == window["text"][: json.loads(window["steps"])[window["k"] - 1][0]]
        )
        assert json.loads(window["teacher_ids"]) == [
            *context,
            *practice.chat.encode(f"[Hint: {window['own_hint']}]\n"),
        ]


def test_provenance_names_who_sampled_each_part(practised):
    adapters = {row["epoch"]: row for row in practised.rows("SELECT * FROM checkpoints")}
    for window in practised.rows(WINDOWS):
        checkpoint = adapters[window["checkpoint"]]
        assert (window["trace_by"], window["critique_by"], window["window_age"]) == (
            checkpoint["adapter"],
            "base",
            0,
        )
        assert (window["window_by"] == window["trace_by"]) == (window["prefix_age"] == 0)
        assert window["prefix_age"] <= window["step"] - 1 - checkpoint["step"]


def test_arithmetic_slips_get_no_gradient_and_every_wrong_attempt_is_accounted_for(practised):
    assert practised.count("diagnoses WHERE dropped = 'arithmetic'") > 0
    assert practised.count("diagnoses JOIN windows USING (attempt_id) WHERE error_type != 'conceptual'") == 0
    with Workspace(practised.root) as workspace:
        counts = funnel(workspace, 1, 1)
    assert (
        counts.wrong
        == counts.arithmetic + counts.unlocated + counts.no_hint + counts.too_long + counts.trained
    )


def test_an_epochs_kl_is_its_mean_per_trained_token(practised):
    per_token = [kl for w in practised.rows(WINDOWS) if w["checkpoint"] == 0 for kl in json.loads(w["kl"])]
    assert practised.json("show", "practice")["checkpoints"][1]["kl"] == pytest.approx(
        fmean(per_token), abs=1e-5
    )


def test_evaluation_seeds_are_the_same_at_every_checkpoint(practised):
    seeds = practised.rows(
        """SELECT count(DISTINCT seed) AS n FROM attempts JOIN generations ON generations.id = generation_id
           JOIN items ON items.id = item_id WHERE split = 'eval' GROUP BY item_id, replicate"""
    )
    assert {row["n"] for row in seeds} == {1}


def test_plain_peft_loads_a_checkpoint_and_gives_the_recorded_probabilities(practised):
    window = next(w for w in practised.rows(WINDOWS) if w["checkpoint"] == 2 and w["prefix_age"] == 0)
    model = AutoPeftModelForCausalLM.from_pretrained(
        practised.json("show", "practice")["checkpoints"][2]["adapter"]
    )
    ids = json.loads(window["window_prompt"]) + json.loads(window["window_ids"])[:-1]
    best = model(input_ids=torch.tensor([ids])).logits[0, -window["tokens"] :].softmax(-1).max(-1).values
    assert best.tolist() == pytest.approx([top[0][1] for top in json.loads(window["student_top"])], abs=1e-4)


@pytest.mark.parametrize("placement", ["step", "prompt"])
@pytest.mark.parametrize("source", ["self", "placebo", "reference"])
def test_the_teacher_sees_the_chosen_hint_in_the_chosen_place(finsd, source, placement):
    train(finsd.root, "r", *SMALL, "epochs=1", f"hint.source={source}", f"hint.placement={placement}")
    windows = finsd.rows(WINDOWS)
    assert fmean(max(json.loads(window["kl"])) for window in windows) > 0.3
    for window in windows:
        hint = {
            "self": window["own_hint"],
            "placebo": "Your mistake is conceptual.",
            "reference": window["reference"],
        }
        prompt, reply = window["teacher_text"].split("<|assistant|>")
        assert (f"Hint: {hint[source]}" in prompt, f"Hint: {hint[source]}" in reply) == (
            placement == "prompt",
            placement == "step",
        )


def test_windows_have_the_set_length_and_one_token_ones_raise_an_alert(finsd):
    train(finsd.root, "r", *SMALL, "epochs=1", "window.tokens=1")
    assert {window["tokens"] for window in finsd.rows(WINDOWS)} == {1}
    assert finsd.count("alerts WHERE kind = 'one-token windows'") == 1


def test_an_unfinished_attempt_is_wrong_and_its_critic_is_told(finsd, practice):
    run = train(finsd.root, "r", *SMALL, "epochs=1", "eval.max_tokens=12", "train.on=wrong")
    assert run.accuracy == 0
    prompts = finsd.rows(
        "SELECT prompt_ids FROM diagnoses JOIN generations ON generations.id = generation_id"
    )
    assert [("It was cut off." in practice.chat.decode(json.loads(p["prompt_ids"]))) for p in prompts] == [
        True
    ] * 14
    unlocated = [window for window in finsd.rows(WINDOWS) if window["k"] is None]
    assert {window["cut_tokens"] for window in unlocated} == {0}


def test_a_prompt_that_does_not_fit_is_recorded_as_that(finsd):
    run = train(finsd.root, "r", *SMALL, "epochs=1", "model.context=20")
    assert run.state == "done"
    assert finsd.count("attempts WHERE finish != 'context' OR correct") == 0
    assert finsd.count("diagnoses WHERE dropped = 'context'") == 14
    assert [checkpoint["kl"] for checkpoint in finsd.json("show", "r")["checkpoints"]] == [None, None]
    assert {"context", "diagnoses"} == {row["kind"] for row in finsd.rows("SELECT kind FROM alerts")}


def test_a_rerun_is_identical_and_makes_no_generation_again(finsd):
    train(finsd.root, "first", *SMALL)
    stored = finsd.count("generations")
    train(finsd.root, "again", *SMALL)
    assert finsd.count("generations") == stored
    assert results(finsd, "again") == results(finsd, "first")
    train(finsd.root, "reseeded", *SMALL, "seed=8")
    assert results(finsd, "reseeded")["steps"] != results(finsd, "first")["steps"]


def test_dev_problems_are_scored_apart(finsd):
    train(finsd.root, "r", *SMALL, "epochs=0", "data.dev=generated:dev")
    [base] = finsd.json("show", "r")["checkpoints"]
    for split, field in (("eval", "accuracy"), ("dev", "dev_accuracy")):
        assert base[field] == fmean(
            c for item in finsd.json("items", "r", "--split", split) for c in item["correct"][0]
        )


def test_the_practice_student_finds_the_planted_error(practised):
    found, planted = located(practised.root, 1)["conceptual"]
    assert planted > 50
    assert found / planted >= 0.9
