"""What the teacher is told. A new source is one entry here, and its name in the settings."""

from collections.abc import Callable

from engine.method.context import RunContext
from engine.method.locate import Diagnosis

# An empty hint means that the source has none for this item. None means that none is wanted.
HINT_SOURCES: dict[str, Callable[[RunContext, Diagnosis], str | None]] = {
    "self": lambda run, diagnosis: diagnosis.critique.hint if diagnosis.critique else "",
    "placebo": lambda run, diagnosis: run.settings.hint.placebo,
    "reference": lambda run, diagnosis: diagnosis.attempt.item.problem.hint,
    "none": lambda run, diagnosis: None,
}
