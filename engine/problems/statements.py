"""Finds the words in which a reply gives its final answer."""

import re

from engine.problems.numbers import pattern, plain

# A firm announcement is final even if no value follows it.
_BOX = pattern(r"\\(?:boxed|fbox) ?(?=\{)")
_ANNOUNCEMENT = pattern(
    r"(?P<firm><answer>|\b(?:therefore|thus|hence),? the (?:final )?answer is\b(?! X\b)"
    r"|\bfinal answer ?(?::|$)|^answer ?(?::|$))"
    r"|\banswer(?: to [^.\n]{1,60}?|,? \(?rounded [^.\n]{1,40}?)? ?(?:is\b|should be\b|[:=])"
)
ABOUT = (
    r"(?:[\s:=\[']|(?:approximately|approx\.?|about|around|roughly|exactly|equal to"
    r"|actually|indeed|still|therefore|thus),? )*+"
)
# Tells "the answer is a gain of 7" from a remark such as "the answer is based on 360 days".
_STATES_A_VALUE = pattern(
    rf"{ABOUT}(?:[-+(]?\.?\d|\w++ ?=|an? (?:\w++ ){{1,2}}of|(?:that|not|either|between|true|false|yes|no)\b)"
)
_SENTENCE_END = pattern(r"(?<!approx)[.!?](?:\s|$)|\n")
_FIRST_LINE = re.compile(r"[^\s:][^\n]*")
_SUBSTANCE = pattern(r"\d|\b(?:is|true|false|yes|no)\b")
_EXPLANATION = pattern(r"; |,? (?:which|because|since|when|if|assuming|given|where)\b")
_ASIDE = pattern(r"(?<=[\w%] )\((?!or )[^()]{0,200}+\)|\b\d{1,2} (?:decimal|significant|d\.?p\b)")
LABEL = pattern(
    r"\b(?:step|stage|part|line|hint|table|year|month|day|period)s? #?\d{1,2}"
    r"(?:(?:, |-| and | to )\d{1,2})*+(?![.,]?\d|%)|\b\d++(?:st|nd|rd|th)\b|^\d{1,2}[.)] (?=[a-z])"
)


def final_statement(reply: str) -> str:
    """What the last announcement of an answer says, or else the reply's last sentence."""
    text = plain(_announce_boxes(reply))
    end = len(text)
    for announcement in reversed(list(_ANNOUNCEMENT.finditer(text))):
        rest = text[announcement.end() : end]
        found = sentences(rest)
        if found and (announcement["firm"] or _STATES_A_VALUE.match(rest)):
            return found[0]
        end = announcement.start()
    found = sentences(text)
    return found[-1] if found else ""


def final_line(reply: str) -> tuple[str, bool]:
    """For an answer in words: the line after the last announcement, or else the last sentence, and which."""
    text = plain(_announce_boxes(reply))
    for announcement in reversed(list(_ANNOUNCEMENT.finditer(text))):
        if line := _FIRST_LINE.search(text, announcement.end()):
            return line[0], True
    return next(reversed(sentences(text)), ""), False


def _announce_boxes(reply: str) -> str:
    """Rewrites each box as an announcement on its own line, since `plain` removes the braces."""
    before, *boxes = _BOX.split(reply)
    return before + "".join(map(_announce_box, boxes))


def _announce_box(text: str) -> str:
    end = _closing_brace(text)
    return "<answer>cut off\n" if end is None else f"<answer>{text[1:end]}\n{text[end + 1 :]}"


def last_box(text: str) -> str | None:
    *before, rest = _BOX.split(text)
    end = _closing_brace(rest) if before else None
    return None if end is None else rest[1:end]


def _closing_brace(text: str) -> int | None:
    depth = 0
    for index, character in enumerate(text):
        depth += (character == "{") - (character == "}")
        if depth == 0:
            return index
    return None


def sentences(text: str) -> list[str]:
    joined = re.sub(r"([:=]|\bis)\s++", r"\1 ", text)  # a value often has a line to itself
    return [part.strip() for part in _SENTENCE_END.split(joined) if any(map(str.isalnum, part))]


def without_remarks(statement: str) -> str:
    """Drops brackets, labels such as "year 3" and a trailing "because ...", whose numbers would mislead."""
    text = LABEL.sub("", _ASIDE.sub("", statement))
    substance = _SUBSTANCE.search(text)
    explanation = _EXPLANATION.search(text, substance.end()) if substance else None
    return (text[: explanation.start()] if explanation else text).strip()
