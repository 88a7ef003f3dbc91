"""`python -m benchmarks NAME [--size N] [--seed N] [--model M] [--json]`."""

import argparse
import json
import os
import tempfile
from importlib import import_module
from pathlib import Path

_DEFAULT_SIZES = {
    "step": 4,
    "generate": 32,
    "study": 4,
    "commands": 238,
    "app": 100_000,
    "browse": 2380,
    "problems": 100_000,
    "records": 8,
    "locating": 1000,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("name", choices=_DEFAULT_SIZES)
    parser.add_argument("--size", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", action="store_true")
    parser.add_argument(
        "--model", help="a name, a folder, or random:NAME for a shape in engine/fit/shapes.toml"
    )
    parser.add_argument("--layers", type=int, help="gives a random model fewer layers than its shape has")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if given.model:
            # By the environment, since each side runs in a process of its own.
            os.environ["FINSD_BENCHMARK_MODEL"] = _model(given.model, given.layers, folder)
        size = given.size or _DEFAULT_SIZES[given.name]
        report = import_module(f"benchmarks.{given.name}").measure(size, given.seed)
    if given.json:
        print(json.dumps(report))
        return
    for case, figures in report.items():
        if isinstance(figures, dict):
            print(case, *(f"  {name:<20}{value:10.4g}" for name, value in figures.items()), sep="\n")
        else:
            print(f"{case:<22}{figures:10.3g}")


def _model(wish: str, layers: int | None, folder: str) -> str:
    if not wish.startswith("random:"):
        return wish
    from benchmarks.random_model import save_random_model
    from benchmarks.sides import apart

    apart(save_random_model, wish.removeprefix("random:"), layers, Path(folder))
    return folder


if __name__ == "__main__":
    main()
