"""A window token by token: where the teacher disagreed, and what each side would have said."""

from rich.text import Text

from engine.analysis.item import Window
from finsd_tui.views.numbers import percent, short
from finsd_tui.views.text import cell, literal

# From this many nats on, this style. Weight and underlining say what colour does.
SHADES = (
    (1.0, "bold underline #ffffff on #c0392b"),
    (0.3, "bold #000000 on #f0a050"),
    (0.05, "underline #000000 on #f5e0a0"),
)


def shaded_window(window: Window, cursor: int | None = None) -> Text:
    text, selective = Text(), not all(window.chosen)
    for position, (piece, kl) in enumerate(zip(window.pieces, window.kl, strict=True)):
        style = next((style for least, style in SHADES if kl is None or kl >= least), "")
        visible = piece.replace("\n", "↵\n").removesuffix("\n")
        if selective and window.chosen[position]:
            visible = f"‹{visible}›"
        text.append(
            literal(f"⟦{visible}⟧", f"{style} reverse") if position == cursor else literal(visible, style)
        )
        text.append("\n" * piece.endswith("\n"))
    return text


def shade_key(window: Window) -> Text:
    steps = [(f" ≥{least:g} ", style) for least, style in reversed(SHADES)]
    chosen = (
        ""
        if all(window.chosen)
        else f"   ‹chosen› for training: {sum(window.chosen)} of {len(window.chosen)}"
    )
    return Text.assemble(("KL in nats: ", "dim"), *steps, chosen)


def candidates(window: Window, position: int, width: int) -> list[Text]:
    """The student's and the teacher's likeliest tokens, side by side. The sampled one has a mark."""
    half, sampled = min((width - 3) // 2, 50), window.pieces[position]

    def entry(piece: str, probability: float | None) -> Text:
        bar = "█" * round(10 * (probability or 0))
        name = cell(literal(f"{'▸' if piece == sampled else ' '} {piece!r}"), half - 18)
        return Text.assemble(name, f"{percent(probability):>7} ", (bar.ljust(10), "cyan"))

    about = f"token {position + 1}/{len(window.pieces)}  {sampled!r}  KL {short(window.kl[position])}"
    pairs = zip(window.student_top[position], window.teacher_top[position], strict=True)
    return [
        literal(about + "  (the highest)" * (position == window.peak), "bold"),
        Text("  student".ljust(half) + " │   teacher", "dim"),
        *(Text.assemble(entry(*student), (" │ ", "dim"), entry(*teacher)) for student, teacher in pairs),
    ]
