"""What every stage of the loop works with."""

import hashlib
import json
from collections.abc import Generator
from dataclasses import dataclass
from typing import TypeVar

from engine.models.base import BaseModel
from engine.models.speaker import Speaker
from engine.models.student import Student
from engine.models.teacher import Teacher
from engine.problems.grading import Grader
from engine.spec.settings import Settings
from engine.store.generations import Generation, Request
from engine.store.items import HELD_OUT, Item
from engine.store.progress import Progress
from engine.store.recorder import Recorder

T = TypeVar("T")

# A stage yields a batch of requests and is sent their generations, so one job can serve many runs.
Stage = Generator[list[Request], list[Generation], T]


@dataclass
class RunContext:
    settings: Settings
    base: BaseModel
    student: Student
    teacher: Teacher
    writer: Speaker | None
    """None for an endpoint."""
    grader: Grader
    items: dict[str, list[Item]]
    recorder: Recorder
    progress: Progress
    epoch: int = 0
    step: int = 0

    @property
    def held_out(self) -> list[Item]:
        """What each checkpoint is evaluated on."""
        return [item for split in HELD_OUT for item in self.items[split]]

    def seed(self, purpose: str, item: Item | None = None) -> int:
        return seed_from(self.settings.seed, self.epoch, purpose, item and item.problem.key)


def seed_from(*parts: object) -> int:
    """Hashed, so that neighbouring seeds share no draws; 63 bits, so that SQLite holds it."""
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest()[:8]) >> 1
