"""A real terminal, run by a private tmux server, to type into and to photograph."""

import shlex
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

_CELL_WIDTH, _CELL_HEIGHT, _FONT_SIZE = 9, 18, 15


class Terminal:
    def __init__(self, socket: Path) -> None:
        self._socket = socket

    def open(self, command: Sequence[object], columns: int = 80, rows: int = 24) -> None:
        line = shlex.join(["env", "LC_ALL=C.UTF-8", "COLORTERM=truecolor", *map(str, command)])
        self._tmux("new-session", "-d", "-x", columns, "-y", rows, line, ";", "set", "-g", "status", "off")

    def close(self) -> None:
        """Hangs up, as a dropped SSH connection does."""
        self._tmux("kill-server", check=False)
        self._socket.unlink(missing_ok=True)

    def press(self, *keys: str) -> None:
        for key in keys:
            self._tmux("send-keys", "--", key)
            time.sleep(0.3)

    def text(self) -> str:
        return self._tmux("capture-pane", "-p")

    def wait_for(self, words: str, seconds: float = 120) -> None:
        deadline = time.monotonic() + seconds
        while words not in (shown := self.text()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{words!r} never appeared on:\n{shown}")
            time.sleep(0.1)

    def photograph(self, path: Path) -> None:
        """Needs the DejaVu fonts."""
        lines = Text.from_ansi(self._tmux("capture-pane", "-p", "-e", "-N").removesuffix("\n")).split()
        columns = int(self._tmux("display", "-p", "#{pane_width}"))
        image = Image.new("RGB", (columns * _CELL_WIDTH, len(lines) * _CELL_HEIGHT), MONOKAI.background_color)
        pen, console = ImageDraw.Draw(image), Console()
        fonts = {
            name: ImageFont.truetype(f"DejaVu{name}.ttf", _FONT_SIZE)
            for name in ("SansMono", "SansMono-Bold", "Sans")
        }
        for row, line in enumerate(lines):
            for column, character in enumerate(line.plain):
                style = line.get_style_at_offset(console, column)
                ink = style.color.get_truecolor(MONOKAI) if style.color else MONOKAI.foreground_color
                paper = (
                    style.bgcolor.get_truecolor(MONOKAI, False) if style.bgcolor else MONOKAI.background_color
                )
                ink, paper = (paper, ink) if style.reverse else (ink, paper)
                x, y = column * _CELL_WIDTH, row * _CELL_HEIGHT
                pen.rectangle((x, y, x + _CELL_WIDTH - 1, y + _CELL_HEIGHT - 1), paper)
                font = "Sans" if "⠀" <= character <= "⣿" else "SansMono-Bold" if style.bold else "SansMono"
                pen.text((x + _CELL_WIDTH / 2, y), character, ink, fonts[font], anchor="ma")
                if style.underline:
                    pen.line((x, y + _CELL_HEIGHT - 2, x + _CELL_WIDTH, y + _CELL_HEIGHT - 2), ink)
        image.save(path, optimize=True)

    def _tmux(self, *arguments: object, check: bool = True) -> str:
        command = ["tmux", "-u", "-f", "/dev/null", "-S", *map(str, (self._socket, *arguments))]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=check).stdout
