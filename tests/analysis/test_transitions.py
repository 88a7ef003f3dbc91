from itertools import permutations
from statistics import fmean

import pytest

from engine.analysis.transitions import chance_of_change, classify, is_unambiguous


def span(marks):
    return [[mark == "R" for mark in checkpoint] for checkpoint in marks.split()]


@pytest.mark.parametrize(
    ("marks", "transition", "unambiguous"),
    [
        ("wwwwww ww RR", "wrong-to-right", True),
        ("w R", "wrong-to-right", False),
        ("wwR RR", "wrong-to-right", False),
        ("RR Rw ww", "right-to-wrong", True),
        ("RR RR", "always-right", False),
        ("w w w", "always-wrong", False),
        ("R w R", "unstable", False),
        ("wR RR", "unstable", False),
    ],
)
def test_items_are_classed_by_their_ends(marks, transition, unambiguous):
    assert classify(span(marks)) == transition
    assert is_unambiguous(span(marks)[0], span(marks)[-1]) == unambiguous


@pytest.mark.parametrize(
    ("before", "after", "right"), [(2, 2, 2), (3, 1, 2), (4, 2, 2), (3, 3, 4), (2, 2, 0)]
)
def test_chance_is_what_dealing_the_answers_every_way_gives(before, after, right):
    deals = [
        (deal[:before], deal[before:])
        for deal in permutations([True] * right + [False] * (before + after - right))
    ]
    counted = [
        fmean(classify(deal) == name for deal in deals) for name in ("wrong-to-right", "right-to-wrong")
    ]
    counted.append(fmean(is_unambiguous(*deal) for deal in deals))
    assert chance_of_change(before, after, right) == pytest.approx(counted)
