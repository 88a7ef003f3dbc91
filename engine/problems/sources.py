"""Finds the problems that a run's `data` settings name."""

from pathlib import Path

from engine.errors import UserError, nearest
from engine.problems.benchmark_files import PARTS, benchmark_problems
from engine.problems.finance_reasoning import read_problems
from engine.problems.generator import SIZES, generate
from engine.problems.problem import Problem

_NAMED = {"generated": (tuple(SIZES), generate), "finance-reasoning": (PARTS, benchmark_problems)}


def is_named(source: str) -> bool:
    """As opposed to a file."""
    return ":" in source and source.partition(":")[0] in _NAMED


def load_problems(source: str) -> list[Problem]:
    if not is_named(source):
        return read_problems(Path(source))
    name, _, part = source.partition(":")
    parts, load = _NAMED[name]
    if part not in parts:
        raise UserError(f"there is no {source}; the nearest is {name}:{nearest(part, parts)}")
    return load(part)
