"""What the settings say about reading problems and grading replies."""

from collections.abc import Iterable

from engine.errors import UserError
from engine.problems.grading import Grader, grade
from engine.problems.own_grader import OwnGrader
from engine.problems.problem_files import Reading
from engine.spec.loading import SettingsError, load
from engine.spec.preset_files import PRACTICE_MODEL
from engine.spec.settings import Settings


def load_for_reading(overrides: Iterable[str]) -> Settings:
    """For commands that read a file and run no model."""
    return load(PRACTICE_MODEL, overrides)


def reading_of(settings: Settings, for_training: bool = True) -> Reading:
    """Held-out problems need have no hints or solutions."""
    columns = settings.columns.model_dump(
        exclude_none=True, exclude=set() if for_training else {"hint", "solution"}
    )
    return Reading(
        columns, settings.data.decimal, settings.data.first_choice, settings.data.grader is not None
    )


def grader_of(settings: Settings) -> Grader:
    try:
        return OwnGrader.load(settings.data.grader) if settings.data.grader else grade
    except UserError as error:
        raise SettingsError({"data.grader": str(error)}) from error
