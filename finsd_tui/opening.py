"""Opens the app, with as little as possible in the way of its first frame."""

import gc
import os
import sys
from pathlib import Path

from engine.errors import UserError


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def open_app(root: Path) -> None:
    if not has_terminal():
        raise UserError("the app needs a terminal; `finsd --help` lists the commands")
    # A key's paint waits for Textual's next frame. Nothing animates, so a faster clock costs nothing.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    # Imports make many objects and no garbage.
    gc.disable()
    from finsd_tui.app import FinsdApp

    app = FinsdApp(root)
    gc.freeze()
    gc.enable()
    app.run()
    sys.exit(app.return_code)
