"""Finds a reply's final answer and compares it with the truth, by FinanceReasoning's rule.

Finding comes first and is told only what kind the truth is, so it cannot favour the right answer.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from engine.problems.numbers import NUMBER, pattern, plain, scaled_value_of, value_of
from engine.problems.problem import Answer
from engine.problems.statements import ABOUT, LABEL, final_statement, without_remarks
from engine.problems.text_grading import as_letter, comparable, letter_in, opening_words, phrases_in

TOLERANCE = 0.002
_YES_NO = {"yes": True, "no": False}
_UNIT = pattern(r"(?:%|°|\^\\circ)?(?: ?[a-z]{2,}+){0,3}")
_LONGEST_EXTRACT = 200

_LEAD = pattern(ABOUT)
_LINK = pattern(rf"(?:\b(?:is|are|was|were|be|equals|(?:comes|amounts) to)\b|[:=]){ABOUT}")
_OPERATOR = pattern(r"\)? ?(?:[=^!²³]|[-+*/×÷x] ?[\d(.\\]|[+*×÷] ?[a-z]|[(\d\\])")
_ALTERNATIVE = pattern(rf"(?: [a-z]++)?,? \(?(?:or|and|to) (?:maybe |perhaps |possibly )?{ABOUT}|, (?=-?\d)")
_NOT_A_VALUE = pattern(r"\b(?:not|cannot|between|than|at least|at most)\b|n't|[<>≤≥\\^+*/×÷]")
_BOOLEAN = pattern(r"\b(?:(?P<true>true|yes)|false|no(?! [a-z]))\b|(?<![\w.,-])(?P<bit>[01])(?:\.0++)?$")


@dataclass(frozen=True)
class Grade:
    correct: bool
    extracted: str | None
    """The answer as the model wrote it, less markup and currency. None if none was found."""


Grader = Callable[[str, Answer], Grade]


def grade(reply: str, truth: Answer) -> Grade:
    if isinstance(truth, str):
        return _grade_words(reply, truth)
    claim = without_remarks(final_statement(reply))
    if isinstance(truth, bool):
        verdict = _boolean_in(claim)
        return Grade(_means_true(verdict) == truth, verdict[0]) if verdict else Grade(False, None)
    number = _number_in(claim)
    return Grade(_close(value_of(number), truth), number[0]) if number else Grade(False, None)


def mentions(text: str, truth: Answer) -> bool:
    """Whether a hint gives the answer away. A number may have either sign, and its unit or none."""
    if isinstance(truth, bool):
        return False
    if isinstance(truth, str):
        if letter := as_letter(truth):
            return bool(re.search(rf"\({letter}\)|\b(?i:option|choice|answer is) {letter}\b", text))
        words = re.escape(plain(truth).casefold())
        return truth.lower() not in _YES_NO and bool(
            re.search(rf"(?<!\w){words}(?!\w)", plain(text).casefold())
        )
    return any(
        _close(abs(value), abs(truth))
        for number in NUMBER.finditer(LABEL.sub("", plain(text)))
        for value in (value_of(number), scaled_value_of(number))
    )


def _grade_words(reply: str, truth: str) -> Grade:
    if truth.lower() in _YES_NO:
        opening = opening_words(reply)
        return grade(opening if opening.lower() in _YES_NO else reply, _YES_NO[truth.lower()])
    if letter := as_letter(truth):
        chosen = letter_in(reply)
        return Grade(chosen == letter, chosen)
    phrases = phrases_in(reply)
    for phrase in phrases:
        if comparable(phrase) == comparable(truth) or _same_quantity(plain(phrase), plain(truth)):
            return Grade(True, phrase)
    return Grade(False, phrases[-1][:_LONGEST_EXTRACT] if phrases else None)


def _same_quantity(phrase: str, truth: str) -> bool:
    """For a truth such as "12 years" or "3/4": its number counts as any does, with its unit or none."""
    given, right = NUMBER.match(phrase.strip()), NUMBER.match(truth.strip())
    if not given or not right:
        return False
    unit, right_unit = (
        n.string[n.start("scale") if n["scale"] else n.end() :].strip() for n in (given, right)
    )
    same_unit = _UNIT.fullmatch(right_unit) and comparable(unit) in ("", comparable(right_unit))
    return bool(same_unit) and _close(value_of(given), value_of(right))


def _close(value: float, truth: float) -> bool:
    # The slack keeps an answer that is exactly 0.2% off from failing on binary rounding.
    return abs(value - truth) <= (TOLERANCE + 1e-12) * abs(truth)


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
