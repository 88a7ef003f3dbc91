"""Two traces, aligned step by step."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate

from engine.analysis.item import Attempt, Outcome
from engine.errors import UserError

_WORD = re.compile(r"\d[\d,.]*\d|\w+|\s+|.", re.DOTALL)
_LOOK_AHEAD = 4
_ALIKE = 0.3
# In steps less alike than this nearly every word has changed, and marking them says nothing.
_UNRELATED = 0.2
# Matching words takes the square of their number.
_MOST_WORDS = 600


@dataclass(frozen=True)
class Side:
    number: int | None
    """None for what follows the reasoning."""
    text: str
    changed: list[tuple[int, int]]


@dataclass(frozen=True)
class Row:
    same: bool
    left: Side | None
    right: Side | None


@dataclass(frozen=True)
class Diff:
    identical: bool
    first_divergence: int | None
    """An index into `rows`."""
    rows: list[Row]


def diff(left: Attempt, right: Attempt) -> Diff:
    old, new = _sides(left), _sides(right)
    rows: list[Row] = []
    matcher = SequenceMatcher(None, [side.text for side in old], [side.text for side in new], autojunk=False)
    for operation, a, a_end, b, b_end in matcher.get_opcodes():
        if operation == "equal":
            rows += (Row(True, *pair) for pair in zip(old[a:a_end], new[b:b_end], strict=True))
        else:
            rows += (_changed(*pair) for pair in _pair_up(old[a:a_end], new[b:b_end]))
    return Diff(left.text == right.text, next((n for n, row in enumerate(rows) if not row.same), None), rows)


def telling_pair(before: list[Outcome], after: list[Outcome]) -> tuple[Outcome, Outcome]:
    """Two attempts that went the way the item did, if any did; with the same seed, if possible."""
    if not before or not after:
        raise UserError("the item has no attempt at one of those checkpoints")
    trend = sum(o.correct for o in after) / len(after) - sum(o.correct for o in before) / len(before)
    return max(
        ((old, new) for old in before for new in after),
        key=lambda p: (
            p[0].id != p[1].id,
            (p[1].correct - p[0].correct) * trend,
            p[0].replicate == p[1].replicate,
        ),
    )


def _sides(attempt: Attempt) -> list[Side]:
    steps = [Side(number, text, []) for number, text in enumerate(attempt.step_texts, 1)]
    return steps + [Side(None, attempt.final_answer, [])] * bool(attempt.final_answer)


def _pair_up(old: list[Side], new: list[Side]) -> Iterator[tuple[Side | None, Side | None]]:
    """Walks both, letting a step stand alone where that brings a reworded one level with its source."""
    old_words, new_words = (list(map(_vocabulary, sides)) for sides in (old, new))

    def likeness(a: int, b: int) -> float:
        if a >= len(old) or b >= len(new):
            return 0
        return _likeness(old_words[a], new_words[b])

    a = b = 0
    while a < len(old) or b < len(new):
        here = max(likeness(a, b), _ALIKE)
        old_later = max(likeness(a + skip, b) for skip in range(1, _LOOK_AHEAD))
        new_later = max(likeness(a, b + skip) for skip in range(1, _LOOK_AHEAD))
        take_old = a < len(old) and not new_later > max(here, old_later)
        take_new = b < len(new) and not (old_later > here and old_later >= new_later)
        yield old[a] if take_old else None, new[b] if take_new else None
        a, b = a + take_old, b + take_new


def _vocabulary(side: Side) -> set[str]:
    return set(side.text.lower().split())


def _likeness(one: set[str], other: set[str]) -> float:
    return len(one & other) / len(one | other)


def _changed(left: Side | None, right: Side | None) -> Row:
    words = [_WORD.findall(side.text) if side else [] for side in (left, right)]
    if left and right and _likeness(_vocabulary(left), _vocabulary(right)) < _UNRELATED:
        return Row(False, left, right)
    offsets = [[0, *accumulate(map(len, each))] for each in words]
    if max(map(len, words)) > _MOST_WORDS:
        edits = [(0, len(words[0]), 0, len(words[1]))]
    else:
        edits = [
            edit[1:]
            for edit in SequenceMatcher(str.isspace, words[0], words[1]).get_opcodes()
            if edit[0] != "equal"
        ]
    for side, starts, at in ((left, offsets[0], 0), (right, offsets[1], 2)):
        for start, end in ((starts[edit[at]], starts[edit[at + 1]]) for edit in edits):
            if side and start < end:
                if side.changed and side.text[side.changed[-1][1] : start].isspace():
                    start = side.changed.pop()[0]
                side.changed.append((start, end))
    return Row(False, left, right)
