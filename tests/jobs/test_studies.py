import json
import shutil
from pathlib import Path

import pytest

from engine.errors import UserError
from engine.spec.study import load_study
from tests.support import sets, stand_in

EXAMPLES = Path(__file__).parents[2] / "runs"
STUDY = """
preset = "practice"
seeds = [1, 2]
epochs = 1
data = { train_limit = 14, eval_limit = 14 }
[arms.own]
[arms.placebo]
preset = "placebo"
"""


@pytest.fixture
def study(tmp_path):
    path = tmp_path / "trial.toml"
    path.write_text(STUDY)
    return path


def test_a_study_is_listed_queued_whole_and_added_to(finsd, study):
    assert finsd("run", study, "--dry-run").stdout.count("to be added") == 4
    assert not finsd.root.exists()

    assert "Seeds together" in finsd("run", study, "--wait").stdout
    names = ["trial-own-s1", "trial-own-s2", "trial-placebo-s1", "trial-placebo-s2"]
    assert [(run["name"], run["state"]) for run in finsd.json("ls")] == [(name, "done") for name in names]
    distinct = """(SELECT DISTINCT {} FROM attempts JOIN items ON items.id = item_id {}
                   WHERE checkpoint = 0 AND split = '{}')"""
    assert finsd.count(distinct.format("generation_id", "", "eval")) == 14 * 2
    assert finsd.count(distinct.format("generation_id", "", "train")) == 14 * 2
    critiques = distinct.format(
        "diagnoses.generation_id", "JOIN diagnoses ON attempt_id = attempts.id", "train"
    )
    assert finsd.count(critiques) == finsd.count("diagnoses") / 2
    assert finsd.count("jobs") == 1

    assert "Queued 0 of the 4" in finsd("run", study).stdout
    study.write_text(STUDY + '[arms.bare]\nhint.source = "none"')
    assert "Queued 2 of the 6" in finsd("run", study, "--wait").stdout
    assert [row["name"] for row in finsd.json("compare", "trial")["arms"]] == [
        "trial-own-s1@base",
        "own",
        "placebo",
        "bare",
    ]

    assert (
        "trial-own-s1 was run with another lora.rank"
        in finsd("run", study, *sets("lora.rank=2"), status=1).stderr
    )
    finsd("rm", "trial", "--yes")
    assert finsd.json("ls") == []


def test_one_arm_can_be_stopped_and_the_study_resumed(finsd, study):
    finsd("run", study, *sets("epochs=100000"))
    finsd.when("trial-own-s1", lambda run: run.epoch)
    finsd("stop", "trial-own-s1")
    assert [run["state"] for run in finsd.json("ls")] == ["stopped", "running", "running", "running"]
    assert "1 ended early" in finsd("run", study, *sets("epochs=100000")).stdout
    finsd("stop", "trial")
    finsd("resume", "trial")
    finsd.when("trial-placebo-s2", lambda run: run.state == "running")
    assert len({run["pid"] for run in finsd.json("ls")}) == 1


def test_a_local_writer_counts_in_the_jobs_gpus_and_jobs_split_a_study(finsd, study, tmp_path):
    (tmp_path / "cards.json").write_text(json.dumps([{"processes": 1}] * 3))
    finsd.environment |= stand_in("nvml") | {"TEST_CARDS": str(tmp_path / "cards.json")}
    study.write_text(f'jobs = 2\n{STUDY}hint.source = "writer"\nwriter = {{ model = "practice", gpus = 2 }}')
    finsd("run", study, *sets("model.device=auto"))
    assert finsd.rows("SELECT gpus FROM jobs") == [{"gpus": 1}, {"gpus": 3}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            STUDY + 'hint.sorce = "none"',
            "arms.placebo.hint.sorce: there is no such setting; the nearest is hint.source",
        ),
        (
            STUDY + 'prompts.locate = "Where? {problem}"',
            r"arms.placebo.prompts.locate: must contain \{steps\}",
        ),
        (STUDY.replace("[1, 2]", "[1, 1]"), "seeds: write a list of different whole numbers"),
        (STUDY + "seed = 3", "nothing else may set one"),
        (STUDY + '[arms."../up"]', "cannot name an arm"),
        (STUDY.replace("[1, 2]", str(list(range(501)))), "has 1002 runs, and the most is 1000"),
    ],
)
def test_a_mistake_in_any_arm_is_refused(study, text, message):
    study.write_text(text)
    with pytest.raises(UserError, match=message):
        load_study(str(study))


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.stem)
def test_an_example_studys_arms_all_differ(path):
    runs = load_study(str(path)).runs
    assert len({run.settings for run in runs}) == len(runs) > 1


@pytest.mark.slow
def test_six_arms_of_three_seeds_run_from_one_command(finsd, tmp_path):
    study = shutil.copy(EXAMPLES / "practice-ablation.toml", tmp_path)
    finsd("run", study, *sets("data.train_limit=28", "data.eval_limit=28", "epochs=2"), "--wait")
    base, *arms = finsd.json("compare", "practice-ablation")["arms"]
    assert [len(arm["runs"]) for arm in arms] == [3] * 6
    assert (arms[-1]["name"], arms[-1]["accuracy"]) == ("no-hint", base["accuracy"])
    made = """(SELECT DISTINCT generation_id FROM attempts JOIN items ON items.id = item_id
               WHERE checkpoint = 0 AND split = 'eval')"""
    assert finsd.count(made) == 28 * 2
