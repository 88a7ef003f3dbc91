"""Errors that are the user's to mend, and how they are worded."""

import sqlite3
from collections.abc import Iterable
from difflib import get_close_matches

_ADVICE = {
    ("SQLITE_CORRUPT", "SQLITE_NOTADB"): (
        "finsd.db is damaged; if it stays so, restore it from a copy, or try sqlite3's .recover"
    ),
    ("SQLITE_READONLY",): "the workspace is read-only; copy it, or choose another --workspace",
    ("SQLITE_BUSY",): "another program has held the write lock of finsd.db too long; close it",
    ("SQLITE_FULL", "SQLITE_IOERR"): "the disk is full or failing; free some space, then try again",
}


class UserError(Exception):
    """Its message names the cause and stands alone, without a traceback."""


# Shown as one line, with no traceback.
REPORTED = (UserError, OSError, OverflowError, sqlite3.DatabaseError)


def in_words(error: Exception) -> str:
    """SQLite's own messages name neither the file nor a remedy."""
    kind = getattr(error, "sqlite_errorname", "")
    advice = next((advice for start, advice in _ADVICE.items() if kind.startswith(start)), None)
    return f"{advice} ({error})" if advice else str(error)


def nearest(word: str, valid: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(word, list(valid), n=1, cutoff=0)), None)
