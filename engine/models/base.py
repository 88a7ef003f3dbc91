"""The base model that a job loads once, and on which its runs hang their adapters."""

import hashlib
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.pytorch_utils import Conv1D
from transformers.utils.hub import cached_file, extract_commit_hash

from engine.errors import UserError
from engine.models.chat import Chat
from engine.models.head import Head
from engine.spec.preset_files import PRACTICE_MODEL
from engine.spec.settings import LoraSettings, ModelSettings
from engine.store.generations import Policy, Tokens

PRACTICE_FOLDER = Path(__file__).with_name("practice")
_TARGETS = {"attention": "attn|attention", "experts": "attn|attention|expert", "all": ""}


class BaseModel:
    def __init__(self, settings: ModelSettings, cards: range | None = None) -> None:
        """`cards` are among those that the job was given."""
        source = str(PRACTICE_FOLDER) if settings.name == PRACTICE_MODEL else settings.name
        self.device = _choose_device(settings.device)
        automatic = "bfloat16" if self.device == "cuda" else "float32"
        self.dtype = automatic if settings.dtype == "auto" else settings.dtype
        self.commit = None if Path(source).is_dir() else _hub_commit(source, settings.revision)
        self.revision = self.commit or _folder_digest(Path(source))
        trust = {"revision": self.commit, "trust_remote_code": False}
        self.model: Any = AutoModelForCausalLM.from_pretrained(
            source,
            dtype=self.dtype,
            **_placement(self.device, cards or range(settings.gpus)),
            use_safetensors=True,
            **trust,
        )
        quantizer = getattr(self.model, "hf_quantizer", None)
        if quantizer and not quantizer.is_trainable:
            raise UserError(
                f"{settings.name} is quantised in a way that passes no gradients; use unquantised weights"
            )
        tokenizer = AutoTokenizer.from_pretrained(source, **trust)
        config = self.model.config.get_text_config()
        stops = (self.model.generation_config.eos_token_id, config.eos_token_id, tokenizer.eos_token_id)
        self.chat = Chat(
            tokenizer, (id for ids in stops if ids is not None for id in torch.tensor(ids).view(-1).tolist())
        )
        allowed = getattr(config, "max_position_embeddings", None) or tokenizer.model_max_length
        self.context: int = min(allowed, settings.context or allowed)
        self._linear_layers = [
            name
            for name, module in self.model.named_modules()
            if isinstance(module, torch.nn.Linear | Conv1D)
            and module is not self.model.get_output_embeddings()
        ]
        self._expert_stacks = [
            name for name, p in self.model.named_parameters() if "expert" in name and p.ndim == 3
        ]
        self._peft: Any = None
        self.model.requires_grad_(False)
        self.head = Head(self.model)
        self.vocabulary: int = self.model.get_output_embeddings().weight.shape[0]

    def add_adapter(self, name: str, lora: LoraSettings, seed: int) -> Any:
        """Returns the PEFT model, in which the adapter goes by `name`."""
        is_dense = not self._expert_stacks and not any("expert" in name for name in self._linear_layers)
        pattern = _TARGETS["all" if is_dense and lora.targets == "experts" else lora.targets]
        layers, stacks = (
            [n for n in names if re.search(pattern, n)]
            for names in (self._linear_layers, self._expert_stacks)
        )
        config = LoraConfig(
            r=lora.rank,
            lora_alpha=lora.alpha,
            target_modules=_suffixes(layers),
            target_parameters=_suffixes(stacks) or None,
            fan_in_fan_out=any(isinstance(module, Conv1D) for module in self.model.modules()),
            task_type="CAUSAL_LM",
        )
        torch.manual_seed(seed)
        if self._peft is None:
            self._peft = get_peft_model(self.model, config, adapter_name=name, revision=self.commit)
        else:
            config.base_model_name_or_path, config.revision = self.model.name_or_path, self.commit
            self._peft.add_adapter(name, config)
        self._peft.eval()
        return self._peft

    @contextmanager
    def using(self, policy: Policy) -> Iterator[Any]:
        """Gives the model with that policy's weights in effect."""
        if self._peft is None:
            yield self.model
        elif policy.adapter is None:
            with self._peft.disable_adapter():
                yield self.model
        else:
            if self._peft.active_adapter != policy.adapter:
                self._peft.set_adapter(policy.adapter)
            yield self.model


@dataclass(frozen=True)
class Speaker:
    """A loaded model with one policy's weights in effect."""

    base: BaseModel
    policy: Policy

    def states(self, rows: Sequence[tuple[Tokens, Tokens]]) -> torch.Tensor:
        with self.base.using(self.policy):
            return self.base.head.inputs(rows)


def _placement(device: str, cards: range) -> dict[str, Any]:
    if device == "cpu" or len(cards) == 1:
        return {"device_map": "cpu" if device == "cpu" else cards[0]}
    return {"device_map": "auto", "max_memory": {card: torch.cuda.mem_get_info(card)[0] for card in cards}}


def _choose_device(wish: str) -> str:
    if wish != "cpu" and torch.cuda.is_available():
        return "cuda"
    if wish == "cuda":
        raise UserError("model.device is cuda, but torch sees no GPU; install a CUDA build of torch")
    if wish == "auto":
        logging.getLogger(__name__).warning("torch sees no GPU, so this runs on the CPU")
    return "cpu"


def _suffixes(names: list[str]) -> list[str]:
    """Each name from its layer's number on, which is how PEFT matches it in every layer."""
    return sorted({re.sub(r"^.*?\.\d+\.", "", name) for name in names})


def _hub_commit(name: str, revision: str | None) -> str | None:
    return extract_commit_hash(cached_file(name, "config.json", revision=revision), None)


def _folder_digest(folder: Path) -> str:
    """A local model has no commit, so its contents stand for one."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in (".safetensors", ".json", ".jinja"):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{digest.hexdigest()[:32]}"
