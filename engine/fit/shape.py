"""A model's size, from its configuration alone. It takes the model for a gated transformer, as most are."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from engine.errors import UserError
from engine.spec.preset_files import model_source

# Four bits a weight, and a byte of scale for each 32.
_MXFP4_BYTES = 4.25 / 8


@dataclass(frozen=True)
class Shape:
    layers: int
    hidden: int
    heads: int
    kv_heads: int
    head_dim: int
    intermediate: int
    experts: int
    active_experts: int
    vocabulary: int
    context: int
    tied: bool
    packed: bool

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        text = {key: value for key, value in config.get("text_config", config).items() if value is not None}
        hidden = text.get("hidden_size") or text["n_embd"]
        heads = text.get("num_attention_heads") or text["n_head"]
        return cls(
            layers=text.get("num_hidden_layers") or text["n_layer"],
            hidden=hidden,
            heads=heads,
            kv_heads=text.get("num_key_value_heads", heads),
            head_dim=text.get("head_dim", hidden // heads),
            intermediate=text.get("moe_intermediate_size", text.get("intermediate_size", 4 * hidden)),
            experts=text.get("num_local_experts", text.get("num_experts", 1)),
            active_experts=text.get("num_experts_per_tok", 1),
            vocabulary=text["vocab_size"],
            context=text.get("max_position_embeddings", text.get("n_positions", 32768)),
            tied=text.get("tie_word_embeddings", False),
            packed=(config.get("quantization_config") or {}).get("quant_method") == "mxfp4",
        )

    @property
    def _expert_parameters(self) -> int:
        return self.layers * self.experts * 3 * self.hidden * self.intermediate

    @property
    def parameters(self) -> int:
        attention = self.layers * self.hidden * 2 * (self.heads + self.kv_heads) * self.head_dim
        return attention + self._expert_parameters + (2 - self.tied) * self.vocabulary * self.hidden

    @property
    def is_tiny(self) -> bool:
        """So small that its time goes on overheads, which neither bfloat16 nor a second thread helps with."""
        return self.parameters < 10_000_000

    @property
    def stored_bytes(self) -> int:
        """On disk, and in vLLM. The trainer unpacks MXFP4."""
        return int(2 * self.parameters - self.packed * (2 - _MXFP4_BYTES) * self._expert_parameters)

    @property
    def cache_bytes_per_token(self) -> int:
        """In 16 bits, and as if no layer had a sliding window."""
        return 2 * 2 * self.layers * self.kv_heads * self.head_dim

    def adapter_parameters(self, targets: str, rank: int) -> int:
        attention = 4 * self.hidden + 2 * (self.heads + self.kv_heads) * self.head_dim
        experts = self.experts * (2 * self.hidden + 3 * self.intermediate + self.hidden * (self.experts == 1))
        return self.layers * rank * (attention + experts * (targets != "attention"))

    def activation_bytes(self, tokens: int, value_bytes: int, checkpointed: bool) -> int:
        """Of one training pass. The counts of tensors are rough, and on the high side."""
        width = (
            6 * self.hidden
            + 4 * self.heads * self.head_dim
            + self.active_experts * (3 * self.hidden + 8 * self.intermediate)
        )
        # Norms keep float32 copies.
        layer = tokens * width * (value_bytes + 1)
        return (
            layer + self.layers * tokens * self.hidden * value_bytes if checkpointed else self.layers * layer
        )


def known_configs() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("shapes.toml").read_text(encoding="utf-8"))


@cache
def shape_of(name: str, revision: str | None = None) -> Shape:
    """Fetches at most the model's config.json."""
    if name in (known := known_configs()):
        return Shape.of(known[name])
    path = Path(model_source(name), "config.json")
    try:
        if not path.parent.is_dir():
            from huggingface_hub import hf_hub_download

            path = Path(hf_hub_download(name, path.name, revision=revision))
        return Shape.of(json.loads(path.read_bytes()))
    except Exception as error:
        raise UserError(
            f"cannot size {name}: its config.json was not to be had, or is of an unknown kind"
        ) from error
