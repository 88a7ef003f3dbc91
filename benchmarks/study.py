"""Four arms of two epochs, from the command to the last record.

The arms need no critique, which the peer cannot constrain: every problem is trained on, from its first token.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.sides import Figures, apart, model_name, timed, verdict
from engine.problems.grading import grade
from engine.spec.data import load_data
from engine.spec.settings import Settings
from engine.spec.study import load_study
from engine.spec.templates import fill
from engine.store.workspace import Workspace

_STUDY = """
preset = "smollm2"
model.name = "{model}"
seed = {seed}
data = {{ train_limit = {size}, eval_limit = {held_out} }}
sampler.backend = "torch"
train.on = "all"
window.start = "beginning"
eval.max_tokens = 128
[arms]
reference = {{ hint.source = "reference" }}
placebo = {{ hint.source = "placebo" }}
solution = {{ hint.source = "solution" }}
forward = {{ hint.source = "reference", loss.divergence = "forward_kl" }}
"""


def measure(size: int, seed: int) -> dict[str, Any]:
    """`size` is the number of training problems, a multiple of four. Twice as many are held out."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "study.toml")
        path.write_text(_STUDY.format(model=model_name(), seed=seed, size=size, held_out=2 * size))
        ours, study = _ours(path), load_study(str(path))
    assert study
    began = time.perf_counter()
    peer = apart(_peer, [planned.settings for planned in study.runs])
    return verdict(ours, {"TRL and transformers": peer | {"seconds": time.perf_counter() - began}})


def _ours(study: Path) -> Figures:
    """Its tokens are those that each arm was given, shared or not, with the base evaluation counted once."""
    root, began, peak = study.with_name("runs"), time.perf_counter(), 0
    command = subprocess.Popen(
        [sys.executable, "-m", "finsd_tui", "run", study, "-w", root, "--wait"], stdout=subprocess.DEVNULL
    )
    with Workspace(root) as workspace:
        while command.returncode is None:
            with suppress(psutil.Error):
                if pid := workspace.value("SELECT pid FROM jobs"):
                    peak = max(peak, psutil.Process(pid).memory_info().rss)
            with suppress(subprocess.TimeoutExpired):
                command.wait(0.2)
    seconds = time.perf_counter() - began
    if command.returncode:
        raise RuntimeError("the study failed")
    with Workspace(root) as workspace:
        tokens = workspace.value(
            """SELECT sum(tokens) + (SELECT sum(tokens) FROM windows) FROM attempts
               JOIN items ON items.id = item_id WHERE run_id = 1 OR checkpoint > 0 OR split = 'train'"""
        )
    return {"seconds": seconds, "tokens": tokens, "peak_megabytes": peak / 1e6}


def _peer(arms: list[Settings]) -> Figures:
    return timed(lambda: sum(_peer_arm(settings, with_base=settings is arms[0]) for settings in arms))


def _peer_arm(settings: Settings, with_base: bool) -> float:
    from benchmarks import peers

    (model, tokenizer), problems = peers.load_peer(), load_data(settings).splits

    def prompts(split: str) -> list[str]:
        return [
            peers.rendered(tokenizer, fill(settings.prompts.attempt, problem=p.statement))
            for p in problems[split]
        ]

    def answer(split: str) -> float:
        replies = peers.generate(model.eval(), tokenizer, prompts(split), settings)
        for reply, problem in zip(replies, problems[split], strict=True):
            grade(tokenizer.decode(reply), problem.answer)
        return sum(map(len, replies))

    rows = [
        (prompt, _hint(settings, p)) for prompt, p in zip(prompts("train"), problems["train"], strict=True)
    ]
    tokens = answer("eval") if with_base else 0
    for _ in range(settings.epochs):
        tokens += answer("train")
        trainer = peers.sdft_trainer(model, tokenizer, rows, settings, settings.train.items_per_step)
        tokens += peers.train(trainer)
        model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
        tokens += answer("eval")
    return tokens


def _hint(settings: Settings, problem: Any) -> str:
    solution = fill(settings.prompts.solution, solution=problem.solution)
    hints = {"reference": problem.hint, "placebo": settings.hint.placebo, "solution": solution}
    return fill(settings.prompts.hint_at_step, hint=hints[settings.hint.source])
