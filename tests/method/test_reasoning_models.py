import json

import pytest

from engine.analysis.item import find_item, outcomes, read_attempt
from engine.method import critique
from engine.problems.problem import Problem
from engine.spec.loading import load
from tests.support import train
from tests.tiny_models import save_parrot

PROBLEM = Problem("p", "What is the net worth?", 12)
STEPS = ["The answer is 12.", "But the pension is short."]
THINK = ["<think>", "</think>"]
HARMONY = ["<|channel|>", "<|message|>", "<|start|>"]
FORMATS = {
    "think": (THINK, "", "<think>\n{}\n</think>\n\n{}"),
    "think, opened by the template": (THINK, "<think>\n", "{}\n</think>\n\n{}"),
    "harmony": (
        HARMONY,
        "",
        "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}",
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_steps_come_from_the_reasoning_and_the_answer_from_after_it(name, workspace, tmp_path):
    markers, opening, reply = FORMATS[name]
    review = critique.question(load("practice").prompts, PROBLEM, STEPS, finished=True)
    replies = {
        PROBLEM.question: reply.format("\n".join(STEPS), "The answer is 30."),
        review: reply.format("Check it.", "Step: 2\nType: conceptual\nHint: It is an asset."),
    }
    folder = save_parrot(tmp_path / "model", markers, opening, replies)
    (tmp_path / "train.json").write_text(json.dumps([{"question": PROBLEM.question, "ground_truth": 12}]))
    overrides = (f"model.name={folder}", f"data.train={tmp_path / 'train.json'}", "data.eval_limit=1")

    run = train(workspace.root, "r", *overrides, "epochs=1", "sampler.temperature=0")

    assert run.state == "done", run.cause
    [outcome] = outcomes(workspace, find_item(workspace, run.id, "1").id)
    attempt = read_attempt(workspace, outcome.id)
    assert (attempt.step_texts, attempt.extracted, attempt.correct) == (STEPS, "30", False)
    assert attempt.final_answer == "The answer is 30."
    assert (attempt.diagnosis.step, attempt.diagnosis.hint) == (2, "It is an asset.")
    assert "Check it." in attempt.diagnosis.reply
    reasoning_opens = reply.partition("{}")[0]
    assert attempt.window.teacher_text.endswith(f"{reasoning_opens}{STEPS[0]}\n[Hint: It is an asset.]\n")
