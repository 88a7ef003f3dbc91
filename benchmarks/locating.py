"""How often the practice student finds the first wrong step of its own answers.

The generator knows each problem's right rule and every sum can be checked, so the true step needs no model.
"""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from engine.analysis.item import outcomes, read_attempt
from engine.problems.generator import OPERATORS, Case, generate_cases
from engine.store.items import read_items
from engine.store.workspace import Workspace

_SUM = re.compile(rf"(\d+) ?({'|'.join(map(re.escape, OPERATORS))}) ([1-9]\d*) = (-?\d+)")


def planted_error(case: Case, steps: list[str]) -> tuple[int, str] | None:
    """None where the answer is wrong in some way that was not planted, such as a miscopied number."""
    for number, step in enumerate(steps, 1):
        if step == case.rule(case.wrong):
            return number, "conceptual"
        for left, operator, right, result in _SUM.findall(step):
            if round(OPERATORS[operator](int(left), int(right))) != int(result):
                return number, "arithmetic"
    return None


def located(root: Path, run_id: int) -> dict[str, tuple[int, int]]:
    """For each kind of error, how many diagnoses had both the right step and the right type, of how many."""
    cases, found, seen = generate_cases("train"), Counter[str](), Counter[str]()
    with Workspace(root) as workspace:
        for item in read_items(workspace, "run_id = ? AND split = 'train'", run_id):
            for outcome in outcomes(workspace, item.id):
                attempt = read_attempt(workspace, outcome.id)
                if attempt.diagnosis:
                    truth = planted_error(cases[item.problem.id], attempt.step_texts)
                    kind = truth[1] if truth else "not planted"
                    seen[kind] += 1
                    found[kind] += truth == (attempt.diagnosis.step, attempt.diagnosis.error_type)
    return {kind: (found[kind], seen[kind]) for kind in seen}


def measure(size: int, seed: int) -> dict[str, dict[str, float]]:
    """`size` is how many training problems the base model attempts."""
    settings = (
        "epochs=1",
        f"seed={seed}",
        f"data.train_limit={size}",
        "data.eval_limit=1",
        "window.tokens=1",
    )
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "finsd_tui", "run", "practice", "--workspace", folder, "--wait"]
        subprocess.run(
            [*command, *(f"--set={each}" for each in settings)], check=True, stdout=subprocess.DEVNULL
        )
        counts = located(Path(folder), 1)
    return {kind: {"found": found, "of": seen} for kind, (found, seen) in counts.items()}
