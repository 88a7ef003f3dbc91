"""Keeps a small workspace of the current format for the tests: `python -m scripts.workspace_fixture`.

Run it once for each new format. Those of earlier formats stay as they are.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from engine.spec.preset_files import PRACTICE_FOLDER
from engine.store.workspace import SCHEMA_VERSION

FIXTURES = Path(__file__).parents[1] / "tests/store/formats"
_SMALL = ("epochs=1", "data.train_limit=8", "data.eval_limit=4", "lora.rank=1", "data.dev=generated:dev")
_USE = (
    ("queue", "--cpu-slots", "2"),
    ("run", "practice", "--wait", *(f"--set={each}" for each in (*_SMALL, "data.untrained_families=sunk"))),
    ("eval", "practice", "--wait"),
    ("probe", "practice", "eval-1", "--step", "2", "The", "A"),
    ("mark", "practice", "eval-1", "--note", "A note, with an é."),
    ("import", "answers.jsonl"),
)


def main() -> None:
    target = FIXTURES / f"{SCHEMA_VERSION}.tar.xz"
    if target.exists():
        sys.exit(f"{target} exists, and a released format's fixture never changes")
    with tempfile.TemporaryDirectory() as folder:
        answer = {"question": "Which city?", "answer": "Paris", "output": "The answer is Paris."}
        Path(folder, "answers.jsonl").write_text(json.dumps(answer))
        root = Path(folder, "runs")
        for words in _USE:
            command = [sys.executable, "-P", "-m", "finsd_tui", "--workspace", str(root), *words]
            subprocess.run(command, cwd=folder, check=True)
        _forget_this_machine(root, folder)
        shutil.make_archive(str(FIXTURES / str(SCHEMA_VERSION)), "xztar", root, owner="root", group="root")


def _forget_this_machine(root: Path, folder: str) -> None:
    with closing(sqlite3.connect(root / "finsd.db", isolation_level=None)) as database:
        database.execute("UPDATE runs SET spec = replace(spec, ?, '')", [folder + os.sep])
        database.execute("VACUUM")
    for path in (*root.glob("*/log.txt"), *root.glob("*/*/adapter_config.json")):
        path.write_text(
            path.read_text().replace(folder + os.sep, "").replace(str(PRACTICE_FOLDER), "practice")
        )
    (root / ".host").write_text("another-host")


if __name__ == "__main__":
    main()
