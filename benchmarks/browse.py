"""Browsing a run ten times the study's size, from a key in the real app to the end of its paint."""

import random
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.session import opened
from benchmarks.workspaces import add_answered_run
from engine.store.workspace import Workspace

# What is timed, the keys that lead up to it, and the key itself.
_TOUR = (
    ("matrix_ms", "", "2"),
    ("filter_ms", "", "c"),
    ("sort_ms", "ccccc", "s"),
    ("item_ms", "", "\r"),
    ("scroll_ms", "", "\x04"),
    ("diff_ms", "", "d"),
    ("search_prefix_ms", "\x1b\x1b/", "t"),
    ("search_common_ms", "h", "e"),
    ("search_two_words_ms", " ba", "1"),
)
_TOURS = 3


def measure(size: int, seed: int) -> dict[str, dict[str, float]]:
    """`size` is the number of items, each with 11 checkpoints of 2 replicates."""
    report = {}
    for items, words in ((size, 1500), (size, 150), (max(size // 100, 2), 6000)):
        with tempfile.TemporaryDirectory() as folder:
            with Workspace(Path(folder)) as workspace, workspace.writing():
                add_answered_run(workspace, "large", random.Random(seed), items, words)
            tours = [_tour(folder) for _ in range(_TOURS)]
        report[f"{items} items, traces of {words} words"] = {
            name: median(t[name] for t in tours) for name in tours[0]
        }
    return report


def _tour(folder: str) -> dict[str, float]:
    figures = {}
    with opened("-m", "finsd_tui", "--workspace", folder) as session:
        session.seconds_until("●")
        session.press("")
        for name, leading, key in _TOUR:
            for each in leading:
                session.press(each, must_paint=False)
            figures[name] = session.press(key, must_paint=name != "scroll_ms")
        return figures | {"megabytes": session.megabytes()}
