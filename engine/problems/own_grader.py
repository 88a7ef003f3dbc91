"""A user's grading function, named as `FILE.py:NAME`."""

import hashlib
import runpy
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from engine.errors import UserError
from engine.problems.grading import Grade, grade
from engine.problems.problem import Answer


@dataclass(frozen=True)
class OwnGrader:
    name: str
    function: Callable[[str, Answer], object]
    digest: str

    @classmethod
    def load(cls, name: str) -> Self:
        file, _, function = name.rpartition(":")
        if not file.endswith(".py"):
            raise UserError(f"write FILE.py:NAME, not {name}")
        # Last, so that a file beside it cannot stand in for a library, or for finsd's own `engine`.
        sys.path.append(str(Path(file).parent))
        try:
            found, source = runpy.run_path(file).get(function), Path(file).read_bytes()
        except (Exception, SystemExit) as error:
            raise UserError(f"{file} cannot be loaded: {type(error).__name__}: {error}") from error
        if not callable(found):
            raise UserError(f"{file} has no function {function}")
        return cls(name, found, hashlib.sha256(source).hexdigest()[:32])

    def __call__(self, reply: str, truth: Answer) -> Grade:
        try:
            verdict = self.function(reply, truth)
        except (Exception, SystemExit) as error:
            raise UserError(
                f"the grader {self.name} raised {type(error).__name__}: {error} for the truth {truth!r:.60}"
            ) from error
        if verdict not in (True, False):
            raise UserError(f"the grader {self.name} returned {verdict!r:.60}, and not True or False")
        return Grade(bool(verdict), grade(reply, truth).extracted)
