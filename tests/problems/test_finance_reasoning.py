import json

import pytest

from engine.errors import UserError
from engine.problems.finance_reasoning import read_problems
from engine.spec.data import load_data
from engine.spec.loading import load
from tests.support import FINANCE_REASONING, needs_finance_reasoning


def written(tmp_path, rows, name="problems.json"):
    (tmp_path / name).write_text(rows if isinstance(rows, str) else json.dumps(rows))
    return tmp_path / name


@needs_finance_reasoning
def test_the_published_files_read_whole():
    hard, medium = (read_problems(FINANCE_REASONING / name) for name in ("hard.json", "medium.json"))
    assert (len(hard), len(medium)) == (238, 1000)
    assert next(problem.answer for problem in hard if problem.id == "test-2060") == 365000
    assert not any(problem.context.startswith(("[]", "['", '["')) for problem in hard + medium)


@pytest.mark.parametrize(
    ("context", "read"),
    [
        ("[]", ""),
        (None, ""),
        (r"['|a|\n|1|', '|b|']", "|a|\n|1|\n\n|b|"),
        ("['x'] * print(1)", "['x'] * print(1)"),
    ],
)
def test_a_list_of_tables_becomes_its_tables_and_is_never_run(tmp_path, context, read):
    [problem] = read_problems(
        written(tmp_path, [{"question": "q", "ground_truth": True, "context": context}])
    )
    assert (problem.context, problem.answer) == (read, True)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("[{", "is not valid JSON"),
        ([], "has no rows"),
        ([{"question": "q", "ground_truth": 1}, {"ground_truth": 1}], "row 2: it has no question"),
        (
            [{"question": "q", "ground_truth": "many"}],
            'ground_truth must be a number or a boolean, not "many"',
        ),
        ([{"question": "q", "ground_truth": float("nan")}], "not NaN"),
        (
            [{"question": "q", "ground_truth": 1, "question_id": "a"}] * 2,
            "2 problems have the question_id 'a'",
        ),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, rows, message):
    with pytest.raises(UserError, match=message):
        read_problems(written(tmp_path, rows))


def test_a_held_out_problem_is_kept_out_of_training(tmp_path):
    rows = [{"question": question, "ground_truth": 1} for question in "abc"]
    files = written(tmp_path, rows, "train.json"), written(tmp_path, rows[:1], "eval.json")
    data = load_data(load("practice", [f"data.train={files[0]}", f"data.eval={files[1]}"]))
    assert ([problem.question for problem in data.splits["train"]], data.kept_out) == (["b", "c"], 1)


def test_reference_hints_need_data_that_has_them(tmp_path):
    path = written(tmp_path, [{"question": "q", "ground_truth": 1}])
    with pytest.raises(UserError, match=r"hint.source: is reference, but no problem .* has a hint"):
        load_data(load("practice", [f"data.train={path}", "hint.source=reference"]))
