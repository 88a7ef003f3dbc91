"""Prompt templates. Only `{name}` is special, so LaTeX and JSON in a prompt need no escaping."""

import re

from engine.errors import nearest

_PLACEHOLDER = re.compile(r"\{([a-z_]{2,})\}")


def fill(template: str, **values: object) -> str:
    """Fills in one pass: braces inside a value stay text."""
    return _PLACEHOLDER.sub(lambda match: str(values[match[1]]), template)


def check(template: str, required: tuple[str, ...], optional: tuple[str, ...] = ()) -> str:
    found = _PLACEHOLDER.findall(template)
    for name in found:
        if name not in required + optional:
            raise ValueError(
                f"has no placeholder {{{name}}}; the nearest is {{{nearest(name, required + optional)}}}"
            )
    for name in required:
        if name not in found:
            raise ValueError(f"must contain {{{name}}}")
    return template
