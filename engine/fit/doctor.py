"""Whether a job fits the box, and what to change if not."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.fit.box import Box, find_vllm, no_vllm, uses_vllm
from engine.fit.memory import GIB, Needs, job_needs
from engine.fit.shape import Shape, shape_of
from engine.spec.dotted import flatten
from engine.spec.loading import check
from engine.spec.needs import gpus_needed, other_models
from engine.spec.preset_files import model_source
from engine.spec.settings import Settings

# The card that a GPU run is sized for where there is none to look at.
_USUAL_CARD = 80 * GIB
_REMEDIES: tuple[Mapping[str, int | str], ...] = (
    {"model.context": 16384},
    {"sampler.batch_tokens": 16384},
    {"lora.rank": 8},
    {"lora.targets": "attention"},
    {"model.dtype": "bfloat16"},
    {"sampler.gpus": 1},
    {"sampler.gpus": 2},
    *({"model.gpus": cards} for cards in (2, 4, 8)),
)


@dataclass(frozen=True)
class Fit:
    model: str
    runs: int
    gpus: int
    """0 on the CPU."""
    sampler: str
    needs: Needs
    memory: int
    """On the fullest card, or in the host's memory."""
    available: int
    download: int
    disk: int
    faults: list[str]


def assess(box: Box, runs: Sequence[Settings]) -> Fit:
    """`runs` are those of one job."""
    model, sampler = runs[0].model, runs[0].sampler
    on_gpu = model.device == "cuda" or (model.device == "auto" and bool(box.cards))
    shape = shape_of(model.name, model.revision)
    needs, memory = _memory(runs, on_gpu)
    available = min((card.memory_total for card in box.cards), default=_USUAL_CARD) if on_gpu else box.memory
    download = sum(shape_of(name).stored_bytes for name in other_models(runs) if not _is_here(box, name))
    download += 0 if _is_here(box, model.name) else shape.stored_bytes
    disk = sum(_disk(shape, run) for run in runs)
    gpus = gpus_needed(runs, needs.vllm) if on_gpu else 0
    faults = []
    if gpus > len(box.cards):
        faults.append(f"it needs {gpus} GPU{'s' * (gpus > 1)}, and {len(box.cards)} can be seen")
    if on_gpu and box.torch.endswith("+cpu"):
        faults.append("this torch has no CUDA; install a CUDA build")
    if needs.vllm and not sampler.url and not find_vllm(sampler):
        faults.append(no_vllm(sampler))
    if memory > available:
        remedies = " or ".join(_remedies(box, runs, on_gpu, available)) or "a smaller model, or more cards"
        faults.append(
            f"it needs {memory / GIB:.1f} GiB where there are {available / GIB:.1f}; try {remedies}"
        )
    if download > box.models_free:
        faults.append(f"the weights do not fit in {box.models_folder}; set HF_HOME to a larger disk")
    if disk > box.workspace_free:
        faults.append("the checkpoints do not fit in the workspace; use --workspace, or lower lora.rank")
    chosen = "vllm" if needs.vllm else "torch"
    return Fit(model.name, len(runs), gpus, chosen, needs, memory, available, download, disk, faults)


def _memory(runs: Sequence[Settings], on_gpu: bool) -> tuple[Needs, int]:
    model = runs[0].model
    # On a CPU, `auto` is float32, or else bfloat16 with a packed second copy: four bytes either way.
    value_bytes = 2 if model.dtype == "bfloat16" or (model.dtype == "auto" and on_gpu) else 4
    needs = job_needs(
        shape_of(model.name, model.revision), runs, value_bytes, uses_vllm(runs[0].sampler, on_gpu)
    )
    beside, apart = 0, 0
    for name, cards in other_models(runs).items():
        weights = shape_of(name).parameters * value_bytes
        if cards and on_gpu:
            apart = max(apart, weights // cards + needs.training)
        else:
            beside += weights // model.gpus
    return needs, max(needs.per_card + beside, apart)


def _remedies(box: Box, runs: Sequence[Settings], on_gpu: bool, available: int) -> Iterator[str]:
    """Single changes that would make it fit, the least of each setting."""
    suggested = set()
    for remedy in _REMEDIES:
        [(key, value)] = remedy.items()
        changed = [check(flatten(run.model_dump()) | {key: value}) for run in runs]
        needs, memory = _memory(changed, on_gpu)
        possible = gpus_needed(changed, needs.vllm) <= max(len(box.cards), 1) if on_gpu else "gpus" not in key
        if possible and memory <= available and key not in suggested:
            suggested.add(key)
            yield f"--set {key}={value}"
    if len(runs) > 1 and _memory(runs[:1], on_gpu)[1] <= available:
        yield "more `jobs` in the study"


def _disk(shape: Shape, run: Settings) -> int:
    """A checkpoint is the adapter and Adam's two moments, in float32."""
    copies = 3 + (run.teacher.weights == "ema")
    return run.epochs * 4 * copies * shape.adapter_parameters(run.lora.targets, run.lora.rank)


def _is_here(box: Box, name: str) -> bool:
    snapshots = Path(box.models_folder, f"models--{name.replace('/', '--')}", "snapshots")
    return Path(model_source(name)).is_dir() or any(snapshots.glob("*/*.safetensors"))
