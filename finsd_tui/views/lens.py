"""A window token by token: where the teacher disagreed, and what each side would have said."""

from rich.text import Text

from engine.analysis.item import Window
from finsd_tui.views.text import literal

# From this many nats on, this style. Weight and underlining say what colour does.
SHADES = (
    (1.0, "bold underline #ffffff on #c0392b"),
    (0.3, "bold #000000 on #f0a050"),
    (0.05, "underline #000000 on #f5e0a0"),
)


def shaded_window(window: Window, cursor: int | None = None) -> Text:
    text = Text()
    for position, (piece, kl) in enumerate(zip(window.pieces, window.kl, strict=True)):
        style = next((style for least, style in SHADES if kl is None or kl >= least), "")
        visible = piece.replace("\n", "↵\n")
        if position == cursor:
            text.append(literal(f"⟦{visible.removesuffix(chr(10))}⟧", f"{style} reverse"))
            text.append("\n" * visible.endswith("\n"))
        else:
            text.append(literal(visible, style))
    return text
