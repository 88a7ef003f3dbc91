"""`python -m benchmarks NAME [--size N] [--seed N] [--json]`."""

import argparse
import json
from importlib import import_module

_DEFAULT_SIZES = {
    "step": 4,
    "generate": 32,
    "study": 4,
    "commands": 238,
    "app": 100_000,
    "browse": 2380,
    "locating": 1000,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("name", choices=_DEFAULT_SIZES)
    parser.add_argument("--size", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    report = import_module(f"benchmarks.{given.name}").measure(
        given.size or _DEFAULT_SIZES[given.name], given.seed
    )
    if given.json:
        print(json.dumps(report))
        return
    for case, figures in report.items():
        if isinstance(figures, dict):
            print(case, *(f"  {name:<20}{value:10.4g}" for name, value in figures.items()), sep="\n")
        else:
            print(f"{case:<22}{figures:10.3g}")


if __name__ == "__main__":
    main()
