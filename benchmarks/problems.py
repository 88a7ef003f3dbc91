"""Reading a user's problems in each format, and launching a run on them."""

import csv
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import openpyxl
import psutil
import pyarrow
import pyarrow.parquet

from engine.problems.generator import generate


def measure(size: int, seed: int) -> dict[str, dict[str, float]]:
    """`size` is the number of problems. A tenth of it shows whether the cost grows in step."""
    report = {}
    for count in (size // 10, size):
        with tempfile.TemporaryDirectory() as folder:
            paths = _write(Path(folder), count, random.Random(seed))
            for path in paths:
                report[f"data check, {count} in {path.suffix}"] = _command("data", "check", str(path))
            workspace, data = f"--workspace={folder}/runs", f"--set=data.train={paths[0]}"
            report[f"run, {count}"] = _command(
                "run", "practice", workspace, data, "--set=data.train_limit=none", "--set=epochs=0"
            )
            _command("stop", "practice", workspace)
    return report


def _write(folder: Path, count: int, rng: random.Random) -> list[Path]:
    rows = [
        {
            "id": f"{n:07d}",
            "question": f"Case {n}. {p.question}",
            "answer": f"${p.answer}.00",
            "solution": p.solution,
        }
        for n, p in enumerate(rng.choices(generate("train"), k=count))
    ]
    grid = [list(rows[0]), *(list(row.values()) for row in rows)]
    paths = [folder / f"problems.{suffix}" for suffix in ("jsonl", "csv", "parquet", "xlsx")]
    paths[0].write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    with paths[1].open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(grid)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), paths[2])
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for cells in grid:
        sheet.append(cells)
    book.save(paths[3])
    return paths


def _command(*words: str) -> dict[str, float]:
    began, peak = time.perf_counter(), 0
    command = psutil.Popen([sys.executable, "-m", "finsd_tui", *words], stdout=subprocess.DEVNULL)
    # Sampled, since the kernel's own peak for a child starts from that of its parent.
    while command.poll() is None:
        time.sleep(0.01)
        peak = max(peak, command.memory_info().rss)
    if command.returncode:
        raise RuntimeError(f"finsd {' '.join(words)} failed")
    return {"seconds": time.perf_counter() - began, "peak_megabytes": peak / 1e6}
