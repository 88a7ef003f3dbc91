"""One attempt at one item, with its diagnosis and its window."""

import json
from collections.abc import Sequence
from itertools import groupby

from rich.text import Text

from engine.analysis.item import Attempt, Diagnosis, Origin, Outcome, Probe, Window
from engine.problems.problem import Problem
from engine.store.marks import Mark
from finsd_tui.views.blocks import Block, Heading, Paragraph, labelled, table
from finsd_tui.views.lens import shaded_window
from finsd_tui.views.matrix import outcome_mark
from finsd_tui.views.numbers import checkpoint_name, counted, short
from finsd_tui.views.text import literal

_UNFINISHED = {
    "length": "unfinished: the token budget ran out",
    "context": "unfinished: it did not fit the context",
}
_DROPPED = {
    "arithmetic": "an arithmetic slip gets no gradient",
    "unlocated": "no wrong step was found",
    "no hint": "there was no hint to give",
    "context": "the critique or the teacher's prompt did not fit the context",
}


def attempt_strip(outcomes: Sequence[Outcome], chosen: int | None) -> Text:
    """Every attempt's mark under its checkpoint, with the chosen one in brackets."""
    strip = Text()
    for checkpoint, group in groupby(outcomes, lambda outcome: outcome.checkpoint):
        strip.append(f"{checkpoint_name(checkpoint)} ", "dim")
        for outcome in group:
            mark, colour = outcome_mark(outcome.correct, outcome.finish == "stop")
            strip.append(*((f"[{mark}]", f"bold {colour}") if outcome.id == chosen else (mark, colour)))
        strip.append("  ")
    return strip


def verdict(attempt: Attempt) -> Text:
    mark, colour = outcome_mark(attempt.correct, attempt.finish == "stop")
    return literal(
        f"{mark} {_UNFINISHED.get(attempt.finish) or attempt.extracted or 'no answer found'}", colour
    )


def attempt_name(attempt: Attempt) -> str:
    return f"{checkpoint_name(attempt.checkpoint)} #{attempt.replicate}"


def item_blocks(problem: Problem, mark: Mark, probes: Sequence[Probe], attempt: Attempt) -> list[Block]:
    blocks: list[Block] = [labelled("Question", problem.question)]
    blocks += [labelled("Context", problem.context)] * bool(problem.context)
    blocks += [labelled("Truth", json.dumps(problem.answer)), labelled("Answer", verdict(attempt))]
    blocks += [labelled("Note", literal(mark.note, "yellow"))] * bool(mark.note)
    if attempt.diagnosis:
        blocks += _diagnosis_blocks(attempt.diagnosis, attempt.window)
    for probe in probes:
        blocks += probe_blocks(probe)
    return blocks + _attempt_blocks(attempt)


def probe_blocks(probe: Probe) -> list[Block]:
    rows = [(checkpoint_name(int(epoch)), *map(short, each)) for epoch, each in probe.probabilities.items()]
    lead_in = probe.lead_in.rstrip().rpartition("\n")[2][-50:]
    return [Heading(f"Probability after {lead_in!r}"), *table(("", *map(repr, probe.continuations)), rows)]


def _attempt_blocks(attempt: Attempt) -> list[Block]:
    length = f": {counted(attempt.tokens, 'token')}" if attempt.tokens is not None else ""
    blocks: list[Block] = [Heading(f"Trace of {attempt_name(attempt)}{length}")]
    wrong = attempt.diagnosis and attempt.diagnosis.step
    for number, step in enumerate(attempt.step_texts, 1):
        label = Text(f"✗ {number:>3}  ", "bold red") if number == wrong else Text(f"{number:>5}  ", "dim")
        blocks.append(Paragraph(literal(step, "red" if number == wrong else ""), label))
    if attempt.final_answer:
        blocks += [Heading("After the reasoning"), Paragraph(literal(attempt.final_answer))]
    if window := attempt.window:
        peak = f"highest {short(window.kl[window.peak])}, at {window.pieces[window.peak]!r}"
        blocks += [Heading(f"Window, shaded by KL: {peak}"), Paragraph(shaded_window(window))]
        blocks += [Heading("What the teacher saw before the window"), Paragraph(literal(window.teacher_text))]
    if attempt.diagnosis and attempt.diagnosis.origin:
        blocks += [Heading("The writer's reply"), Paragraph(literal(attempt.diagnosis.reply))]
    return [*blocks, Heading("Who sampled what"), *_provenance(attempt)]


def _diagnosis_blocks(diagnosis: Diagnosis, window: Window | None) -> list[Block]:
    found = f"step {diagnosis.step}, {diagnosis.error_type}" if diagnosis.step else "none located"
    found += {None: "", True: "  (you marked this right)", False: "  (you marked this wrong)"}[
        diagnosis.step_is_right
    ]
    hints = {"Hint": diagnosis.hint} if diagnosis.origin else {}
    if window and window.hint != hints.get("Hint"):
        hints["Teacher"] = window.hint
    blocks: list[Block] = [labelled("Error", found)] if diagnosis.origin else []
    blocks += (
        labelled(label, literal(hint, "cyan") if hint else "(no hint)") for label, hint in hints.items()
    )
    if diagnosis.gives_answer:
        blocks.append(labelled("", Text("! this gives the answer away", "yellow")))
    if diagnosis.dropped:
        blocks.append(labelled("Dropped", _DROPPED[diagnosis.dropped]))
    if window:
        depth = f"cut after {counted(window.cut_tokens, 'token')}, {window.depth:.0%} of the trace"
        blocks.append(labelled("Trained", f"in optimiser step {window.step}; {depth}"))
    return blocks


def _provenance(attempt: Attempt) -> list[Block]:
    window = attempt.window
    age = f"; {counted(window.prefix_age, 'update')} old when trained on" if window else ""
    blocks: list[Block] = [labelled("Trace", _origin(attempt.origin, attempt.origin) + age)]
    if attempt.diagnosis and attempt.diagnosis.origin:
        blocks.append(labelled("Critique", _origin(attempt.diagnosis.origin, attempt.origin)))
    if window:
        policy = "on-policy" if window.on_policy else "off-policy"
        blocks.append(labelled("Window", f"{_origin(window.origin, attempt.origin)}; {policy}"))
    return blocks


def _origin(origin: Origin, student: Origin) -> str:
    if origin.sampler == "imported":
        return "made elsewhere, and imported"
    weights = "the base model" if origin.adapter == "base" else f"adapter {origin.adapter[:8]}"
    if origin.model_revision != student.model_revision:
        weights = f"another model ({origin.model_revision})"
    return f"{weights}, temperature {origin.sampling['temperature']}, seed {origin.seed}"
