"""A run's problems, read and checked before anything starts."""

from dataclasses import dataclass

from engine.errors import UserError
from engine.problems.problem import Problem
from engine.problems.sources import load_problems
from engine.spec.loading import SettingsError
from engine.spec.settings import Settings


@dataclass(frozen=True)
class RunData:
    splits: dict[str, list[Problem]]
    kept_out: int
    """Training problems that were left out because they are also held out."""


def load_data(settings: Settings) -> RunData:
    data = settings.data
    held_out = {
        split: _read(split, source) for split, source in (("eval", data.eval), ("dev", data.dev)) if source
    }
    held_out = {split: problems[: data.eval_limit] for split, problems in held_out.items()}
    held_out_keys = {problem.key for problems in held_out.values() for problem in problems}
    offered = _read("train", data.train)
    train = [problem for problem in offered if problem.key not in held_out_keys]
    kept_out, train = len(offered) - len(train), train[: data.train_limit]
    if not train and settings.epochs:
        raise SettingsError({"data.train": "every one of its problems is also held out"})
    source = settings.hint.source
    guided = settings.hint.form == "guidance" and "{solution}" in settings.prompts.guidance
    needed = (
        "hint"
        if source == "reference"
        else "solution"
        if source in ("solution", "unrelated") or guided
        else None
    )
    if needed and not any(getattr(problem, needed) for problem in train):
        raise SettingsError({"hint.source": f"is {source}, but no problem in {data.train} has a {needed}"})
    return RunData(held_out | {"train": train}, kept_out)


def _read(split: str, source: str) -> list[Problem]:
    try:
        return load_problems(source)
    except UserError as error:
        raise SettingsError({f"data.{split}": str(error)}) from error
