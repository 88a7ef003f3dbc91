"""The ablation table: each arm against the first, paired by problem."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import fmean, mean, stdev
from typing import Any

import numpy as np

from engine.analysis.entries import Entry, Tally, find_entries, group_by_arm
from engine.analysis.statistics import difference_interval, paired_p_value, verdict
from engine.analysis.transitions import majority
from engine.errors import UserError
from engine.store.workspace import Workspace

DEFAULT_MARGIN = 0.02

Arm = Sequence[Entry]


@dataclass(frozen=True)
class PairedItem:
    key: str
    theirs: Tally
    ours: Tally

    @property
    def change(self) -> int:
        """1 if it went from mostly wrong to mostly right, -1 for the reverse, otherwise 0."""
        was, now = (majority(side.right, side.answers) for side in (self.theirs, self.ours))
        return now if was * now < 0 else 0


@dataclass(frozen=True)
class Row:
    name: str
    label: str
    """Its name, less what all rows of a study have in common."""
    runs: list[str]
    epoch: int
    accuracy: float
    spread: float | None
    """The standard deviation of accuracy over seeds."""
    completion_rate: float | None
    mean_tokens: float | None
    paired: int
    delta: float = 0
    interval: tuple[float, float] | None = None
    gained: int = 0
    lost: int = 0
    p_value: float | None = None
    test: str | None = None
    verdict: str | None = None
    differs: dict[str, Any] | None = None
    notes: list[str] | None = None


@dataclass(frozen=True)
class Comparison:
    margin: float
    rows: list[Row]
    """One for each run."""
    arms: list[Row]
    """With seeds together. Empty where that would change nothing, or leave nothing to compare."""


def compare_runs(
    workspace: Workspace,
    names: Sequence[str],
    base: bool = False,
    margin: float = DEFAULT_MARGIN,
    split: str = "eval",
) -> Comparison:
    entries = find_entries(workspace, names, base, split)
    arms = group_by_arm(entries)
    grouped = compare(arms, margin) if 1 < len(arms) < len(entries) else []
    return Comparison(margin, compare([[entry] for entry in entries], margin), grouped)


def compare(arms: Sequence[Arm], margin: float = DEFAULT_MARGIN) -> list[Row]:
    reference, *others = arms
    studies = {entry.run.study for arm in arms for entry in arm}
    study = studies.pop() if len(studies) == 1 else None
    return [
        Row(**_summary(reference, study), paired=len(reference[0].tallies)),
        *(_row(arm, reference, margin, study) for arm in others),
    ]


def paired_items(arm: Arm, reference: Arm) -> list[PairedItem]:
    ours, theirs = _pooled(arm), _pooled(reference)
    return [PairedItem(key, theirs[key], tally) for key, tally in ours.items() if key in theirs]


def _row(arm: Arm, reference: Arm, margin: float, study: str | None) -> Row:
    items = paired_items(arm, reference)
    if not items:
        raise UserError(f"{arm[0].name} and {reference[0].name} were evaluated on no problem in common")
    ours_SI, theirs_SI = (
        np.array(
            [[(tally := entry.tallies[item.key]).right / tally.answers for item in items] for entry in side]
        )
        for side in (arm, reference)
    )
    differences = [_share_right(arm, item.key) - _share_right(reference, item.key) for item in items]
    p_value, interval = paired_p_value(differences), difference_interval(ours_SI, theirs_SI)
    changes = [item.change for item in items]
    ours, theirs = arm[0].settings, reference[0].settings
    return Row(
        **_summary(arm, study),
        paired=len(items),
        delta=float(sum(differences) / len(items)),
        interval=interval,
        gained=changes.count(1),
        lost=changes.count(-1),
        p_value=p_value,
        test="McNemar" if all(i.ours.answers == i.theirs.answers == 1 for i in items) else "permutation",
        verdict=verdict(interval, p_value, margin),
        differs={
            key: value
            for key, value in ours.items()
            if "seed" in ours
            and "seed" in theirs
            and value != theirs.get(key, value)
            and not (key == "seed" and len(arm) > 1)
        },
        notes=list(_notes(arm, reference, len(items))),
    )


def _share_right(arm: Arm, key: str) -> Fraction:
    """Seeds count alike, whatever their replicates."""
    return sum((Fraction(e.tallies[key].right, e.tallies[key].answers) for e in arm), Fraction()) / len(arm)


def _summary(arm: Arm, study: str | None) -> dict[str, Any]:
    tallies = _pooled(arm).values()
    by_seed = [fmean(tally.right / tally.answers for tally in entry.tallies.values()) for entry in arm]
    tokens = [tally.mean_tokens for tally in tallies if tally.mean_tokens is not None]
    names = [entry.name for entry in arm]
    name = names[0] if len(arm) == 1 else arm[0].run.arm or names[0]
    label = name if study is None else "base" if name.endswith("@base") else name.removeprefix(f"{study}-")
    completion = fmean(tally.finished / tally.answers for entry in arm for tally in entry.tallies.values())
    return {
        "name": name,
        "label": label,
        "runs": names,
        "epoch": arm[0].epoch,
        "accuracy": mean(by_seed),
        "spread": stdev(by_seed) if len(arm) > 1 else None,
        "completion_rate": completion if arm[0].settings.get("completion_known", True) else None,
        "mean_tokens": fmean(tokens) if tokens else None,
    }


def _pooled(arm: Arm) -> dict[str, Tally]:
    if len(arm) == 1:
        return arm[0].tallies
    pooled = {}
    for key in arm[0].tallies:
        names, answers, right, finished, tokens = zip(*(entry.tallies[key] for entry in arm), strict=True)
        pooled[key] = Tally(names[0], sum(answers), sum(right), sum(finished), fmean(tokens))
    return pooled


def _notes(arm: Arm, reference: Arm, paired: int) -> Iterator[str]:
    ours, theirs = arm[0], reference[0]
    if not paired == len(ours.tallies) == len(theirs.tallies):
        sizes = f"{len(ours.tallies)} and {len(theirs.tallies)}"
        yield f"different problems: compared on the {paired} shared, of {sizes}"
    budgets = [entry.settings.get("eval.max_tokens") for entry in (ours, theirs)]
    if budgets[0] != budgets[1]:
        yield "different token budgets: {} and {}".format(*(budget or "unknown" for budget in budgets))
    everyone = [*arm, *reference]
    if len(counts := sorted({max(tally.answers for tally in e.tallies.values()) for e in everyone})) > 1:
        yield f"different numbers of replicates ({' and '.join(map(str, counts))}), which adds noise"
    for what in ours.made_with:
        # A run that was resumed under other code lists each.
        used = sorted(
            {each for entry in everyone for each in entry.made_with.get(what, "").split(" then ") if each}
        )
        if len(used) > 1:
            yield f"different {what}: {' and '.join(used)}"
    for entry in everyone:
        if entry.run.state != "done" and entry.name == entry.run.name:
            yield f"{entry.name} is {entry.run.state}: this is epoch {entry.epoch} of {entry.run.epochs}"
