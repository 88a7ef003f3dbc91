import re

import pytest

from engine.problems.families import FAMILIES
from engine.problems.generator import SIZES, generate, generate_cases
from engine.problems.grading import grade, mentions


@pytest.mark.parametrize("split", SIZES)
def test_problems_are_distinct_repeatable_and_of_every_family(split):
    problems = generate(split)
    assert problems == generate(split)
    assert len({problem.key for problem in problems}) == SIZES[split]
    assert len({problem.family for problem in problems[: len(FAMILIES)]}) == len(FAMILIES) >= 10


def test_held_out_problems_share_no_numbers_with_training_ones():
    seen = {
        split: {(c.family.name, *c.numbers.values()) for c in generate_cases(split).values()}
        for split in SIZES
    }
    assert not (seen["train"] & seen["eval"] or seen["train"] & seen["dev"] or seen["dev"] & seen["eval"])


def test_a_solution_is_sound_and_the_hint_does_not_give_it_away():
    for problem in generate("train"):
        assert grade(problem.solution, problem.answer).correct
        assert not mentions(problem.hint, problem.answer)
        sums = re.findall(r"(\d+) ?([-+×/]|% of|as a percentage of) (\d+) = (\d+)", problem.solution)
        assert len(sums) == problem.solution.count("=") > 0
        for left, operator, right, result in sums:
            a, b = int(left), int(right)
            by_operator = {"+": a + b, "-": a - b, "×": a * b, "/": a / b, "% of": a * b / 100}
            assert by_operator.get(operator, 100 * a / b) == int(result)


def test_the_convention_decides_the_answer():
    assert all(
        case.work(case.wrong).answer != case.work(case.right).answer
        for case in generate_cases("eval").values()
    )
