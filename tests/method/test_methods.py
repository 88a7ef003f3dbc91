"""Each method's preset, on the practice student, changes what the teacher sees or what is trained."""

import json
from statistics import fmean

import pytest
import torch
from peft import AutoPeftModelForCausalLM
from safetensors.torch import load_file

from engine.analysis.item import read_attempt
from engine.problems.generator import generate
from engine.problems.grading import grade
from engine.spec.preset_files import PRACTICE_FOLDER, preset_paths
from engine.store.workspace import Workspace
from tests.support import SMALL, Finsd, add_run, host, results, train
from tests.tiny_models import save_parrot, save_random_model

PROBLEMS = {problem.id: problem for problem in generate("train")}
BRIEF = (*SMALL, "epochs=1", "data.eval_limit=2")
VARIANTS = {
    "random": ("window.start=random",),
    "current": ("teacher.weights=current",),
    "ema": ("teacher.weights=ema", "teacher.ema_rate=0.25", "train.items_per_step=99"),
    "fast-ema": ("teacher.weights=ema", "teacher.ema_rate=1"),
    "teacher-sampled": ("window.sampled_by=teacher",),
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """Every method, and a few other settings, hosted as one job."""
    finsd = Finsd(tmp_path_factory.mktemp("methods"))
    finsd.other_model = save_random_model("llama", tmp_path_factory.mktemp("other"))
    needs = {
        "gkd": (f"teacher.weights={finsd.other_model}",),
        "writer": (f"writer.model={finsd.other_model}",),
    }
    with Workspace(finsd.root) as workspace:
        for method in preset_paths("methods"):
            add_run(workspace, method, *BRIEF, *needs.get(method, ()), spec=f"practice+{method}")
        for name, overrides in VARIANTS.items():
            add_run(workspace, name, *BRIEF, *overrides)
    runs = host(finsd.root, *preset_paths("methods"), *VARIANTS)
    assert {name: run.cause for name, run in runs.items() if run.state != "done"} == {}
    return finsd


def trained(finsd, name):
    """By item, each attempt that has a window, in the order of training."""
    sql = """SELECT items.name, attempt_id FROM windows JOIN attempts ON attempts.id = attempt_id
             JOIN items ON items.id = item_id JOIN runs ON runs.id = run_id
             WHERE runs.name = ? ORDER BY step"""
    with Workspace(finsd.root) as workspace:
        attempts = {
            row["name"]: read_attempt(workspace, row["attempt_id"]) for row in workspace.rows(sql, name)
        }
    assert attempts
    return attempts


def first_step(finsd, name):
    return [attempt.window for attempt in trained(finsd, name).values() if attempt.window.step == 1]


def losses(finsd, name):
    return [step["kl"] for step in results(finsd, name)["steps"]]


def prompt_of(attempt):
    return attempt.window.teacher_text.removesuffix("<|end|><|assistant|>")


def test_the_placebo_changes_the_hint_and_keeps_the_students_k(ran):
    own, placebo = trained(ran, "fin-sd"), trained(ran, "placebo")
    assert {id: a.window.cut_tokens for id, a in placebo.items()} == {
        id: a.window.cut_tokens for id, a in own.items()
    }
    assert {attempt.window.hint for attempt in placebo.values()} == {"Your mistake is conceptual."}


def test_a_local_writer_diagnoses_in_the_students_place(ran):
    for attempt in trained(ran, "writer").values():
        assert attempt.diagnosis.origin.model_revision != attempt.origin.model_revision
        assert (
            attempt.window.hint == attempt.diagnosis.hint and "diverged when you" not in attempt.window.hint
        )


def test_forward_kl_scores_the_same_windows_otherwise(ran):
    for reverse, forward in zip(first_step(ran, "fin-sd"), first_step(ran, "forward-kl"), strict=True):
        assert reverse.pieces == forward.pieces and max(reverse.kl) != pytest.approx(
            max(forward.kl), rel=0.01
        )


def test_a_long_window_is_bounded_only_by_the_context(ran):
    for attempt in trained(ran, "long-window").values():
        assert 3900 < attempt.window.origin.sampling["max_tokens"] < 4096


def test_teachable_trains_on_a_tenth_of_the_tokens(ran):
    tokens = [pair for w in first_step(ran, "teachable") for pair in zip(w.kl, w.chosen, strict=True)]
    chosen = [kl for kl, is_chosen in tokens if is_chosen]
    assert len(chosen) == -(-len(tokens) // 10)
    assert losses(ran, "teachable")[0] == pytest.approx(fmean(chosen), abs=1e-5)
    assert fmean(chosen) > fmean(kl for kl, _ in tokens)


@pytest.mark.parametrize(("method", "length"), [("opsd", 1024), ("early-stopping", 100), ("sdft", 1024)])
def test_every_problem_is_trained_from_its_first_token_with_the_solution_in_the_prompt(ran, method, length):
    attempts = trained(ran, method)
    assert len(attempts) == 14 and any(attempt.correct for attempt in attempts.values())
    for id, attempt in attempts.items():
        assert prompt_of(attempt).endswith(f"Hint: {PROBLEMS[id].solution}")
        assert (attempt.window.cut_tokens, attempt.window.origin.sampling["max_tokens"]) == (0, length)
        assert attempt.diagnosis.origin is None and attempt.diagnosis.gives_answer


def test_opsds_clip_holds_the_loss_below_the_divergence(ran):
    assert losses(ran, "opsd")[0] < fmean(kl for window in first_step(ran, "opsd") for kl in window.kl) - 1e-3


def test_the_unrelated_control_shows_another_familys_solution(ran):
    families = {problem.solution: problem.family for problem in list(PROBLEMS.values())[:14]}
    for id, attempt in trained(ran, "unrelated").items():
        assert families[attempt.window.hint] != PROBLEMS[id].family


def test_guidance_is_written_from_the_solution_and_takes_its_place(ran, practice):
    prompts = ran.rows("SELECT text, prompt_ids FROM generations")
    asked = {row["text"].strip(): practice.chat.decode(json.loads(row["prompt_ids"])) for row in prompts}
    attempts = trained(ran, "ps-opsd")
    assert all(
        attempt.window.hint in asked and attempt.window.hint in prompt_of(attempt)
        for attempt in attempts.values()
    )
    assert any(attempt.window.hint != PROBLEMS[id].solution for id, attempt in attempts.items())


def test_a_sibling_is_a_right_attempt_and_a_problem_with_none_is_dropped(ran, finsd):
    assert all(grade(a.window.hint, PROBLEMS[id].answer).correct for id, a in trained(ran, "sdpo").items())
    train(finsd.root, "r", *BRIEF, "hint.siblings=1", spec="practice+sdpo")
    assert 0 < finsd.count("diagnoses WHERE dropped = 'no hint'") == 14 - finsd.count("windows")


@pytest.mark.parametrize(
    ("name", "on_policy"), [("fin-sd", 1), ("sdft", 1), ("gkd", 0), ("teacher-sampled", 0)]
)
def test_provenance_says_whether_windows_were_on_policy(ran, name, on_policy):
    assert ran.json("show", name)["on_policy"] == on_policy
    assert ("off-policy" in ran("show", name).stdout) != on_policy


def test_gkds_teacher_is_the_other_model(ran):
    for attempt in trained(ran, "gkd").values():
        assert attempt.window.origin.model_revision != attempt.origin.model_revision
        assert attempt.window.hint == "" and 0.1 < fmean(attempt.window.kl) < 0.6932


def test_a_random_cut_is_at_a_step_but_not_always_the_located_one(ran):
    cuts = [
        ([s for s, _ in a.steps].index(a.window.cut_offset) + 1, a.diagnosis.step)
        for a in trained(ran, "random").values()
    ]
    assert any(cut != located for cut, located in cuts)


def test_a_moving_teacher_starts_as_the_base_and_then_parts_from_it(ran):
    frozen, current = losses(ran, "fin-sd"), losses(ran, "current")
    assert current[0] == frozen[0] and current[1] != frozen[1]
    assert losses(ran, "fast-ema") == pytest.approx(current)


def test_the_average_moves_towards_the_student_at_its_rate(ran):
    folder = ran.root / ran.run("ema").folder / "epoch-1"
    student, teacher = (load_file(folder / f"{name}.safetensors") for name in ("adapter_model", "teacher"))
    moved = [name for name in student if "lora_B" in name]
    assert moved and all(
        student[name].any() and torch.allclose(teacher[name], student[name] / 4) for name in moved
    )


def test_an_averaged_teacher_resumes_where_it_was(finsd, workspace):
    settings = (*BRIEF, "teacher.weights=ema", "teacher.ema_rate=0.3")
    train(finsd.root, "whole", *settings, "epochs=2")
    run = train(finsd.root, "parts", *settings)
    workspace.connection.execute(
        "UPDATE runs SET settings = json_set(settings, '$.epochs', 2) WHERE id = ?", [run.id]
    )
    host(finsd.root, "parts")
    assert results(finsd, "parts") == results(finsd, "whole")


def test_a_teacher_with_another_tokenizer_is_refused_before_any_work(finsd, tmp_path):
    other = save_parrot(tmp_path / "other", ["<new>"], "", {"a": "b"})
    assert "has another tokenizer" in train(finsd.root, "r", *BRIEF, f"teacher.weights={other}").cause
    assert finsd.count("generations") == 0


def test_a_teacher_may_pad_its_vocabulary_further(finsd, tmp_path):
    size = json.loads((PRACTICE_FOLDER / "config.json").read_text())["vocab_size"] + 24
    other = save_random_model("llama", tmp_path / "other", vocab_size=size)
    assert train(finsd.root, "r", *BRIEF, f"teacher.weights={other}").state == "done"
    assert min(losses(finsd, "r")) > 0


def test_expert_and_attention_lora_share_a_job_and_train_what_they_name(finsd, workspace, tmp_path):
    folder = save_random_model("gpt_oss", tmp_path / "experts")
    common = (*BRIEF, f"model.name={folder}", "eval.max_tokens=4", "window.tokens=4", "data.train_limit=4")
    arms = {"attention": "attention", "experts": "experts", "reseeded": "experts"}
    for seed, (name, targets) in enumerate(arms.items()):
        add_run(
            workspace,
            name,
            *common,
            f"lora.targets={targets}",
            f"seed={seed}",
            spec="practice+early-stopping",
        )
    assert [run.cause for run in host(finsd.root, *arms).values()] == [None] * 3
    for seed, (name, targets) in enumerate(arms.items()):
        model = AutoPeftModelForCausalLM.from_pretrained(finsd.root / finsd.run(name).folder / "epoch-1")
        moved = [key for key, weights in model.named_parameters() if "lora_B" in key and weights.any()]
        assert (sum("self_attn" in key for key in moved), sum("experts" in key for key in moved)) == (
            8,
            4 * (targets == "experts"),
        )
        alone = Finsd(tmp_path / f"alone-{name}")
        train(
            alone.root,
            name,
            *common,
            f"lora.targets={targets}",
            f"seed={seed}",
            spec="practice+early-stopping",
        )
        assert results(alone, name) == results(finsd, name)
