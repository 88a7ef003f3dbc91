"""Turns a line of styled text into what Textual's line API paints."""

from rich.style import Style
from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget


def to_strip(widget: Widget, text: Text, style: Style | None = None) -> Strip:
    behind = style or widget.rich_style
    strip = Strip(Text.assemble(text, end="").render(widget.app.console)).apply_style(behind)
    return strip.adjust_cell_length(widget.size.width, behind)
