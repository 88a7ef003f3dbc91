import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support import FINANCE_REASONING, SMALL, needs_finance_reasoning, sets, start_endless


def test_show_and_ls_have_the_promised_fields(practised):
    assert [(run["name"], run["state"]) for run in practised.json("ls")] == [("practice", "done")]
    shown = practised.json("show", "practice")
    assert (shown["name"], shown["state"], shown["pid"]) == ("practice", "done", None)
    base, *trained = shown["checkpoints"]
    assert (base["epoch"], base["kl"], base["adapter"]) == (0, None, None)
    for epoch, checkpoint in enumerate(trained, 1):
        assert checkpoint["epoch"] == epoch and checkpoint["kl"] > 0 and checkpoint["mean_tokens"] > 10
        assert 0 <= checkpoint["accuracy"] <= checkpoint["completion_rate"] <= 1
        adapter = Path(checkpoint["adapter"])
        assert adapter.is_absolute() and (adapter / "adapter_config.json").exists()
    assert shown["model_revision"] and shown["versions"]["torch"] and shown["data_fingerprint"]["eval"]


def test_items_add_up_to_the_accuracy(practised):
    items, checkpoints = (
        practised.json("items", "practice"),
        practised.json("show", "practice")["checkpoints"],
    )
    for index, checkpoint in enumerate(checkpoints):
        marks = [mark for item in items for mark in item["correct"][index]]
        assert sum(marks) / len(marks) == pytest.approx(checkpoint["accuracy"])
    for item in practised.json("items", "practice", "--only", "wrong-to-right"):
        assert (item["transition"], item["correct"][0], item["correct"][-1]) == (
            "wrong-to-right",
            [False] * 2,
            [True] * 2,
        )
    assert practised.json("items", "practice", "--split", "train")[0]["id"] == "train-1"


def test_waiting_in_a_pipe_prints_plain_lines_and_a_table(practised):
    assert "\x1b" not in practised.printed and "\r" not in practised.printed
    assert "practice: epoch 2/" in practised.printed
    assert practised("show", "practice").stdout in practised.printed


def test_the_log_has_each_epochs_funnel(practised):
    lines = practised.json("logs", "practice")
    assert lines == practised("logs", "practice", "--follow").stdout.splitlines()
    assert any("epoch 1: 112 attempted ›" in line for line in lines)


def test_a_wrong_setting_or_file_is_refused_before_anything_starts(finsd):
    assert "the nearest is epochs" in finsd("run", "practice", "--set", "epoch=2", status=1).stderr
    assert (
        "data.train: /nowhere.json: No such file"
        in finsd("run", "practice", "--set", "data.train=/nowhere.json", status=1).stderr
    )
    assert finsd.json("ls") == []


def test_a_misspelt_run_gets_the_nearest_and_nothing_on_standard_output(practised):
    refused = practised("show", "practise", "--json", status=1)
    assert refused.stdout == "" and "the nearest is practice" in refused.stderr


def test_the_workspace_option_goes_before_or_after_the_command(practised, finsd):
    assert (
        finsd.json("--workspace", practised.root, "ls")
        == finsd.json("ls", "--workspace", practised.root)
        != []
    )


def test_renaming_keeps_the_adapters_where_they_are(practised_copy):
    before = practised_copy.json("show", "practice")["checkpoints"]
    practised_copy("rename", "practice", "mine")
    assert practised_copy.json("show", "mine")["checkpoints"] == before
    assert (
        "already a run or a study named mine"
        in practised_copy("run", "practice", "--name", "mine", status=1).stderr
    )


def test_rm_asks_first(practised_copy):
    for reply in ("", "n\n"):
        practised_copy("rm", "practice", input=reply, status=1)
    assert len(practised_copy.json("ls")) == 1
    practised_copy("rm", "practice", input="y\n")
    assert practised_copy.json("ls") == []


def test_a_live_run_is_not_deleted_or_resumed(finsd):
    start_endless(finsd, "r")
    assert "stop it first" in finsd("rm", "r", "--yes", status=1).stderr
    assert "already" in finsd("resume", "r", status=1).stderr


def test_a_module_in_the_current_folder_cannot_stand_in_for_the_engine(finsd, tmp_path):
    finsd.root.mkdir()
    (finsd.root / "engine.py").write_text("raise SystemExit(3)")
    finsd("run", "practice", *sets(*SMALL, "epochs=0"), "--wait", cwd=finsd.root)


def test_the_commands_load_neither_torch_nor_textual():
    check = "import sys, finsd_tui.cli; print({'torch', 'textual', 'pydantic'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.slow
def test_the_demo_without_a_terminal_prints_progress_and_a_table(finsd):
    printed = finsd("demo").stdout
    assert "evaluating" in printed and "accuracy" in printed
    assert {run["arm"]: run["state"] for run in finsd.json("ls")} == dict.fromkeys(
        ("own-hint", "placebo", "no-hint"), "done"
    )


@pytest.mark.slow
@needs_finance_reasoning
def test_a_pretrained_model_trains_on_finance_reasoning(finsd):
    from peft import AutoPeftModelForCausalLM

    data = (f"data.train={FINANCE_REASONING}/medium.json", f"data.eval={FINANCE_REASONING}/hard.json")
    finsd(
        "run",
        "smollm2",
        *sets(*data, "data.train_limit=4", "data.eval_limit=2", "eval.max_tokens=128", "epochs=1"),
        "--wait",
    )
    _, trained = finsd.json("show", "smollm2")["checkpoints"]
    assert trained["kl"] > 0
    assert finsd.count("windows WHERE tokens > 1") >= 3
    model = AutoPeftModelForCausalLM.from_pretrained(trained["adapter"])
    assert all(weights.any() for name, weights in model.named_parameters() if "lora_B" in name)


def test_the_version_is_the_packages(finsd):
    assert finsd("--version").stdout == f"finsd {version('finsd')}\n"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("sho", "show"),
        ("show pra", "practice"),
        ("run practice+op", "practice+opsd"),
        ("run x --set epo", "epochs="),
    ],
)
def test_the_shell_completes_commands_runs_presets_and_settings(practised, finsd, typed, offered):
    words = {"COMP_WORDS": f"finsd {typed}", "COMP_CWORD": str(len(typed.split()))}
    finsd.environment = practised.environment | words | {"_FINSD_COMPLETE": "complete_bash"}
    assert finsd().stdout.split() == [offered]
