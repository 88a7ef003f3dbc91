"""The one chart widget."""

from bisect import bisect_left

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.message import Message

from finsd_tui.views.plot import AXIS_WIDTH, Plot, draw
from finsd_tui.widgets.strips import TextLines


class Chart(TextLines, can_focus=True):
    BINDINGS = [
        Binding("left,h", "move(-1)", "Read value", key_display="←→", tooltip="Move the chart's cursor"),
        Binding("right,l", "move(1)", show=False),
        Binding("shift+left,H", "move(-20)", "Far left", show=False, tooltip="Move the cursor by 20 points"),
        Binding("shift+right,L", "move(20)", "Far right", show=False, tooltip="Move the cursor by 20 points"),
        Binding("y", "toggle_log", "Log scale", tooltip="Switch the chart between linear and log"),
        Binding("f,enter", "zoom", "Full screen", tooltip="Give the chart the whole screen, or leave it"),
    ]

    class Zoomed(Message):
        def __init__(self, chart: "Chart") -> None:
            super().__init__()
            self.chart = chart

    def __init__(self, plot: Plot) -> None:
        super().__init__()
        self.plot = plot
        self.cursor: int | None = None
        self.log_scale = False
        self._lines: list[Text] = []
        self._drawn: object = None

    def show(self, plot: Plot) -> None:
        if plot != self.plot:
            if self.cursor not in plot.positions:
                self.cursor = None
            self.plot, self._drawn = plot, None
            self.refresh()

    def line_at(self, y: int) -> Text:
        if self._drawn != (state := (self.size, self.cursor, self.log_scale)):
            self._lines, self._drawn = draw(self.plot, *self.size, self.cursor, self.log_scale), state
        line = self._lines[y] if y < len(self._lines) else Text()
        if y == 0 and self.has_focus:
            line = line.copy()
            line.stylize(
                "reverse", 0, min(len(self.plot.metric.title), line.plain.find("…") % (len(line) + 1))
            )
        return line

    def action_move(self, by: int) -> None:
        if positions := self.plot.positions:
            index = len(positions) - 1 if self.cursor is None else bisect_left(positions, self.cursor) + by
            self.cursor = positions[max(0, min(index, len(positions) - 1))]
            self.refresh()

    def action_toggle_log(self) -> None:
        self.log_scale = not self.log_scale
        self.refresh()

    def action_zoom(self) -> None:
        self.post_message(self.Zoomed(self))

    def on_click(self, event: events.Click) -> None:
        if event.chain == 2:
            self.action_zoom()
        elif positions := self.plot.positions:
            first, last = self.plot.x_range
            share = (event.get_content_offset_capture(self).x - AXIS_WIDTH) / max(
                self.size.width - AXIS_WIDTH - 1, 1
            )
            self.cursor = min(positions, key=lambda x: abs(x - first - share * (last - first)))
            self.refresh()

    def on_blur(self) -> None:
        self.cursor = None
        self.refresh()
