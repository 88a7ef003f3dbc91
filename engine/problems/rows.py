"""Reads the rows of a JSON list, or of JSON Lines."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from engine.errors import UserError

T = TypeVar("T")
Row = dict[str, Any]


def read_rows(path: Path, convert: Callable[[Row, int], T]) -> list[T]:
    """A `ValueError` from `convert` is reported with the file and the row."""
    try:
        text = path.read_text(encoding="utf-8-sig").strip()
        is_list = text.startswith("[")
        rows = json.loads(text) if is_list else [line for line in text.split("\n") if line.strip()]
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; save it as that") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}") from error
    if not rows:
        raise UserError(f"{path} has no rows")
    converted = []
    for number, row in enumerate(rows, 1):
        try:
            fields = row if is_list else json.loads(row)
            if not isinstance(fields, dict):
                raise ValueError("it is not a JSON object")
            converted.append(convert(fields, number))
        except json.JSONDecodeError as error:
            raise UserError(
                f"{path}, row {number}: the file must be one JSON list, or one JSON object a line"
            ) from error
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path}, row {number}: {error}") from error
    return converted


def text_of(row: Row, name: str) -> str:
    value = row.get(name)
    if value is not None and not isinstance(value, str):
        raise ValueError(f"its {name} must be text")
    text = value or ""
    # JSON can spell half a character, which no tokenizer or database takes: encoding refuses it here.
    text.encode()
    return text.strip()
