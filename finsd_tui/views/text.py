"""The one way in which text from models, data and logs reaches a terminal."""

from rich.text import Text

_C1_AND_DIRECTION = (
    *range(0x80, 0xA0),
    *range(0x2028, 0x202F),
    *range(0x2066, 0x206A),
    *range(0xD800, 0xE000),
)
# One character for one, so that offsets into a trace still hold.
_VISIBLE = (
    {code: 0x2400 + code for code in range(0x20)}
    | dict.fromkeys(_C1_AND_DIRECTION, 0xFFFD)
    | {0x7F: 0x2421, ord("\t"): ord(" "), ord("\n"): ord("\n")}
)


def literal(text: str, style: str = "") -> Text:
    """Never read as markup. Control characters become their pictures, such as ␛."""
    return Text(text.translate(_VISIBLE), style)


def one_line(text: str, style: str = "") -> Text:
    return literal(" ".join(text.split()), style)


def cell(text: Text | str, width: int, right: bool = False) -> Text:
    """Exactly `width` cells."""
    fitted = one_line(text) if isinstance(text, str) else text.copy()
    fitted.truncate(max(width, 1), overflow="ellipsis")
    fitted.align("right" if right else "left", max(width, 0))
    return Text.assemble(fitted)
