"""Finds the problems that a run's `data` settings name."""

from engine.errors import UserError, nearest
from engine.problems.benchmark_files import PARTS, benchmark_problems
from engine.problems.generator import SIZES, generate
from engine.problems.problem import Problem
from engine.problems.problem_files import Reading, read_problems
from engine.problems.tables import HUB_PREFIX

_BUILT_IN = {"generated": tuple(SIZES), "finance-reasoning": PARTS}


def is_built_in(source: str) -> bool:
    return ":" in source and source.partition(":")[0] in _BUILT_IN


def is_file(source: str) -> bool:
    return not is_built_in(source) and not source.startswith(HUB_PREFIX)


def load_problems(source: str, reading: Reading) -> list[Problem]:
    if not is_built_in(source):
        return read_problems(source, reading)
    name, _, part = source.partition(":")
    if part not in _BUILT_IN[name]:
        raise UserError(f"there is no {source}; the nearest is {name}:{nearest(part, _BUILT_IN[name])}")
    if name == "finance-reasoning":
        return benchmark_problems(part)
    if (hint := reading.columns.get("hint", "hint")) not in ("hint", "outline"):
        raise UserError(f"{source} has no column {hint}; columns.hint may be hint or outline")
    return generate(part, with_outlines=hint == "outline")
