"""Turns a preset or a TOML file, and `KEY=VALUE` overrides, into checked settings."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from engine.errors import UserError, nearest
from engine.problems.sources import is_generated
from engine.spec.fields import FIELDS, flatten, nest
from engine.spec.preset_files import PRACTICE_MODEL, preset_paths
from engine.spec.settings import Settings


class SettingsError(UserError):
    def __init__(self, faults: dict[str, str]) -> None:
        super().__init__("\n".join(f"{key}: {fault}" for key, fault in faults.items()))
        self.faults = faults


def load(spec: str, overrides: Iterable[str] = ()) -> Settings:
    return check(read_spec(spec) | parse_overrides(overrides))


def read_spec(spec: str) -> dict[str, Any]:
    """The spec's values by dotted key, laid over those of the `preset` that it names."""
    presets = preset_paths()
    path = presets.get(spec, Path(spec).expanduser())
    if not path.is_file():
        raise UserError(
            f"{spec!r} is neither a file nor a preset; the nearest preset is {nearest(spec, presets)}"
        )
    try:
        values = flatten(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (ValueError, OSError) as error:
        raise UserError(f"{path} cannot be read as TOML: {error}") from error
    preset = values.pop("preset", None)
    if preset is not None and str(preset) not in presets:
        raise UserError(f"preset: there is no {preset!r}; the nearest is {nearest(str(preset), presets)}")
    return (read_spec(preset) if preset else {}) | _anchor_paths(values, path.parent)


def parse_overrides(overrides: Iterable[str]) -> dict[str, Any]:
    values = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise UserError(f"--set {override}: write KEY=VALUE, as in --set epochs=3")
        key = key.strip()
        values[key] = FIELDS[key].parse(text) if key in FIELDS else text
    return _anchor_paths(values, Path.cwd())


def check(values: Mapping[str, Any]) -> Settings:
    faults = {
        key: f"there is no such setting; the nearest is {_nearest_key(key)}"
        for key in values
        if key not in FIELDS
    }
    try:
        settings = Settings.model_validate(
            {"model": {}} | nest({k: v for k, v in values.items() if k in FIELDS})
        )
    except ValidationError as error:
        for fault in error.errors():
            key = ".".join(map(str, fault["loc"][:2]))
            faults[key] = _describe(key, fault["type"], fault["msg"], fault["input"])
    if faults:
        raise SettingsError(faults)
    return settings


def _nearest_key(key: str) -> str | None:
    same_name = [valid for valid in FIELDS if valid.split(".")[-1] == key.split(".")[-1]]
    in_section = [valid for valid in FIELDS if valid.startswith(f"{key}.")]
    return nearest(key, same_name or in_section[:1] or FIELDS)


def _describe(key: str, kind: str, message: str, value: object) -> str:
    if kind == "missing":
        return "must be set"
    if kind == "value_error":
        return message.removeprefix("Value error, ")
    if choices := FIELDS[key].choices:
        return f"{value!r} is not one of {', '.join(choices)}; the nearest is {nearest(str(value), choices)}"
    return f"{message.split(' ', 1)[1]}, not {value!r}"


def _anchor_paths(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Makes paths absolute, since the run goes on in another process and may be resumed from anywhere."""
    anchored = dict(values)
    for key in ("data.train", "data.dev", "data.eval", "model.name"):
        value = values.get(key)
        if isinstance(value, str) and value and value != PRACTICE_MODEL and not is_generated(value):
            path = (folder / Path(value).expanduser()).resolve()
            if key != "model.name" or path.is_dir():
                anchored[key] = str(path)
    return anchored
