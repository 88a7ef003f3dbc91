"""Which words of a trace are style, and which carry the task."""

import re

HEDGES = (
    "but, maybe, however, perhaps, actually, wait, might, possibly, probably, alternatively, hmm, not sure"
)
_FUNCTION_WORDS = """
a about again all also although an and any are as at be because been being by can check could did do
does double first for from further given had has have he hence here how i if in indeed into is it
its just let like me must my need next now of ok okay on or our really second see seems shall she
should since so some sure than that the their them then there therefore these they think this those
though thus to us very want was we well were what when where whether which while who why will with
would yes yet you your d ll m re s t ve"""
_WORD = re.compile(r"<\|\w+\|>|\w+|[-+×*/=%$<>^−]")


def count_hedges(text: str, hedges: str) -> int:
    words = [re.escape(word.strip().lower()) for word in hedges.split(",") if word.strip()]
    return len(re.findall(rf"\b(?:{'|'.join(words)})\b", text.lower())) if words else 0


def task_pieces(pieces: list[str], hedges: str) -> list[bool]:
    """Task tokens are numbers, operators and content words. A part of a word is what the word is."""
    text, style = (
        "".join(pieces),
        {*_FUNCTION_WORDS.split(), *(word.strip().lower() for word in hedges.split(","))},
    )
    is_task = [False] * len(text)
    for word in _WORD.finditer(text):
        if word[0].lower() not in style and not word[0].startswith("<|"):
            is_task[word.start() : word.end()] = [True] * len(word[0])
    found, start = [], 0
    for piece in pieces:
        found.append(any(is_task[start : (start := start + len(piece))]))
    return found
