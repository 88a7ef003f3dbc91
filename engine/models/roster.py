"""A job's models: the students' base, and any other that a run has as its teacher or writer."""

from collections.abc import Sequence

from engine.errors import UserError
from engine.models.base import BaseModel
from engine.models.speaker import Speaker
from engine.spec.needs import other_models
from engine.spec.settings import ModelSettings, Settings
from engine.store.generations import Policy


class Roster:
    def __init__(self, student: ModelSettings, runs: Sequence[Settings]) -> None:
        self.base, self._settings = BaseModel(student), student
        self._others: dict[str, BaseModel] = {}
        # Cards are dealt out in this order. A model with none of its own shares the student's.
        self._cards: dict[str, range] = {}
        first = student.gpus
        for name, count in other_models(runs).items():
            self._cards[name] = range(first, first + count) if count else range(student.gpus)
            first += count

    def speaker(self, name: str) -> Speaker:
        if name not in self._others:
            settings = ModelSettings(
                name=name, **self._settings.model_dump(include={"device", "dtype", "trust_remote_code"})
            )
            self._others[name] = BaseModel(settings, self._cards[name])
        return Speaker(self._others[name], Policy(None, "base", name))

    def teacher(self, name: str) -> Speaker:
        """Distributions are compared entry by entry, so the entries must mean the same."""
        teacher = self.speaker(name)
        if teacher.base.chat.vocabulary != self.base.chat.vocabulary:
            raise UserError(
                f"the teacher {name} has another tokenizer than {self._settings.name}; "
                "set teacher.weights to a model of the student's family, or use it as writer.model"
            )
        return teacher

    def model_of(self, policy: Policy) -> BaseModel:
        return self._others[policy.model] if policy.model else self.base
