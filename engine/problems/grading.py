"""Finds a reply's final answer and compares it with the truth, by FinanceReasoning's rule.

Finding comes first and is told only whether the truth is a boolean, so it cannot favour the right number.
"""

import re
from dataclasses import dataclass

from engine.problems.numbers import NUMBER, pattern, plain, scaled_value_of, value_of
from engine.problems.problem import Answer

TOLERANCE = 0.002

# Finding the statement. A firm announcement is final even if no value follows it.
_BOX = pattern(r"\\(?:boxed|fbox) ?(?=\{)")
_ANNOUNCEMENT = pattern(
    r"(?P<firm><answer>|\b(?:therefore|thus|hence),? the (?:final )?answer is\b(?! X\b)"
    r"|\bfinal answer ?(?::|$)|^answer ?(?::|$))"
    r"|\banswer(?: to [^.\n]{1,60}?|,? \(?rounded [^.\n]{1,40}?)? ?(?:is\b|should be\b|[:=])"
)
_ABOUT = (
    r"(?:[\s:=\[']|(?:approximately|approx\.?|about|around|roughly|exactly|equal to"
    r"|actually|indeed|still|therefore|thus),? )*+"
)
_LEAD = pattern(_ABOUT)
# Tells "the answer is a gain of 7" from a remark such as "the answer is based on 360 days".
_STATES_A_VALUE = pattern(
    rf"{_ABOUT}(?:[-+(]?\.?\d|\w++ ?=|an? (?:\w++ ){{1,2}}of|(?:that|not|either|between|true|false|yes|no)\b)"
)
_SENTENCE_END = pattern(r"(?<!approx)[.!?](?:\s|$)|\n")

# Reading the statement.
_LINK = pattern(rf"(?:\b(?:is|are|was|were|be|equals|(?:comes|amounts) to)\b|[:=]){_ABOUT}")
_SUBSTANCE = pattern(r"\d|\b(?:is|true|false|yes|no)\b")
_EXPLANATION = pattern(r"; |,? (?:which|because|since|when|if|assuming|given|where)\b")
_ASIDE = pattern(r"(?<=[\w%] )\((?!or )[^()]{0,200}+\)|\b\d{1,2} (?:decimal|significant|d\.?p\b)")
_LABEL = pattern(
    r"\b(?:step|stage|part|line|hint|table|year|month|day|period)s? #?\d{1,2}"
    r"(?:(?:, |-| and | to )\d{1,2})*+(?![.,]?\d|%)|\b\d++(?:st|nd|rd|th)\b|^\d{1,2}[.)] (?=[a-z])"
)
_OPERATOR = pattern(r"\)? ?(?:[=^!²³]|[-+*/×÷x] ?[\d(.\\]|[+*×÷] ?[a-z]|[(\d\\])")
_ALTERNATIVE = pattern(rf"(?: [a-z]++)?,? \(?(?:or|and|to) (?:maybe |perhaps |possibly )?{_ABOUT}|, (?=-?\d)")
_NOT_A_VALUE = pattern(r"\b(?:not|cannot|between|than|at least|at most)\b|n't|[<>≤≥\\^+*/×÷]")
_BOOLEAN = pattern(r"\b(?:(?P<true>true|yes)|false|no(?! [a-z]))\b|(?<![\w.,-])(?P<bit>[01])(?:\.0++)?$")


@dataclass(frozen=True)
class Grade:
    correct: bool
    extracted: str | None
    """The answer as the model wrote it, less markup and currency. None if none was found."""


def grade(reply: str, truth: Answer) -> Grade:
    claim = _without_remarks(_final_statement(reply))
    if isinstance(truth, bool):
        verdict = _boolean_in(claim)
        return Grade(_means_true(verdict) == truth, verdict[0]) if verdict else Grade(False, None)
    number = _number_in(claim)
    return Grade(_close(value_of(number), truth), number[0]) if number else Grade(False, None)


def mentions(text: str, truth: Answer) -> bool:
    """Whether a hint gives the numeric answer away, with either sign and with or without its unit."""
    if isinstance(truth, bool):
        return False
    return any(
        _close(abs(value), abs(truth))
        for number in NUMBER.finditer(_LABEL.sub("", plain(text)))
        for value in (value_of(number), scaled_value_of(number))
    )


def _close(value: float, truth: float) -> bool:
    # The slack keeps an answer that is exactly 0.2% off from failing on binary rounding.
    return abs(value - truth) <= (TOLERANCE + 1e-12) * abs(truth)


def _final_statement(reply: str) -> str:
    """What the last announcement of an answer says, or else the reply's last sentence."""
    text = plain(_announce_boxes(reply))
    end = len(text)
    for announcement in reversed(list(_ANNOUNCEMENT.finditer(text))):
        rest = text[announcement.end() : end]
        sentences = _sentences(rest)
        if sentences and (announcement["firm"] or _STATES_A_VALUE.match(rest)):
            return sentences[0]
        end = announcement.start()
    sentences = _sentences(text)
    return sentences[-1] if sentences else ""


def _announce_boxes(reply: str) -> str:
    """Rewrites each box as an announcement on its own line, since `plain` removes the braces."""
    before, *boxes = _BOX.split(reply)
    return before + "".join(map(_announce_box, boxes))


def _announce_box(text: str) -> str:
    depth = 0
    for index, character in enumerate(text):
        depth += (character == "{") - (character == "}")
        if depth == 0:
            return f"<answer>{text[1:index]}\n{text[index + 1 :]}"
    return "<answer>cut off\n"


def _sentences(text: str) -> list[str]:
    joined = re.sub(r"([:=]|\bis)\s++", r"\1 ", text)  # a value often has a line to itself
    return [part.strip() for part in _SENTENCE_END.split(joined) if any(map(str.isalnum, part))]


def _without_remarks(statement: str) -> str:
    """Drops brackets, labels such as "year 3" and a trailing "because ...", whose numbers would mislead."""
    text = _LABEL.sub("", _ASIDE.sub("", statement))
    substance = _SUBSTANCE.search(text)
    explanation = _EXPLANATION.search(text, substance.end()) if substance else None
    return (text[: explanation.start()] if explanation else text).strip()


def _number_in(claim: str) -> re.Match[str] | None:
    """The number that opens the claim, else the one after its last "is", else its only number."""
    if opening := NUMBER.match(claim, _after_lead(claim, 0)):
        return _result(opening)
    for link in reversed(list(_LINK.finditer(claim))):
        if linked := NUMBER.match(claim, link.end()):
            return _result(linked)
    numbers = list(NUMBER.finditer(claim))
    return _result(numbers[0]) if len(numbers) == 1 and not _NOT_A_VALUE.search(claim) else None


def _result(number: re.Match[str]) -> re.Match[str] | None:
    """Follows a calculation to its stated result. None if it has none, or if a rival value is offered."""
    claim = number.string
    if _OPERATOR.match(claim, number.end()):
        equals = claim.rfind("=", number.end())
        result = NUMBER.match(claim, _after_lead(claim, equals)) if equals >= 0 else None
        return _result(result) if result else None
    alternative = _ALTERNATIVE.match(claim, number.end())
    rival = NUMBER.match(claim, alternative.end()) if alternative else None
    return None if rival and not _close(scaled_value_of(rival), scaled_value_of(number)) else number


def _after_lead(text: str, start: int) -> int:
    lead = _LEAD.match(text, start)
    return lead.end() if lead else start


def _boolean_in(claim: str) -> re.Match[str] | None:
    verdicts = list(_BOOLEAN.finditer(claim))
    if len({_means_true(verdict) for verdict in verdicts}) != 1:
        return None
    before = claim[: verdicts[0].start()]
    negated = before.lower().rstrip(" '").endswith(("not", "n't"))
    return None if negated else verdicts[0]


def _means_true(verdict: re.Match[str]) -> bool:
    return bool(verdict["true"]) or verdict["bit"] == "1"
