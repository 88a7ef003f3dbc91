"""Splits a trace into the steps that a critique refers to."""

import re
from collections.abc import Iterator

Span = tuple[int, int]

_LINE = re.compile(r"\S(?:[^\n]*\S)?")
_SENTENCE_GAP = re.compile(r"(?<=[^\s.][.?!])(?<!^\d\.)(?<!^\d\d\.)\s+(?=[^\sa-z\d])|(?<=[。？！])\s*(?=\S)")
# A heading, a lead-in or a line of bare markup says nothing that could be wrong.
_LEAD_IN = re.compile(r"#.*|.*:\**|\*\*[^*]*\*\*|\W*|\d+[.)]")
# A displayed formula or a block of code is kept whole, so that no cut falls inside it.
_OPENER = re.compile(r"(\$\$|\\\[|```)\w*|\\begin(\{\w+\*?\})")
_OWN_NUMBER = re.compile(r"(?:#++ ?)?(\*\*)?(?:Step \d{1,3}[:.]|\d{1,2}[.)](?=\s))(?(1)(?:\*\*)?)\s*")
_LONG_NUMBERED_STEP = 400
_LONG_BLOCK = 2000
_LONG_LINE = 160


def split_steps(text: str, start: int, end: int) -> list[Span]:
    """A step is a line, or a sentence of a long line, together with what leads into it.

    Where the model numbers a short paragraph itself, that is one step.
    """
    steps: list[Span] = []
    leading_in, closer = False, None
    for first, last in _fragments(text, start, end):
        fragment, inside = text[first:last], closer is not None
        if leading_in or inside or (steps and _continues(text, steps[-1], (first, last))):
            steps[-1] = (steps[-1][0], last)
        else:
            steps.append((first, last))
        if closer:
            closer = None if closer in fragment else closer
        elif (opener := _OPENER.fullmatch(fragment)) and text.find(
            _closer(opener), last, min(end, last + _LONG_BLOCK)
        ) > 0:
            closer = _closer(opener)
        leading_in = not inside and bool(_LEAD_IN.fullmatch(fragment))
    return steps


def without_own_number(step: str) -> str:
    """A critique numbers the steps, and a second number in each misleads its writer."""
    number = _OWN_NUMBER.match(step)
    return step[number.end() :] if number else step


def _continues(text: str, step: Span, fragment: Span) -> bool:
    return (
        fragment[1] - step[0] <= _LONG_NUMBERED_STEP
        and text.count("\n", step[1], fragment[0]) == 1
        and bool(_OWN_NUMBER.match(text, *step))
        and not _OWN_NUMBER.match(text, *fragment)
    )


def _closer(opener: re.Match[str]) -> str:
    return {"\\[": "\\]"}.get(opener[1], opener[1]) if opener[1] else f"\\end{opener[2]}"


def _fragments(text: str, start: int, end: int) -> Iterator[Span]:
    for line in _LINE.finditer(text, start, end):
        first = line.start()
        if len(line[0]) > _LONG_LINE:
            for gap in _SENTENCE_GAP.finditer(line[0]):
                yield first, line.start() + gap.start()
                first = line.start() + gap.end()
        yield first, line.end()
