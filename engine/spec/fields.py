"""The settings as a flat list of dotted keys, which is how `--set`, forms and docs see them."""

import json
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from engine.spec.settings import Settings


@dataclass(frozen=True)
class SettingField:
    key: str
    help: str
    default: Any
    types: frozenset[str]
    choices: tuple[str, ...]

    def parse(self, text: str) -> Any:
        """Reads a value as typed in a shell. What cannot be read stays text, for validation to refuse."""
        if "null" in self.types and text.strip().lower() in ("", "none"):
            return None
        if "string" in self.types and not text.startswith('"'):
            return text
        if "number" in self.types:
            with suppress(ValueError):
                return float(text)
        try:
            table = tomllib.loads(f"value = {text}")
        except tomllib.TOMLDecodeError:
            return text
        return table["value"] if len(table) == 1 else text

    def spell(self, value: Any) -> str:
        """The one line of text that `parse` reads back as `value`."""
        if value is None:
            return "none"
        if isinstance(value, str) and value.isprintable() and self.parse(value) == value:
            return value
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _fields(schema: dict[str, Any], sections: dict[str, Any], prefix: str = "") -> Iterator[SettingField]:
    for name, field in schema["properties"].items():
        if "$ref" in field:
            yield from _fields(sections[field["$ref"].rpartition("/")[2]], sections, f"{name}.")
        else:
            types = frozenset(option["type"] for option in field.get("anyOf", [field]))
            help = " ".join(field["description"].split())
            yield SettingField(prefix + name, help, field.get("default"), types, tuple(field.get("enum", ())))


_SCHEMA = Settings.model_json_schema()
FIELDS = {field.key: field for field in _fields(_SCHEMA, _SCHEMA["$defs"])}
