"""A run's problems, read and checked before anything starts."""

from dataclasses import dataclass

from engine.errors import UserError, nearest
from engine.problems.problem import Problem
from engine.problems.sources import load_problems
from engine.spec.loading import SettingsError
from engine.spec.reading import grader_of, reading_of
from engine.spec.settings import Settings

_NEEDED_BY_SOURCE = {"reference": "hint", "solution": "solution", "unrelated": "solution"}


@dataclass(frozen=True)
class RunData:
    splits: dict[str, list[Problem]]
    kept_out: int
    """Training problems that were left out because they are also held out."""

    @property
    def overlap(self) -> str | None:
        if self.kept_out == 1:
            return "1 training problem is also held out, and is left out of training"
        many = f"{self.kept_out} training problems are also held out, and are left out of training"
        return many if self.kept_out else None


def load_data(settings: Settings) -> RunData:
    data, offered = settings.data, _read(settings, "train")
    held_out = {
        split: _read(settings, split)[: data.eval_limit] for split in ("eval", "dev") if getattr(data, split)
    }
    held_out_wordings = {problem.wording for problems in held_out.values() for problem in problems}
    if untrained := _untrained_families(settings, held_out["eval"]):
        held_out["untrained"] = [problem for problem in held_out["eval"] if problem.family in untrained]
        offered = [problem for problem in offered if problem.family not in untrained]
        for split in held_out.keys() - {"untrained"}:
            held_out[split] = [problem for problem in held_out[split] if problem.family not in untrained]
    train = [problem for problem in offered if problem.wording not in held_out_wordings]
    kept_out, train = len(offered) - len(train), train[: data.train_limit]
    if not train and settings.epochs:
        raise SettingsError({"data.train": "every one of its problems is also held out"})
    _require_hints(settings, train)
    # A grader that cannot even be called is better refused now than after the first evaluation.
    if data.grader:
        grader = grader_of(settings)
        for truth in {type(p.answer): p.answer for p in (*train, *held_out["eval"])}.values():
            grader(f"Therefore, the answer is {truth}.", truth)
    return RunData(held_out | {"train": train}, kept_out)


def _require_hints(settings: Settings, train: list[Problem]) -> None:
    source = settings.hint.source
    guided = settings.hint.form == "guidance" and "{solution}" in settings.prompts.guidance
    needed = "solution" if guided else _NEEDED_BY_SOURCE.get(source)
    if needed and not any(getattr(problem, needed) for problem in train):
        fault = f"is {source}, but no problem in {settings.data.train} has a {needed}"
        raise SettingsError({"hint.source": fault})


def _untrained_families(settings: Settings, held_out: list[Problem]) -> set[str]:
    named = {name.strip() for name in settings.data.untrained_families.split(",")} - {""}
    present, key = {problem.family for problem in held_out}, "data.untrained_families"
    for name in sorted(named - present):
        advice = f"the nearest is {near}" if (near := nearest(name, present - {""})) else "see columns.family"
        raise SettingsError({key: f"no held-out problem is of the family {name!r}; {advice}"})
    if named == present:
        raise SettingsError({key: "names the family of every held-out problem"})
    return named


def _read(settings: Settings, split: str) -> list[Problem]:
    try:
        return load_problems(getattr(settings.data, split), reading_of(settings, split == "train"))
    except UserError as error:
        raise SettingsError({f"data.{split}": str(error)}) from error
