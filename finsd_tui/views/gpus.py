"""Cards' memory and load."""

from collections.abc import Sequence

from rich.text import Text

from engine.jobs.gpus import Card

_GIB = 2**30
_LEVELS = "▁▂▃▄▅▆▇█"


def card_summary(card: Card) -> Text:
    if not card.in_use:
        return Text(f"GPU{card.index} free", "dim")
    filled = round(5 * card.memory_used / card.memory_total)
    memory = f"{card.memory_used / _GIB:.0f}/{card.memory_total / _GIB:.0f}G"
    return Text.assemble(
        f"GPU{card.index} ", ("█" * filled + "░" * (5 - filled), "cyan"), f" {memory} {card.load}%"
    )


def cards_line(cards: Sequence[Card], width: int) -> Text:
    """In full where that fits. Otherwise a card is one bar of memory and one of load."""
    full = Text("  ").join(map(card_summary, cards))
    if full.cell_len <= width:
        return full
    memory = "".join(_LEVELS[round(7 * card.memory_used / card.memory_total)] for card in cards)
    load = "".join(_LEVELS[round(7 * card.load / 100)] for card in cards)
    return Text.assemble(("mem ", "dim"), (memory, "cyan"), (" load ", "dim"), (load, "cyan"))
