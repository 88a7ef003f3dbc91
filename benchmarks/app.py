"""The app's start, memory, response and idling, beside a bare Textual app on the same terminal."""

import random
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from benchmarks.session import opened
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
