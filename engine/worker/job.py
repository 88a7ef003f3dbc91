"""Loads a job's base model and sets its runs going."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import torch
import transformers

from engine.method.context import RunContext, Stage
from engine.method.errands import evaluate_more, probe
from engine.method.loop import fin_sd
from engine.models.roster import Roster
from engine.models.speaker import Speaker
from engine.models.student import Student
from engine.models.teacher import Teacher
from engine.spec.needs import other_models
from engine.spec.reading import grader_of
from engine.spec.settings import Settings
from engine.store.generations import BASE
from engine.store.items import read_items
from engine.store.progress import Progress
from engine.store.recorder import Recorder
from engine.store.runs import list_runs, stored_settings
from engine.store.workspace import Workspace
from engine.worker.hosting import Guest, Host
from engine.worker.provenance import as_it_began, hold_to_revisions, record_provenance
from engine.worker.samplers import start_samplers

_WORK: dict[str, Callable[..., Stage[None]]] = {"train": fin_sd, "eval": evaluate_more, "probe": probe}


class _ToRunLogs(logging.Handler):
    def __init__(self, guests: list[Guest]) -> None:
        super().__init__(logging.WARNING)
        self._guests = guests

    def emit(self, record: logging.LogRecord) -> None:
        for guest in self._guests:
            if not guest.ended:
                guest.recorder.log(record.getMessage())


def run_job(root: Path, job_id: int) -> None:
    with Workspace(root) as workspace:
        runs = [
            run
            for run in sorted(list_runs(workspace, "job_id = ?", job_id), key=lambda run: run.id)
            if run.active
        ]
        recorders = [Recorder(workspace, run) for run in runs]
        guests = [Guest(recorder, Progress(recorder)) for recorder in recorders]
        if not guests:
            return
        transformers.logging.disable_progress_bar()
        transformers.logging.enable_propagation()
        logging.captureWarnings(True)
        logging.getLogger().addHandler(_ToRunLogs(guests))
        try:
            settings = [Settings.model_validate(stored_settings(workspace, run.id)) for run in runs]
            roster = Roster(as_it_began(workspace, runs[0], settings[0].model), settings)
            samplers = start_samplers(workspace, roster, runs, settings)
        except Exception as error:
            for guest in guests:
                guest.fail(error)
            return
        if roster.base.shape.is_tiny and not other_models(settings):
            # A second thread would gain little, and lose much whenever its core is busy.
            torch.set_num_threads(1)
        for guest, its_settings in zip(guests, settings, strict=True):
            guest.stage = _work(roster, guest, its_settings, samplers[0].name)
        Host(workspace, roster, guests, samplers).serve_all()
        samplers[0].close()


def _work(roster: Roster, guest: Guest, settings: Settings, sampler: str) -> Stage[None]:
    recorder, base = guest.recorder, roster.base
    workspace, run = recorder.workspace, recorder.run
    record_provenance(recorder, base, settings.model.name, sampler)
    items = defaultdict(list)
    for item in read_items(workspace, "run_id = ?", run.subject_id):
        items[item.split].append(item)
    student = Student(base, f"run{run.id}", settings)
    other_teacher, writer = _teacher_and_writer(roster, settings) if run.kind == "train" else (None, None)
    grader = grader_of(settings)
    hold_to_revisions(recorder, other_teacher, writer if settings.local_writer else None, grader)
    teacher = Teacher(student, settings, other_teacher)
    context = RunContext(settings, base, student, teacher, writer, grader, items, recorder, guest.progress)
    errand = json.loads(workspace.value("SELECT errand FROM runs WHERE id = ?", run.id) or "{}")
    yield from _WORK[run.kind](context, **errand)


def _teacher_and_writer(roster: Roster, settings: Settings) -> tuple[Speaker | None, Speaker | None]:
    """None for a teacher with the student's weights, and for a writer behind an endpoint."""
    teacher = roster.teacher(settings.teacher_model) if settings.teacher_model else None
    writer = roster.speaker(settings.local_writer) if settings.local_writer else None
    return teacher, writer if settings.hint.source == "writer" else Speaker(roster.base, BASE)
