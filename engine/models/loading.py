"""Reads a model's weights onto its cards, in a form that trains correctly."""

import hashlib
import logging
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.utils.hub import cached_file, extract_commit_hash
from transformers.utils.quantization_config import Mxfp4Config

from engine.errors import UserError
from engine.fit.shape import Shape
from engine.models.block_attention import BLOCK_ATTENTION
from engine.spec.settings import ModelSettings


def choose_device(wish: str) -> str:
    if wish != "cpu" and torch.cuda.is_available():
        return "cuda"
    if wish == "cuda":
        raise UserError("model.device is cuda, but torch sees no GPU; install a CUDA build of torch")
    if wish == "auto":
        logging.getLogger(__name__).warning("torch sees no GPU, so this runs on the CPU")
    return "cpu"


def automatic_dtype(device: str, is_tiny: bool = False) -> str:
    """Where a processor has no bfloat16 instructions, it is many times slower than float32."""
    is_faster = device == "cuda" or (torch.cpu._is_avx512_bf16_supported() and not is_tiny)
    return "bfloat16" if is_faster else "float32"


def hub_commit(source: str, revision: str | None) -> str | None:
    """None for a folder."""
    if Path(source).is_dir():
        return None
    return extract_commit_hash(cached_file(source, "config.json", revision=revision), None)


def folder_digest(folder: Path) -> str:
    """A local model has no commit, so its contents stand for one."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in (".safetensors", ".json", ".jinja", ".py"):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{digest.hexdigest()[:32]}"


def load_model(
    source: str, commit: str | None, settings: ModelSettings, device: str, cards: range
) -> tuple[Any, Shape]:
    origin: dict[str, Any] = {"revision": commit, "trust_remote_code": settings.trust_remote_code}
    config = AutoConfig.from_pretrained(source, **origin)
    shape, options = Shape.of(config.to_dict()), _placement(device, cards)
    dtype = automatic_dtype(device, shape.is_tiny) if settings.dtype == "auto" else settings.dtype
    if shape.packed:
        # The packed kernels have no backward pass, so gradients would skip the experts without a word.
        options["quantization_config"] = Mxfp4Config(dequantize=True)
    if shape.experts > 1:
        # Left to choose, transformers gives the teacher's pass another kernel than the student's.
        options["experts_implementation"] = "grouped_mm"
    model: Any = AutoModelForCausalLM.from_pretrained(
        source, dtype=dtype, use_safetensors=True, **origin, **options
    )
    require_gradients(model, source)
    if {"cpu", "disk"} & set(getattr(model, "hf_device_map", {}).values()) and device == "cuda":
        raise UserError(
            f"out of memory while loading: {source} does not fit on {len(cards)} cards; give it more"
        )
    if config.model_type == "gpt_oss":
        model.config._attn_implementation = BLOCK_ATTENTION
    if shape.packed:
        # Unpacking gives bfloat16 whatever was asked for.
        for parameter in model.parameters():
            parameter.data = parameter.data.to(getattr(torch, dtype))
    return model.requires_grad_(False), shape


def require_gradients(model: Any, source: str) -> None:
    quantizer = getattr(model, "hf_quantizer", None)
    still_packed = any(type(module).__name__.startswith("Mxfp4") for module in model.modules())
    if still_packed or (quantizer and not quantizer.is_trainable):
        raise UserError(f"{source} is quantised in a way that passes no gradients; use unquantised weights")


def _placement(device: str, cards: range) -> dict[str, Any]:
    if device == "cpu" or len(cards) == 1:
        return {"device_map": "cpu" if device == "cpu" else cards[0]}
    return {
        "device_map": "balanced",
        "max_memory": {card: torch.cuda.mem_get_info(card)[0] for card in cards},
    }
