"""Compares a reply's final answer with a truth that is a choice's letter or a few words."""

import re

from engine.problems.numbers import plain
from engine.problems.statements import final_line, sentences, without_remarks

_LETTER = re.compile(r"\(?([A-Za-z])[.)]?")
_CHOSEN = re.compile(
    r"(?i:(?:the )?(?:correct )?(?:option|choice|letter):? )?"
    # Before a word, "A" and "I" are words themselves.
    r"(?:\(([A-Za-z])\)|([A-Za-z])(?=[.):,]|$| [-(])|([B-HJ-Z])(?= )|([AI])(?= (?:because|since|is|as)\b))"
)
_RIVAL = re.compile(r"[).]?(?:,? (?:or|and|&)(?: maybe| perhaps| possibly)?|[,/]) ?\(?[A-Z]\b(?! [a-z])")
_IN_PASSING = re.compile(
    r"(?<![\w'])\(?([A-Z])\)? is (?:the )?(?:correct|right|answer)|(?:choose|select|pick) \(?([A-Z])\b"
)
_OPENING = re.compile(r"\s*([^\n.,:]{0,12})")
_COPULA = re.compile(r".*\b(?:is|are|was|were):? ")
_ARTICLE = re.compile(r"^(?:the|an?) (?=.)")
_EDGES = " .,;:!'’"


def as_letter(truth: str) -> str | None:
    letter = _LETTER.fullmatch(truth)
    return letter[1].upper() if letter else None


def letter_in(reply: str) -> str | None:
    """None where the reply offers two."""
    line, is_announced = final_line(reply)
    claim = _claim(line, is_announced)
    chosen = _CHOSEN.match(claim)
    if chosen is None and not is_announced:
        claim, chosen = line, _IN_PASSING.search(line)
        if chosen is None:
            return as_letter(opening_words(reply))
    if chosen is None or _RIVAL.match(claim, chosen.end()):
        return None
    return chosen[chosen.lastindex or 0].upper()


def opening_words(reply: str) -> str:
    """A chat model may give a short answer first, and then explain it. Empty if it announces one later."""
    opening = None if final_line(reply)[1] else _OPENING.match(plain(reply))
    return opening[1].strip() if opening else ""


def phrases_in(reply: str) -> list[str]:
    """The final answer whole, as "St. Louis" needs; then its first sentence; then that without remarks."""
    claim = _claim(*final_line(reply))
    first = next(iter(sentences(claim)), "")
    return [
        phrase
        for each in (claim, first, without_remarks(f"is {first}")[len("is ") :])
        if (phrase := each.strip(_EDGES))
    ]


def comparable(text: str) -> str:
    """Without markup, case, a leading article, white space or punctuation around it."""
    return "".join(_ARTICLE.sub("", plain(text).casefold().strip(_EDGES)).split())


def _claim(line: str, is_announced: bool) -> str:
    lead = None if is_announced else _COPULA.match(line)
    return line[lead.end() if lead else 0 :].strip(" :'")
