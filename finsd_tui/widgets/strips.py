"""The base of widgets that paint lines of styled text through Textual's line API."""

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget


class TextLines(Widget):
    def line_at(self, y: int) -> Text:
        raise NotImplementedError

    def render_lines(self, crop: Region) -> list[Strip]:
        # Both walk the DOM, so they are looked up once a paint and not once a line.
        self._painting: tuple[Style, int] = self.rich_style, self.size.width
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        (behind, width), text, console = self._painting, self.line_at(y), self.app.console
        if text.style:
            behind += console.get_style(text.style)
        segments = [Segment(words, behind + style) for words, style, _ in text.render(console) if words]
        return Strip(Segment.adjust_line_length(segments, width, behind), width)
