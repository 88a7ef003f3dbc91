"""How each family of chat models marks its reasoning. A new family is one file and one entry here."""

from collections.abc import Container

from engine.models.formats.harmony import Harmony
from engine.models.formats.plain import Plain
from engine.models.formats.think import Think


def detect_format(vocabulary: Container[str], prompt: str) -> Plain:
    """`prompt` is any rendered prompt: some templates open the reasoning themselves, or close it."""
    if "<|channel|>" in vocabulary:
        return Harmony()
    if "</think>" in vocabulary and not prompt.rstrip().endswith("</think>"):
        return Think(opened=prompt.rstrip().endswith("<think>"))
    return Plain()
