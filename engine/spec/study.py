"""A study: shared settings, named arms and seeds, in one file."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from engine.errors import UserError
from engine.spec.loading import SettingsError, check, parse_overrides, read_document, spec_values
from engine.spec.settings import Settings

MOST_RUNS = 1000
MOST_PROBLEMS = 10_000_000
_ARM_NAME = re.compile(r"\w[\w.=+-]{0,29}")


@dataclass(frozen=True)
class Planned:
    arm: str
    suffix: str
    """What follows the study's name in the run's."""
    settings: Settings


@dataclass(frozen=True)
class Study:
    runs: list[Planned]
    jobs: int


def load_study(spec: str, overrides: Iterable[str] = ()) -> Study | None:
    """None if the spec has no arms. Later wins: shared preset and settings, the arm's, then `--set`."""
    document, folder = read_document(spec)
    if "arms" not in document and "seeds" not in document:
        return None
    arms, seeds, jobs = (
        document.pop("arms", {"run": {}}),
        document.pop("seeds", None),
        document.pop("jobs", 1),
    )
    _check_shape(arms, seeds, jobs)
    shared, overriding = spec_values(document, folder), parse_overrides(overrides)
    if seeds and ("seed" in overriding or any("seed" in table for table in (document, *arms.values()))):
        raise UserError("seed: the study lists its seeds, so nothing else may set one")
    runs: list[Planned] = []
    faults: dict[str, str] = {}
    for arm, table in arms.items():
        values = shared | spec_values(table, folder) | overriding
        try:
            for seed in seeds or [None]:
                seeded = {} if seed is None else {"seed": seed}
                runs.append(Planned(arm, arm + f"-s{seed}" * bool(seeded), check(values | seeded)))
        except SettingsError as error:
            inherited = {key for key in shared | overriding if values[key] == (shared | overriding)[key]}
            faults |= {
                key if key in inherited else f"arms.{arm}.{key}": why for key, why in error.faults.items()
            }
    if faults:
        raise SettingsError(faults)
    return Study(runs, jobs)


def _check_shape(arms: Any, seeds: Any, jobs: Any) -> None:
    if not isinstance(arms, dict) or not arms or not all(isinstance(table, dict) for table in arms.values()):
        raise UserError("arms: write each arm as a table, such as [arms.placebo]")
    for arm in arms:
        if not _ARM_NAME.fullmatch(arm):
            raise UserError(f"arms: {arm!r} cannot name an arm; use up to 30 letters, digits and _ . = + -")
    whole = isinstance(seeds, list) and all(type(seed) is int for seed in seeds)
    if seeds is not None and not (whole and 0 < len(seeds) == len(set(seeds))):
        raise UserError("seeds: write a list of different whole numbers, such as [7, 42, 72]")
    if type(jobs) is not int or jobs < 1:
        raise UserError("jobs: write a whole number, 1 or more")
    if (count := len(arms) * len(seeds or [None])) > MOST_RUNS:
        raise UserError(f"the study has {count} runs, and the most is {MOST_RUNS}")
