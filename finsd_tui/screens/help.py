"""The keys of the page underneath, read from its own bindings."""

from collections.abc import Iterable

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import format_key
from textual.screen import ModalScreen, Screen

from finsd_tui.views.blocks import Block, Heading, Paragraph
from finsd_tui.widgets.document import Document
from finsd_tui.widgets.key_bar import KeyBar


class HelpScreen(ModalScreen[None]):
    BINDINGS = [Binding("escape,q,question_mark", "dismiss", "Close")]

    def __init__(self, page: Screen[object]) -> None:
        super().__init__()
        self._page = page

    def compose(self) -> ComposeResult:
        page = self._page
        blocks: list[Block] = [Paragraph(Text(" ".join((type(page).__doc__ or "").split())))]
        for title, nodes in (("Keys", [page]), ("Moving", page.walk_children()), ("Everywhere", [self.app])):
            blocks += [Heading(title), *_key_lines(nodes)]
        document = Document(id="help")
        document.show(blocks)
        yield document
        yield KeyBar()


def own_bindings(node: DOMNode) -> list[Binding]:
    """Those that finsd declares for the node and describes, without the ones Textual adds."""
    classes = (cls for cls in type(node).__mro__ if cls.__module__.startswith("finsd_tui"))
    return [binding for cls in classes for binding in vars(cls).get("BINDINGS", ()) if binding.description]


def _key_lines(nodes: Iterable[DOMNode]) -> list[Block]:
    lines = {
        binding.key_display or " ".join(map(format_key, binding.key.split(","))): binding.tooltip
        or binding.description
        for node in nodes
        for binding in own_bindings(node)
    }
    return [Paragraph(Text(meaning), Text(f"{keys:<15}", "bold cyan")) for keys, meaning in lines.items()]
