"""The one kind of error that is the user's to mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Its message names the cause and stands alone, without a traceback."""


def nearest(word: str, valid: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(word, list(valid), n=1, cutoff=0)), None)
