"""A run that is being written: a preset, and the settings typed over it."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from engine.spec.dotted import flatten
from engine.spec.fields import FIELDS
from engine.spec.loading import SettingsError, load, read_spec, with_model_defaults
from engine.spec.preset_files import PRACTICE_MODEL, preset_paths
from engine.spec.settings import Settings

PLAIN_METHOD = "fin-sd"


@dataclass
class Draft:
    preset: str
    method: str = PLAIN_METHOD
    typed: dict[str, str] = field(default_factory=dict)
    """By key, as it would follow `--set`."""

    @classmethod
    def like(cls, spec: str, settings: Mapping[str, Any]) -> Self:
        """A file may have changed since, so a run that came from one is spelled out over the defaults."""
        preset, _, method = spec.partition("+")
        if preset not in preset_paths("models"):
            preset = PRACTICE_MODEL if settings["model"]["name"] == PRACTICE_MODEL else "custom"
        draft = cls(preset, method if method in preset_paths("methods") else PLAIN_METHOD)
        spelled = {key: FIELDS[key].spell(value) for key, value in flatten(settings).items()}
        draft.typed = {"model.name": spelled["model.name"]}
        inherited = draft.inherited()
        draft.typed = {key: text for key, text in spelled.items() if text != inherited[key]}
        return draft

    @property
    def spec(self) -> str:
        return self.preset if self.method == PLAIN_METHOD else f"{self.preset}+{self.method}"

    def inherited(self) -> dict[str, str]:
        given = {"model.name": ""} | read_spec(self.spec)
        of_model = with_model_defaults({"model.name": self.typed.get("model.name", given["model.name"])})
        values = {key: each.default for key, each in FIELDS.items()} | of_model | given
        return {key: FIELDS[key].spell(value) for key, value in values.items()}

    def type(self, key: str, text: str) -> None:
        self.typed[key] = text
        if text == self.inherited()[key]:
            del self.typed[key]

    def settings(self) -> Settings:
        return load(self.spec, self._overrides())

    def faults(self) -> dict[str, str]:
        try:
            self.settings()
        except SettingsError as error:
            return error.faults
        return {}

    def command(self, name: str) -> str:
        sets = [word for override in self._overrides() for word in ("--set", override)]
        return shlex.join(["finsd", "run", self.spec, "--name", name, *sets])

    def _overrides(self) -> list[str]:
        return [f"{key}={text}" for key, text in self.typed.items()]
