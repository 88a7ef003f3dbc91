"""Whose weights the teacher has."""

from pathlib import Path

import torch

from engine.models.adapter import Adapter
from engine.models.speaker import Speaker
from engine.models.student import Student
from engine.spec.settings import Settings
from engine.store.generations import BASE

_AVERAGE = "teacher.safetensors"


class Teacher:
    def __init__(self, student: Student, settings: Settings, other_model: Speaker | None) -> None:
        self._student, self._rate = student, settings.teacher.ema_rate
        self.frozen = other_model or Speaker(student.base, BASE)
        """The teacher as it is before any training."""
        is_average = settings.teacher.weights == "ema"
        # Made from the same seed, the average starts as the student does.
        self._average = Adapter(student.base, f"{student.adapter.name}ema", settings) if is_average else None
        self._adapter = student.adapter if settings.teacher.weights == "current" else self._average

    @property
    def speaker(self) -> Speaker:
        return Speaker(self._student.base, self._adapter.policy) if self._adapter else self.frozen

    @torch.no_grad()
    def follow(self) -> None:
        """Moves the average towards the student, after an update."""
        if self._average:
            for ours, theirs in zip(self._average.parameters, self._student.adapter.parameters, strict=True):
                ours.lerp_(theirs, self._rate)
            self._average.take_snapshot()

    def save(self, folder: Path) -> None:
        if self._average:
            self._student.base.save_adapter(self._average.name, folder, _AVERAGE)

    def load(self, folder: Path) -> None:
        if self._average and self._student.updates:
            self._average.load(folder / _AVERAGE)
