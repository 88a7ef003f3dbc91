"""Seeded finance problems, each with a worked solution and a reference hint."""

import random
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from engine.problems.families import FAMILIES, Family, Treatment
from engine.problems.problem import Problem

SIZES = {"train": 1000, "dev": 200, "eval": 200}

OPERATORS: dict[str, Callable[[int, int], Fraction]] = {
    "+": lambda left, right: Fraction(left + right),
    "-": lambda left, right: Fraction(left - right),
    "×": lambda left, right: Fraction(left * right),
    "/": Fraction,
    "% of": lambda left, right: Fraction(left * right, 100),
    "as a percentage of": lambda left, right: Fraction(100 * left, right),
}
_SUM = re.compile(r"\{(\w)\} ?(.+) \{(\w)\} = \{(\w)\}")
_SUBJECT = re.compile(r" (?:is|are|earns) ")
_NAMES = ("Abbot", "Brandt", "Chen", "Diaz", "Evans", "Farah", "Gupta", "Holm", "Ito", "Jones", "Kim", "Lund")
_TRAP_SHARE = 0.75


@dataclass(frozen=True)
class Working:
    """A solution line by line: the opening sum, the rule, the remaining sums, the answer."""

    lines: list[str]
    answer: int
    exact: bool


@dataclass(frozen=True)
class Case:
    family: Family
    item: str
    who: str
    numbers: dict[str, int]

    @property
    def is_trap(self) -> bool:
        return self.item in self.family.traps

    @property
    def right(self) -> Treatment:
        return self.family.convention if self.is_trap else self.family.intuition

    @property
    def wrong(self) -> Treatment:
        return self.family.intuition if self.is_trap else self.family.convention

    @property
    def split(self) -> str:
        """Decided by the numbers, so that a held-out problem is never a training one renamed."""
        bucket = zlib.crc32(f"{self.family.name}{self.numbers}".encode()) % 8
        return {0: "eval", 1: "dev"}.get(bucket, "train")

    def rule(self, treatment: Treatment) -> str:
        words = treatment.rule.format(item=self.item)
        return f"{words[0].upper()}{words[1:]}."

    def work(self, treatment: Treatment, slips: dict[int, int] | None = None) -> Working:
        """Solves the case. `slips` maps a sum's position to an error that is carried onwards."""
        values, lines, exact, result = dict(self.numbers), [], True, 0
        for position, template in enumerate((self.family.opening, *treatment.sums)):
            [(left, operator, right, name)] = _SUM.findall(template)
            value = OPERATORS[operator](values[left], values[right])
            exact &= value.denominator == 1 and value > 0
            result = values[name] = round(value) + (slips or {}).get(position, 0)
            lines.append(template.format(**values))
        lines.insert(1, self.rule(treatment))
        return Working([*lines, f"The answer is {result}."], result, exact)

    def problem(self, id: str, with_outline: bool = False) -> Problem:
        cue = (self.family.traps | self.family.plain)[self.item]
        working = self.work(self.right)
        return Problem(
            id=id,
            question=self.family.question.format(who=self.who, cue=cue, **self.numbers),
            answer=working.answer,
            solution="\n".join(working.lines),
            hint=_outline(working) if with_outline else self.rule(self.right),
            family=self.family.name,
        )


def _outline(working: Working) -> str:
    """A fuller hint: the worked solution with its numbers blanked, in the steps that chat models write."""
    opening, rule, *sums, answer = (re.sub(r"\d+", "_", line) for line in working.lines)
    steps = [f"Calculate {_SUBJECT.split(line)[0].lower()}.\n{line}" for line in (opening, *sums)]
    steps.insert(1, rule)
    numbered = "\n\n".join(f"Step {number}: {step}" for number, step in enumerate(steps, 1))
    return f"Outline:\n\n{numbered}\n\n{answer}\n\nThe same, with the numbers filled in:"


def draw_case(rng: random.Random, family: Family, split: str) -> Case:
    item = rng.choice(list(family.traps if rng.random() < _TRAP_SHARE else family.plain))
    while True:
        numbers = {name: rng.choice(values) for name, values in family.numbers.items()}
        case = Case(family, item, rng.choice(_NAMES), numbers)
        if case.split != split:
            continue
        right, wrong = case.work(case.right), case.work(case.wrong)
        if right.exact and wrong.exact and right.answer != wrong.answer:
            return case


def generate_cases(split: str) -> dict[str, Case]:
    """The split's distinct cases by id. Families take turns, so that any prefix is balanced."""
    rng = random.Random(split)
    cases: list[Case] = []
    while len(cases) < SIZES[split]:
        case = draw_case(rng, FAMILIES[len(cases) % len(FAMILIES)], split)
        if case not in cases[len(cases) % len(FAMILIES) :: len(FAMILIES)]:
            cases.append(case)
    return {f"{split}-{number}": case for number, case in enumerate(cases, 1)}


def generate(split: str, with_outlines: bool = False) -> list[Problem]:
    return [case.problem(id, with_outlines) for id, case in generate_cases(split).items()]
