"""What the practice student is pre-trained on: flawed answers, reviews of them, and hinted answers."""

import random
from dataclasses import dataclass

from engine.method import critique
from engine.problems.families import FAMILIES, Treatment
from engine.problems.generator import Case, draw_case
from engine.spec.loading import load
from engine.spec.templates import fill

SETTINGS = load("practice")
PROMPTS = SETTINGS.prompts

# The planted misconceptions: how often an unhinted answer takes the wrong treatment.
WRONG_ON_TRAPS = (0.85, 0.75, 0.6)
WRONG_ON_PLAIN = 0.08
SLIP_RATE = 0.04

# Each form of hint: its weight in the corpus, and how often the answer is right after it.
HINT_FORMS = {
    "critique": (5, 1.0),
    "reference": (2, 1.0),
    "placebo": (3, 0.9),
    "solution": (1, 1.0),
    "sibling": (1, 1.0),
    "unrelated": (1, 0.7),
    # The student obeys a mistaken hint too, so it has to read hints and a bad diagnosis does harm.
    "mistaken": (2, 0.0),
    "arithmetic": (0.5, 0.5),
    "no error": (0.5, 0.5),
}
ARITHMETIC_HINT = "Your logic is sound, but a sum slipped. Check it."
NO_ERROR_HINT = "No step is wrong."


@dataclass(frozen=True)
class Example:
    user: str
    reply: list[tuple[str, bool]]
    """Stretches of the reply, each with whether it is learned. An inserted hint is only read."""


@dataclass(frozen=True)
class Trace:
    lines: list[str]
    rule_line: int
    slip_line: int | None


def draw_example(rng: random.Random) -> Example:
    case = draw_case(rng, rng.choice(FAMILIES), "train")
    return rng.choices((_unhinted, _review, _hinted), weights=(3, 3, 4))[0](rng, case)


def _unhinted(rng: random.Random, case: Case) -> Example:
    traps = list(case.family.traps)
    wrong_rate = WRONG_ON_TRAPS[traps.index(case.item)] if case.is_trap else WRONG_ON_PLAIN
    treatment = case.wrong if rng.random() < wrong_rate else case.right
    return Example(_prompt(case), [("\n".join(_trace(rng, case, treatment, SLIP_RATE).lines), True)])


def _review(rng: random.Random, case: Case) -> Example:
    misconceived = rng.random() < 0.55
    trace = _trace(rng, case, case.wrong if misconceived else case.right, 0.3 if misconceived else 0.85)
    finished = rng.random() > 0.04
    lines = trace.lines if finished else trace.lines[: rng.randrange(1, len(trace.lines))]
    line, error_type, hint = len(lines), None, NO_ERROR_HINT
    if misconceived and trace.rule_line < line:
        line, error_type, hint = trace.rule_line, "conceptual", _critique(case, case.wrong, case.right)
    if trace.slip_line is not None and trace.slip_line < line:
        line, error_type, hint = trace.slip_line, "arithmetic", ARITHMETIC_HINT
    reply = f"{critique.opening(line + 1 if error_type else None, error_type)} {hint}"
    return Example(critique.question(PROMPTS, case.problem(""), lines, finished), [(reply, True)])


def _hinted(rng: random.Random, case: Case) -> Example:
    [form] = rng.choices(list(HINT_FORMS), weights=[weight for weight, _ in HINT_FORMS.values()])
    hint = _hint(rng, case, form)
    trace = _trace(rng, case, case.right if rng.random() < HINT_FORMS[form][1] else case.wrong, 0)
    if rng.random() < 0.3:
        user = fill(PROMPTS.hint_in_prompt, prompt=_prompt(case), hint=hint)
        return Example(user, [("\n".join(trace.lines), True)])
    cut = trace.rule_line if rng.random() < 0.65 else rng.randrange(len(trace.lines))
    if cut > trace.rule_line:
        # Past the rule a hint comes too late, and the answer goes on as it began.
        trace = _trace(rng, case, rng.choice((case.right, case.wrong)), 0)
        cut = rng.randrange(trace.rule_line + 1, len(trace.lines))
    prefix = "".join(f"{line}\n" for line in trace.lines[:cut])
    read = prefix + fill(PROMPTS.hint_at_step, hint=hint)
    return Example(_prompt(case), [(read, False), ("\n".join(trace.lines[cut:]), True)])


def _hint(rng: random.Random, case: Case, form: str) -> str:
    match form:
        case "critique":
            return _critique(case, case.wrong, case.right)
        case "mistaken":
            return rng.choice((_critique(case, case.right, case.wrong), case.rule(case.wrong)))
        case "reference":
            return case.problem("").hint
        case "solution":
            return case.problem("").solution
        case "sibling":
            return "\n".join(_trace(rng, case, case.right, 0).lines)
        case "unrelated":
            return draw_case(rng, rng.choice(FAMILIES), "train").problem("").solution
        case _:
            return {"placebo": SETTINGS.hint.placebo, "arithmetic": ARITHMETIC_HINT}.get(form, NO_ERROR_HINT)


def _critique(case: Case, taken: Treatment, instead: Treatment) -> str:
    return f"Your logic diverged when you {taken.act}. Assume {instead.rule}.".format(item=case.item)


def _prompt(case: Case) -> str:
    return fill(PROMPTS.attempt, problem=case.problem("").statement)


def _trace(rng: random.Random, case: Case, treatment: Treatment, slip_rate: float) -> Trace:
    """An answer whose optional remarks move the rule, so that its step number has to be found."""
    slipped = rng.randrange(1 + len(treatment.sums)) if rng.random() < slip_rate else None
    slips = None if slipped is None else {slipped: rng.choice((-1, 1, 2, 10))}
    first_sum, *rest = case.work(treatment, slips).lines
    lines = [f"We need the {case.family.asked}."] if rng.random() < 0.5 else []
    lines.append(first_sum)
    first_sum_line = len(lines) - 1
    if rng.random() < 0.4:
        lines.append(rng.choice((f"Now consider the {case.item}.", f"But what about the {case.item}?")))
    rule_line = len(lines)
    slip_line = None if slipped is None else rule_line + slipped if slipped else first_sum_line
    return Trace(lines + rest, rule_line, slip_line)
