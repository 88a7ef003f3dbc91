"""What a job needs, beside what the box has."""

from rich.text import Text

from engine.fit.box import Box
from engine.fit.doctor import Fit
from engine.fit.memory import GIB
from finsd_tui.views.blocks import Block, Heading, Paragraph, labelled
from finsd_tui.views.gpus import card_summary
from finsd_tui.views.numbers import counted
from finsd_tui.views.text import literal


def gib(size: int) -> str:
    return f"{size / GIB:.1f} GiB" if size >= GIB / 10 else f"{size / 2**20:.0f} MiB"


def box_blocks(box: Box, vllm: str | None) -> list[Block]:
    cards = [
        labelled("GPU", Text.assemble(f"{gib(card.memory_total)}  ", card_summary(card)))
        for card in box.cards
    ]
    return [
        Heading("This machine"),
        *(cards or [labelled("GPU", "none")]),
        labelled("Memory", gib(box.memory)),
        labelled(
            "Disk", f"{gib(box.workspace_free)} free for the workspace, {gib(box.models_free)} for models"
        ),
        labelled("torch", box.torch),
        labelled("vLLM", vllm or "not found, so sampling on a GPU is far slower; see sampler.vllm"),
    ]


def fit_blocks(fit: Fit, jobs: int) -> list[Block]:
    needs = fit.needs
    parts = {
        "weights": needs.weights,
        "adapters": needs.adapters,
        "training": needs.training,
        fit.sampler: needs.sampling,
    }
    return [
        Heading(f"{counted(jobs, 'job')} of {counted(fit.runs, 'run')} on {fit.model}"),
        labelled("Memory", _memory(fit)),
        labelled("", ", ".join(f"{name} {size / GIB:.1f}" for name, size in parts.items())),
        labelled("Disk", f"{gib(fit.download)} to download, {gib(fit.disk * jobs)} of checkpoints"),
        *map(Paragraph, _faults(fit) or [Text("✓ by this estimate, it fits", "green")]),
    ]


def fit_lines(fit: Fit) -> list[Text]:
    disk = f"{gib(fit.download)} to download" if fit.download else f"{gib(fit.disk)} of disk"
    return _faults(fit) or [Text(f"✓ needs {_memory(fit)}; {disk}", "green")]


def _memory(fit: Fit) -> str:
    where = f"on {'each of ' * (fit.gpus > 1)}{counted(fit.gpus, 'GPU')}" if fit.gpus else "on the CPU"
    return f"{fit.memory / GIB:.1f} of {gib(fit.available)} {where}, sampling with {fit.sampler}"


def _faults(fit: Fit) -> list[Text]:
    return [literal(f"✗ {fault}", "red") for fault in fit.faults]
