"""How an item's outcome changed between two checkpoints, and how much of that chance explains."""

from collections.abc import Sequence
from functools import cache
from math import comb

TRANSITIONS = ("wrong-to-right", "right-to-wrong", "unstable", "always-wrong", "always-right")

Replicates = Sequence[bool]


def classify(span: Sequence[Replicates]) -> str:
    """`span` runs from one checkpoint to the other. A change is one of the majority, between its ends."""
    before, after = majority(sum(span[0]), len(span[0])), majority(sum(span[-1]), len(span[-1]))
    if before * after < 0:
        return "wrong-to-right" if after > 0 else "right-to-wrong"
    if all(map(all, span)):
        return "always-right"
    return "unstable" if any(map(any, span)) else "always-wrong"


def is_unambiguous(before: Replicates, after: Replicates) -> bool:
    return (
        min(len(before), len(after)) >= 2
        and len(set(before)) == len(set(after)) == 1
        and before[0] != after[0]
    )


@cache
def chance_of_change(before: int, after: int, right: int) -> tuple[float, float, float]:
    """If `right` of an item's answers were dealt at random into `before` and `after` of them, the chance
    of wrong-to-right, of right-to-wrong, and of an unambiguous change."""
    gained = lost = unambiguous = 0.0
    for right_before in range(max(0, right - after), min(before, right) + 1):
        right_after = right - right_before
        chance = comb(before, right_before) * comb(after, right_after) / comb(before + after, right)
        was, now = majority(right_before, before), majority(right_after, after)
        gained += chance * (was < 0 < now)
        lost += chance * (now < 0 < was)
        unambiguous += chance * (
            min(before, after) >= 2 and (right_before, right_after) in ((0, after), (before, 0))
        )
    return gained, lost, unambiguous


def majority(right: int, answers: int) -> int:
    """1 if most answers are right, -1 if most are wrong, 0 for a tie."""
    return (2 * right > answers) - (2 * right < answers)
