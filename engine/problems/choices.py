"""Multiple choice, in the layouts that spreadsheets and hub datasets have."""

import ast
import re
from string import ascii_uppercase
from typing import Any

from engine.problems.tables.table import Row, text_of

LETTER_COLUMNS = {letter: (letter,) for letter in "ABCDEFGHIJ"}
_QUOTED = r"""'(?:[^'\\\n]|\\[\\'nt])*+'|"(?:[^"\\\n]|\\[\\"nt])*+\""""
# As Python writes a list into a CSV cell, and as NumPy does, with no commas.
_WRITTEN_LIST = re.compile(rf"\[(?:(?:{_QUOTED}),?\s*+)++\]")


def choices_of(row: Row, typed: Any) -> dict[str, str]:
    """By the label that the file's answers use. Empty unless the row lists them one by one."""
    cell = row.get("choices")
    if isinstance(cell, str) and _WRITTEN_LIST.fullmatch(cell.strip()):
        cell = [ast.literal_eval(each) for each in re.findall(_QUOTED, cell)]
    if isinstance(cell, dict):
        is_arc = all(isinstance(cell.get(name), list) for name in ("label", "text"))
        pairs = list(zip(cell["label"], cell["text"], strict=True) if is_arc else cell.items())
    elif isinstance(cell, list):
        if len(cell) > len(ascii_uppercase):
            raise ValueError(f"it has {len(cell)} choices, more than there are letters")
        pairs = list(zip(ascii_uppercase, cell, strict=False))
    else:
        is_letter = isinstance(typed, str) and typed.upper() in row
        pairs = [(letter, row[letter]) for letter in LETTER_COLUMNS if is_letter and letter in row]
    texts = {str(label): text_of({"choice": text}, "choice") for label, text in pairs}
    return {label: text for label, text in texts.items() if text}


def listed(choices: dict[str, str]) -> str:
    return "\n".join(f"{label}. {text}" for label, text in choices.items())


def label_meant(typed: Any, choices: dict[str, str], first_number: int | None) -> str:
    """A small number could be a choice's text, or its place counted from 0 or from 1."""
    text, labels = text_of({"answer": typed}, "answer"), list(choices)
    if text.upper() in choices:
        return text.upper()
    if re.fullmatch("[0-9]{1,2}", text) and int(text) <= len(labels):
        if first_number is None:
            raise ValueError(f"its answer {text} may count the choices; set data.first_choice to 0 or 1")
        meant = labels[int(text) - first_number :][:1] if int(text) >= first_number else []
    else:
        meant = [label for label, choice in choices.items() if text == choice]
    if len(meant) != 1:
        raise ValueError(f"its answer {text!r:.60} must be the letter of a choice, or the text of one")
    return meant[0]
