import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.problems.grading import grade, mentions


@pytest.mark.parametrize(
    ("reply", "chosen"),
    [
        ("A is tempting. Therefore, the answer is B.", "B"),
        ("The answer is **(c)**", "C"),
        ("Answer: D. A bond", "D"),
        ("\\boxed{\\text{A}}", "A"),
        ("The answer is option A because it pays.", "A"),
        ("So the right one is C.", "C"),
        ("The answer is B. Wait. The answer is D) equity", "D"),
        ("Therefore, option B is the correct answer.", "B"),
        ("I choose C.", "C"),
        ("B\n\nExplanation: bonds pay coupons.", "B"),
        ("The answer is B or maybe C", None),
        ("The answer is a bond.", None),
        ("The answer is A bond", None),
        ("The answer is A or B.", None),
        ("The answer is (A), (C)", None),
        ("The answer is not B.", None),
        ("", None),
    ],
)
def test_a_choice_is_one_letter(reply, chosen):
    assert {letter for letter in "ABCD" if grade(reply, letter).correct} == set(chosen or "")
    assert grade(reply, "A").extracted == chosen


@pytest.mark.parametrize(
    ("reply", "truth", "correct"),
    [
        ("Therefore, the answer is **a liability**.", "Liability", True),
        ("The answer is St. Louis.", "St. Louis", True),
        ("The answer is Paris. I hope that helps.", "Paris", True),
        ("The answer is LIFO, because prices rise.", "lifo", True),
        ("Final answer:\n\n\\boxed{x^2 + 1}", "x^2+1", True),
        ("The capital is Zürich.", "ZÜRICH", True),
        ("The answer is 12.", "12 years", True),
        ("The answer is 12.0 years.", "12 years", True),
        ("The answer is True.", "yes", True),
        ("Yes. Cash is an asset.", "yes", True),
        ("\\boxed{0.5}", "\\frac{1}{2}", True),
        ("The answer is 90.", "90^\\circ", True),
        ("Yes, it seems. But no: the answer is no.", "yes", False),
        ("The answer is 5.", "5x", False),
        ("The answer is 12 months.", "12 years", False),
        ("The answer is not Paris.", "Paris", False),
        ("The answer is Paris or Rome.", "Paris", False),
        ("Paris is large. The answer is Rome.", "Paris", False),
        ("The answer is C.", "C++", False),
        ("The answer is 2024.", "2024-01-05", False),
    ],
)
def test_words_match_whatever_their_markup_and_case(reply, truth, correct):
    assert grade(reply, truth).correct == correct


@given(st.lists(st.text("bcdéж漢", min_size=2, max_size=8), min_size=1, max_size=4).map(" ".join))
def test_any_stated_words_are_right_and_others_are_wrong(words):
    assert grade(f"Let me think.\nTherefore, the answer is {words}.", words).correct
    assert not grade(f"It could be {words}.\nTherefore, the answer is {words}z.", words).correct


def test_a_hint_gives_away_words_and_letters():
    assert mentions("Treat it as a Liability.", "liability") and mentions("Look at option B", "B")
    assert not mentions("A liability is owed.", "A") and not mentions("Think of assets.", "asset")
