"""What the named colours are in the app: distinct from each other, and readable on its background."""

from rich.color import parse_rgb_hex
from rich.terminal_theme import TerminalTheme


def _theme(background: str, foreground: str, colours: str) -> TerminalTheme:
    """`colours` are black, red, green, yellow, blue, magenta, cyan and white."""
    return TerminalTheme(
        parse_rgb_hex(background), parse_rgb_hex(foreground), [*map(parse_rgb_hex, colours.split())]
    )


DARK = _theme("121212", "e0e0e0", "121212 ff7b72 7ee787 f2cc60 79a8ff d2a8ff 56d4dd e0e0e0")
LIGHT = _theme("e0e0e0", "1f1f1f", "1f1f1f b3151f 116329 7d5a00 0550ae 7a33c9 00666e e0e0e0")
