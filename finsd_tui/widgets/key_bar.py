"""The footer. Textual's own is a widget a key, which is slow to rebuild and drops Help on a narrow screen."""

from rich.style import Style
from rich.text import Text

from finsd_tui.widgets.lines import Lines

_ALWAYS_SHOWN = ("Help", "Quit")


class KeyBar(Lines):
    auto_links = False

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.update_keys())

    def on_resize(self) -> None:
        self.update_keys()

    def update_keys(self) -> None:
        keys: dict[str, Text] = {}
        for active in self.screen.active_bindings.values():
            if (binding := active.binding).show and binding.description not in keys:
                click = Style(meta={"@click": f"app.simulate_key({binding.key!r})"})
                label = Text.assemble(
                    (self.app.get_key_display(binding), "bold yellow"), f" {binding.description}"
                )
                label.stylize(click)
                keys[binding.description] = label
        optional = [name for name in keys if name not in _ALWAYS_SHOWN]
        while optional and sum(label.cell_len + 2 for label in keys.values()) > self.app.size.width:
            del keys[optional.pop()]
        self.show(Text("  ").join(keys.values()))
