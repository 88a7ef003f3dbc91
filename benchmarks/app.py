"""The app's start, memory, response and idling, beside a bare Textual app on the same terminal."""

import fcntl
import os
import pty
import random
import re
import select
import struct
import sys
import tempfile
import termios
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import psutil

from benchmarks.workspaces import add_finished_run, add_steps
from engine.store.workspace import Workspace

_BARE = """
from textual.app import App
from textual.widgets import Static
class Bare(App):
    def compose(self): yield Static("first frame")
Bare().run()
"""
# Six charts on the plotting library that was the candidate for finsd's. A key gives each new data.
_LIBRARY = """
import random
from textual.app import App
from textual.containers import Grid
from textual_plot import HiResMode, PlotWidget
class Plots(App):
    CSS = "Grid { grid-size: 3 2; }"
    def compose(self): yield Grid(*[PlotWidget() for _ in range(6)])
    def on_key(self):
        for plot in self.query(PlotWidget):
            plot.clear()
            plot.plot(range(500), [random.gauss(0, 1) for _ in range(500)], hires_mode=HiResMode.BRAILLE)
Plots().run()
"""
_STARTS = 5
_IDLE_SECONDS = 10
_QUIET_SECONDS = 0.3


class Session:
    """A program on a 160×48 pseudo-terminal."""

    def __init__(self, command: Sequence[str]) -> None:
        self._terminal, its_end = pty.openpty()
        fcntl.ioctl(its_end, termios.TIOCSWINSZ, struct.pack("4H", 48, 160, 0, 0))
        # As in an installed package, bytecode is cached.
        environment = os.environ | {
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "PYTHONDONTWRITEBYTECODE": "",
        }
        self._began, self._output = time.perf_counter(), b""
        self.process = psutil.Popen(command, stdin=its_end, stdout=its_end, stderr=its_end, env=environment)
        os.close(its_end)

    def seconds_until(self, *marks: str) -> float:
        while not all(mark.encode() in re.sub(rb"\x1b\[[\d;]*m", b"", self._output) for mark in marks):
            if not self._read(30):
                raise TimeoutError(f"{marks} never appeared")
        return time.perf_counter() - self._began

    def press(self, key: str) -> float:
        """Milliseconds from the key to the last byte that it caused."""
        pressed = last = time.perf_counter()
        os.write(self._terminal, key.encode())
        while self._read(_QUIET_SECONDS):
            last = time.perf_counter()
        if key and last == pressed:
            raise RuntimeError(f"the key {key!r} painted nothing")
        return 1000 * (last - pressed)

    def idle(self) -> dict[str, float]:
        self.press("")
        used, written = sum(self.process.cpu_times()[:2]), len(self._output)
        time.sleep(_IDLE_SECONDS)
        share = (sum(self.process.cpu_times()[:2]) - used) / _IDLE_SECONDS
        self.press("")
        return {"idle_cpu_percent": 100 * share, "idle_bytes": len(self._output) - written}

    def megabytes(self) -> float:
        return self.process.memory_info().rss / 1e6

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._terminal)

    def _read(self, seconds: float) -> bool:
        ready = bool(select.select([self._terminal], [], [], seconds)[0])
        self._output += os.read(self._terminal, 1 << 20) if ready else b""
        return ready


@contextmanager
def opened(*arguments: object) -> Iterator[Session]:
    session = Session([sys.executable, *map(str, arguments)])
    try:
        yield session
    finally:
        session.close()


def measure(size: int, seed: int) -> dict[str, dict[str, float]]:
    """`size` is the long run's steps. The crowded workspace has a hundredth as many runs."""
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as folder:
        shapes = {"small": (3, 40), "long": (2, size), "crowded": (max(size // 100, 2), 40)}
        for name, (runs, steps) in shapes.items():
            with Workspace(Path(folder, name)) as workspace, workspace.writing():
                for number in range(runs):
                    add_steps(workspace, add_finished_run(workspace, f"run-{number}", rng), steps, rng)
        report = {"bare Textual app": _measure(["-c", _BARE], ["first frame"], ["first frame"], "")}
        for name, (runs, steps) in shapes.items():
            command = ["-m", "finsd_tui", "--workspace", Path(folder, name)]
            report[f"{runs} runs of {steps} steps"] = _measure(
                command, [f"run-{runs - 1}"], ["●"], "jkjkmmjk\thhhyy"
            )
    with opened("-c", _LIBRARY) as session:
        time.sleep(2)
        session.press("x")
        times = [session.press("x") for _ in range(9)]
        report["six textual-plot charts"] = {"key_ms": median(times), "megabytes": session.megabytes()}
    return report


def _measure(command: Sequence[object], first: list[str], drawn: list[str], keys: str) -> dict[str, float]:
    starts = []
    for _ in range(_STARTS):
        with opened(*command) as session:
            starts.append((session.seconds_until(*first), session.seconds_until(*drawn)))
    figures = {"first_frame_s": median(s[0] for s in starts), "all_drawn_s": median(s[1] for s in starts)}
    with opened(*command) as session:
        session.seconds_until(*drawn)
        figures |= session.idle()
        if times := [session.press(key) for key in keys]:
            figures |= {"key_ms": median(times), "slowest_key_ms": max(times)}
        return figures | {"megabytes": session.megabytes()}
