"""Finds the problems that a run's `data` settings name."""

from pathlib import Path

from engine.errors import UserError, nearest
from engine.problems.finance_reasoning import read_problems
from engine.problems.generator import SIZES, generate
from engine.problems.problem import Problem

_GENERATED = "generated:"


def is_generated(source: str) -> bool:
    return source.startswith(_GENERATED)


def load_problems(source: str) -> list[Problem]:
    if not is_generated(source):
        return read_problems(Path(source))
    split = source.removeprefix(_GENERATED)
    if split not in SIZES:
        raise UserError(f"there is no {source}; the nearest is {_GENERATED}{nearest(split, SIZES)}")
    return generate(split)
