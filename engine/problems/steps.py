"""Splits a trace into the steps that a critique refers to."""

import re
from collections.abc import Iterator

Span = tuple[int, int]

_LINE = re.compile(r"\S(?:[^\n]*\S)?")
_SENTENCE_GAP = re.compile(r"(?<=[^\s.][.?!])(?<!^\d\.)(?<!^\d\d\.)\s+(?=[^\sa-z\d])|(?<=[。？！])\s*(?=\S)")
# A heading, a lead-in or a line of bare markup says nothing that could be wrong.
_LEAD_IN = re.compile(r"#.*|.*:\**|\*\*[^*]*\*\*|\W*|\d+[.)]")
_DISPLAY_END = re.compile(r"\\\]|\\end\{\w+\*?\}")
_LONG_LINE = 160


def split_steps(text: str, start: int, end: int) -> list[Span]:
    """A step is a line, or a sentence of a long line, together with what leads into it."""
    steps: list[Span] = []
    leading_in = False
    for first, last in _fragments(text, start, end):
        closes = bool(steps and _DISPLAY_END.fullmatch(text, first, last))
        if leading_in or closes:
            steps[-1] = (steps[-1][0], last)
        else:
            steps.append((first, last))
        leading_in = not closes and bool(_LEAD_IN.fullmatch(text, first, last))
    return steps


def _fragments(text: str, start: int, end: int) -> Iterator[Span]:
    for line in _LINE.finditer(text, start, end):
        first = line.start()
        if len(line[0]) > _LONG_LINE:
            for gap in _SENTENCE_GAP.finditer(line[0]):
                yield first, line.start() + gap.start()
                first = line.start() + gap.end()
        yield first, line.end()
