"""Writes the settings reference from the typed settings: `python -m scripts.settings_page`."""

from itertools import groupby
from pathlib import Path

from engine.spec.fields import FIELDS, SettingField

PAGE = Path(__file__).parents[1] / "docs/settings.md"
_OPENING = """# Settings

`make docs` writes this page from `engine/spec/settings.py`.

A run's settings come from presets, then its TOML file, then each `--set`; the later wins.

```toml
preset = "smollm2+opsd"
epochs = 3
data.train = "medium.json"    # relative to this file
```

`--set KEY=VALUE` takes the value as typed, and a path in it is relative to the current folder. `none`
clears an optional setting, and text in double quotes may hold TOML escapes such as `\\n`. In a prompt only
`{name}` is special, so other braces need no escaping. A wrong key, value or placeholder is refused before
anything starts.
"""


def page() -> str:
    parts = [_OPENING]
    for section, fields in groupby(FIELDS.values(), lambda field: field.key.rpartition(".")[0]):
        rows = "".join(f"| `{field.key}` | {_default(field)} | {field.help} |\n" for field in fields)
        parts.append(f"## {section or 'General'}\n\n| Setting | Default | Meaning |\n|---|---|---|\n{rows}")
    return "\n".join(parts)


def _default(field: SettingField) -> str:
    if field.default is None and "null" not in field.types:
        return "required"
    others = ", ".join(f"`{choice}`" for choice in field.choices if choice != field.default)
    return f"`{field.spell(field.default)}`" + f" (or {others})" * bool(others)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
