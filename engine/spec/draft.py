"""A run that is being written: a preset, and the settings typed over it."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from engine.spec.fields import FIELDS, flatten
from engine.spec.loading import SettingsError, load, read_spec
from engine.spec.preset_files import preset_paths
from engine.spec.settings import Settings


@dataclass
class Draft:
    preset: str
    typed: dict[str, str] = field(default_factory=dict)
    """By key, as it would follow `--set`."""

    @classmethod
    def like(cls, spec: str, settings: Mapping[str, Any]) -> Self:
        """A file may have changed since, so a run that came from one is spelled out over the defaults."""
        draft = cls(spec if spec in preset_paths() else "custom")
        for key, value in flatten(settings).items():
            draft.type(key, FIELDS[key].spell(value))
        return draft

    def inherited(self) -> dict[str, str]:
        values = (
            {key: each.default for key, each in FIELDS.items()} | {"model.name": ""} | read_spec(self.preset)
        )
        return {key: FIELDS[key].spell(value) for key, value in values.items()}

    def type(self, key: str, text: str) -> None:
        self.typed[key] = text
        if text == self.inherited()[key]:
            del self.typed[key]

    def settings(self) -> Settings:
        return load(self.preset, self._overrides())

    def faults(self) -> dict[str, str]:
        try:
            self.settings()
        except SettingsError as error:
            return error.faults
        return {}

    def command(self, name: str) -> str:
        sets = [word for override in self._overrides() for word in ("--set", override)]
        return shlex.join(["finsd", "run", self.preset, "--name", name, *sets])

    def _overrides(self) -> list[str]:
        return [f"{key}={text}" for key, text in self.typed.items()]
