"""A model whose whole reply is its answer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parts:
    reasoning: tuple[int, int] | None
    """Where the reasoning starts and ends in the reply's text."""
    answer_start: int


class Plain:
    reasoning_end: str | None = None
    """The token that closes the reasoning."""
    after_reasoning = ""
    """Closes the reasoning and opens the answer."""
    without_reasoning = ""
    """Opens the answer straight after the prompt."""

    def split(self, reply: str) -> Parts:
        return Parts(None, 0)
