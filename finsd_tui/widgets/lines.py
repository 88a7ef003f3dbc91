"""A few lines of styled text that repaint only when they change."""

from rich.text import Text
from textual.geometry import Size

from finsd_tui.views.blocks import Paragraph
from finsd_tui.views.text import cell
from finsd_tui.widgets.strips import TextLines


class Lines(TextLines):
    def __init__(self, *texts: Text, wrap: bool = False, id: str | None = None) -> None:
        super().__init__(id=id)
        self._texts, self._wrap = texts, wrap
        self._laid_out: tuple[int, list[Text]] = (-1, [])

    def show(self, *texts: Text) -> None:
        if texts != self._texts:
            height = len(self._lines(self.size.width))
            self._texts, self._laid_out = texts, (-1, [])
            self.refresh(layout=height != len(self._lines(self.size.width)) or not self.size.width)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._lines(width))

    def line_at(self, y: int) -> Text:
        lines = self._lines(self.size.width)
        return lines[y] if y < len(lines) else Text()

    def _lines(self, width: int) -> list[Text]:
        if self._laid_out[0] != width:
            wrapped = (
                Paragraph(text).lines(width) if self._wrap else [cell(text, width)] for text in self._texts
            )
            self._laid_out = width, [line for lines in wrapped for line in lines]
        return self._laid_out[1]
