"""Turns a preset or a TOML file, and `KEY=VALUE` overrides, into checked settings."""

import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from engine.errors import UserError, nearest
from engine.problems.sources import is_file
from engine.spec.dotted import flatten, nest
from engine.spec.fields import FIELDS
from engine.spec.preset_files import PRACTICE_MODEL, preset_paths
from engine.spec.settings import OWN_WEIGHTS, Settings

_MOST_BYTES = 4 << 20


class SettingsError(UserError):
    def __init__(self, faults: dict[str, str]) -> None:
        super().__init__("\n".join(f"{key}: {fault}" for key, fault in faults.items()))
        self.faults = faults


def load(spec: str, overrides: Iterable[str] = ()) -> Settings:
    return check(read_spec(spec) | parse_overrides(overrides))


def read_spec(spec: str) -> dict[str, Any]:
    document, folder = read_document(spec)
    if "arms" in document:
        raise UserError(f"{spec} is a study, which cannot be the preset of another file or run")
    return spec_values(document, folder)


def read_document(spec: str) -> tuple[dict[str, Any], Path]:
    """A file, a preset, or presets joined by +. Also gives the folder that its paths start from."""
    path = preset_paths().get(spec, Path(spec).expanduser())
    if not path.is_file():
        if "/" in spec or spec.endswith(".toml"):
            raise UserError(f"there is no file {spec}")
        return {"preset": spec}, Path.cwd()
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise UserError(f"{path} is over {_MOST_BYTES >> 20} MiB, too large for a file of settings")
        return tomllib.loads(path.read_text(encoding="utf-8-sig")), path.parent
    except (ValueError, OSError, RecursionError) as error:
        raise UserError(f"{path} cannot be read as TOML: {error}") from error


def spec_values(table: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The table's values by dotted key, laid over those of the presets that it names."""
    values, presets = flatten(table), preset_paths()
    inherited: dict[str, Any] = {}
    for name in str(values.pop("preset")).split("+") if "preset" in values else ():
        if name not in presets:
            raise UserError(f"there is no preset {name!r}; the nearest preset is {nearest(name, presets)}")
        inherited |= read_spec(name)
    return inherited | _anchor_paths(values, folder)


def with_model_defaults(values: Mapping[str, Any]) -> dict[str, Any]:
    """The practice student knows only its preset's prompts, so naming it brings that preset."""
    return (read_spec(PRACTICE_MODEL) if values.get("model.name") == PRACTICE_MODEL else {}) | dict(values)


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
    values = with_model_defaults(values)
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
    if faults := faults or dict(_conflicts(settings)):
        raise SettingsError(faults)
    return settings


def _conflicts(settings: Settings) -> Iterator[tuple[str, str]]:
    """Values that are each valid, and together cannot be what was meant."""
    hint, teacher = settings.hint, settings.teacher_model
    if hint.source == "writer" and not settings.writer.model:
        yield "writer.model", "must be set when hint.source is writer"
    if hint.form == "guidance" and hint.source not in ("self", "writer"):
        yield "hint.form", "is guidance, which only the hint sources self and writer can write"
    if teacher and (meant := get_close_matches(teacher.lower(), OWN_WEIGHTS, 1, 0.65)):
        yield "teacher.weights", f"{teacher!r} would name a model on the hub; the nearest is {meant[0]}"
    if settings.sampler.url and settings.sampler.backend == "torch":
        yield "sampler.url", "is a vLLM server's, and sampler.backend is torch"
    if settings.window.sampled_by == "teacher" and hint.source == "none" and not teacher:
        yield "teacher.weights", "must name another model: with no hint, this teacher is only the student"


def _nearest_key(key: str) -> str | None:
    same_name = [valid for valid in FIELDS if valid.split(".")[-1] == key.split(".")[-1]]
    in_section = [valid for valid in FIELDS if valid.startswith(f"{key}.")]
    return nearest(key, in_section[:1] or same_name or FIELDS)


def _describe(key: str, kind: str, message: str, value: object) -> str:
    if kind == "missing":
        return "must be set, or come from a model's preset, as in practice+opsd"
    if kind == "value_error":
        return message.removeprefix("Value error, ")
    if choices := FIELDS[key].choices:
        return f"{value!r} is not one of {', '.join(choices)}; the nearest is {nearest(str(value), choices)}"
    return f"{message.split(' ', 1)[1]}, not {value!r}"


def _anchor_paths(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Makes paths absolute, since the run goes on in another process and may be resumed from anywhere."""
    anchored = dict(values)
    for key in (
        "data.train",
        "data.dev",
        "data.eval",
        "data.grader",
        "model.name",
        "teacher.weights",
        "writer.model",
        "sampler.vllm",
    ):
        value = values.get(key)
        if (
            isinstance(value, str)
            and value
            and value not in (PRACTICE_MODEL, *OWN_WEIGHTS)
            and is_file(value)
        ):
            path = Path(os.path.normpath(folder.absolute() / Path(value).expanduser()))
            if key.startswith("data.") or ("/" in value if key == "sampler.vllm" else path.is_dir()):
                anchored[key] = str(path)
    return anchored
