import json
import re

import datasets
import pytest

from engine.errors import UserError
from engine.spec.data import load_data
from engine.spec.loading import load
from tests.support import SMALL, add_run, host, sets, train

EVEN = "def even(reply, truth):\n    return len(reply) % 2 == 0\n"


def written(path, *questions, **fields):
    path.write_text(json.dumps([{"question": question, "answer": 1} | fields for question in questions]))
    return path


def test_data_check_shows_the_columns_the_kinds_and_the_problems(finsd, tmp_path):
    (path := tmp_path / "p.csv").write_text("Sums\nID;Q;Answer;Notes\n007;[red]a\x1b;$1,250.00;\n8;b;12O;\n")
    assert "name the right one with columns.question" in finsd("data", "check", path, status=1).stderr
    shown = finsd("data", "check", path, "--set", "columns.question=q").stdout
    for said in (
        "2 problems, in rows 3 to 4",
        "question from 'Q'",
        "Notes",
        'such as "12O" (id 8)',
        "[red]a␛",
    ):
        assert said in shown
    first, _ = finsd.json("data", "check", path, "--set", "columns.question=q")["problems"]
    assert first.items() >= {"id": "007", "context": "", "answer": 1250}.items()
    assert not finsd.root.exists()


def test_a_hub_dataset_is_read_by_name_and_split(finsd, tmp_path):
    (folder := tmp_path / "quiz").mkdir()
    rows = {"question": ["Which?"], "choices": [["x", "y"]], "answer": [1]}
    quiz = datasets.Dataset.from_dict(rows).cast_column("answer", datasets.ClassLabel(names=["A", "B"]))
    quiz.to_parquet(folder / "test.parquet")
    finsd.environment |= {"HF_HOME": str(tmp_path / "hf"), "HF_HUB_OFFLINE": "1"}
    [problem] = finsd.json("data", "check", f"hf:{folder}:test")["problems"]
    assert (problem["question"], problem["answer"]) == ("Which?\nA. x\nB. y", "B")
    assert "hf:some/quiz:test cannot be read" in finsd("data", "check", "hf:some/quiz:test", status=1).stderr


def test_a_held_out_problem_is_kept_out_of_training_and_the_run_says_so(finsd, tmp_path):
    training, held_out = (
        written(tmp_path / "t.json", "A  b", "c"),
        written(tmp_path / "e.json", "a b", answer=2),
    )
    said = finsd("run", "practice", *sets(f"data.train={training}", f"data.eval={held_out}")).stdout
    assert "1 training problem is also held out, and is left out of training" in said
    assert finsd.rows("SELECT name FROM items WHERE split = 'train'") == [{"name": "2"}]
    assert [alert["kind"] for alert in finsd.json("show", "practice")["alerts"]] == ["overlap"]


def test_a_run_keeps_its_problems_when_their_file_changes(finsd, workspace, tmp_path):
    path = written(tmp_path / "e.json", "first")
    add_run(workspace, "r", *SMALL, "epochs=0", f"data.eval={path}")
    written(path, "second", "third")
    assert host(finsd.root, "r")["r"].state == "done"
    asked = finsd.rows(
        "SELECT question FROM attempts, items ON items.id = item_id, problems ON problems.id = problem_id"
    )
    assert {row["question"] for row in asked} == {"first"}


def test_replies_to_text_questions_are_imported_from_any_columns_and_exported_as_text(finsd, tmp_path):
    (path := tmp_path / "r.csv").write_text(
        "Task,answer,Said\nWhere?,Paris,The answer is paris.\nWho?,B,I pick C.\n"
    )
    finsd("import", path, *sets("columns.question=task", "columns.output=said"))
    assert [item["correct"] for item in finsd.json("items", "r")] == [[[True]], [[False]]]
    finsd("export", "r", "--out", tmp_path / "out", "--table", "items")
    assert "Where?,,Paris," in (tmp_path / "out/items.csv").read_text(encoding="utf-8")


def test_reference_hints_need_data_that_has_them(tmp_path):
    with pytest.raises(UserError, match=r"hint.source: is reference, but no problem .* has a hint"):
        load_data(
            load("practice", [f"data.train={written(tmp_path / 'p.json', 'q')}", "hint.source=reference"])
        )


def test_a_users_grader_decides_and_may_not_change_under_a_run(finsd, tmp_path):
    (path := tmp_path / "marks.py").write_text(EVEN)
    assert train(finsd.root, "r", *SMALL, "epochs=0", f"data.grader={path}:even").state == "done"
    marked = finsd.rows(
        "SELECT correct, text FROM attempts JOIN generations ON generations.id = generation_id"
    )
    assert {(row["correct"], len(row["text"]) % 2) for row in marked} == {(1, 0), (0, 1)}
    path.write_text(EVEN.replace("== 0", "== 1"))
    assert "the grader has changed since the run began" in host(finsd.root, "r")["r"].cause


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (EVEN.replace("even", "odd"), "has no function even"),
        ("import nowhere", "cannot be loaded: ModuleNotFoundError"),
        ("def even(reply): ...", "raised TypeError"),
        ("def even(reply, truth): return 'yes'", "returned 'yes', and not True or False"),
    ],
)
def test_a_broken_grader_is_refused_before_the_run_starts(tmp_path, source, message):
    (tmp_path / "marks.py").write_text(source)
    with pytest.raises(UserError, match=message):
        load_data(load("practice", [f"data.grader={tmp_path}/marks.py:even"]))


def test_untrained_families_are_left_out_of_training_and_reported_apart(finsd):
    train(finsd.root, "r", *SMALL, "epochs=1", "data.untrained_families=goal, sunk")
    sql = """SELECT split, count(*) AS n, sum(family IN ('goal', 'sunk')) AS named
             FROM items JOIN problems ON problems.id = problem_id GROUP BY 1"""
    assert [tuple(row.values()) for row in finsd.rows(sql)] == [
        ("eval", 12, 0),
        ("train", 14, 0),
        ("untrained", 2, 2),
    ]
    apart = finsd.json("compare", "r", "--split", "untrained")["rows"]
    shown = finsd.json("show", "r")["checkpoints"]
    assert [row["accuracy"] for row in apart] == [checkpoint["untrained_accuracy"] for checkpoint in shown]
    assert "Families left out of training" in finsd("compare", "r").stdout
    with pytest.raises(UserError, match="the family 'gaol'; the nearest is goal"):
        load_data(load("practice", ["data.untrained_families=gaol"]))


def test_an_outline_hint_has_the_rule_and_no_number():
    plain, outlined = (load_data(load("practice", o)).splits["train"] for o in ([], ["columns.hint=outline"]))
    for short, full in zip(plain, outlined, strict=True):
        assert short.hint in full.hint and not re.search(r"(?<!Step )\d", full.hint)
