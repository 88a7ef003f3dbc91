"""The pages by number, and the cards."""

from collections.abc import Sequence

from rich.style import Style
from rich.text import Text

from engine.jobs.gpus import Card
from finsd_tui.views.gpus import cards_line
from finsd_tui.views.text import cell
from finsd_tui.widgets.lines import Lines

PAGES = {"runs": "1", "items": "2", "compare": "3", "log": "4", "drift": "5"}


class TopBar(Lines):
    auto_links = False

    def show_for(self, page: str, cards: Sequence[Card]) -> None:
        line = Text.assemble(("finsd ", "bold"))
        for name, key in PAGES.items():
            style = Style(reverse=name == page, meta={"@click": f"app.open_page({name!r})"})
            line.append(f" {key} {name.title()} ", style)
        room = self.app.size.width - line.cell_len - 2
        self.show(line + cell(cards_line(cards, room - 1), room, right=True))
