"""What the runs of one job need loaded."""

from collections.abc import Sequence

from engine.spec.settings import Settings


def other_models(runs: Sequence[Settings]) -> dict[str, int]:
    """Each local teacher and writer, with the number of cards that it is to have to itself."""
    cards: dict[str, int] = {}
    for run in runs:
        for name, count in ((run.teacher_model, run.teacher.gpus), (run.local_writer, run.writer.gpus)):
            if name:
                cards[name] = max(count, cards.get(name, 0))
    return cards


def gpus_needed(runs: Sequence[Settings]) -> int:
    return runs[0].model.gpus + sum(other_models(runs).values())
