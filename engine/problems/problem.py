"""A problem: what the student is asked, and what is known about its answer."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

Answer = bool | int | float | str


@dataclass(frozen=True)
class Problem:
    id: str
    question: str
    answer: Answer
    context: str = ""
    solution: str = ""
    hint: str = ""
    family: str = ""

    @cached_property
    def key(self) -> str:
        """Names the problem by its content, so that runs on different files can be paired."""
        return _digest([self.question, self.context, self.answer])

    @property
    def wording(self) -> str:
        """Two problems are one to a student if this is the same, whatever answers their files give."""
        return " ".join(self.statement.casefold().split())

    @property
    def statement(self) -> str:
        return f"{self.context}\n\n{self.question}" if self.context else self.question


def fingerprint(problems: Iterable[Problem]) -> str:
    return _digest([[p.id, p.key, p.solution, p.hint, p.family] for p in problems])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
