"""Runs the demo in a real terminal and photographs it for the docs: `python -m scripts.screenshots`."""

import sys
import tempfile
import time
from pathlib import Path

from engine.store.runs import list_runs
from engine.store.workspace import Workspace
from scripts.terminal import Terminal

IMAGES = Path(__file__).parents[1] / "docs/images"
# Each picture: the keys that lead to it, and words that show it is ready.
_TOUR = {
    "runs": ((), "✓ demo-own-hint"),
    "compare": (("3",), "is better than"),
    "items": (("2",), "wrong→right*"),
    "diff": (("d",), "≠"),
    "lens": (("Escape", "t", "Enter", "t"), "(the highest)"),
    "item": (("Escape", "p", "fund is | a goal | future wealth", "Enter"), "Probability after"),
}


def main(folder: Path) -> None:
    IMAGES.mkdir(exist_ok=True)
    terminal, began = Terminal(folder / "tmux"), time.monotonic()
    terminal.open([sys.executable, "-m", "finsd_tui", "demo", "--workspace", folder / "runs"], 100, 28)
    try:
        terminal.wait_for("KL per token ●")
        print(f"curves moving after {time.monotonic() - began:.1f} s")
        with Workspace(folder / "runs") as workspace:
            while any(run.active for run in list_runs(workspace)):
                time.sleep(0.2)
        print(f"demo done after {time.monotonic() - began:.1f} s")
        for name, (keys, ready) in _TOUR.items():
            terminal.press(*keys)
            terminal.wait_for(ready)
            # Lets a notification fade.
            time.sleep(5 if name == "item" else 1)
            terminal.photograph(IMAGES / f"{name}.png")
    finally:
        terminal.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
