"""The base model that a job loads once, and on which its runs hang their adapters."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psutil
import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict
from peft.tuners.lora import LoraLayer
from safetensors.torch import save_file
from transformers import AutoTokenizer
from transformers.modeling_layers import GradientCheckpointingLayer
from transformers.pytorch_utils import Conv1D

from engine.models.block_attention import BLOCK_ATTENTION
from engine.models.chat import Chat
from engine.models.expert_lora import keep_expert_updates_apart
from engine.models.head import Head
from engine.models.kept_states import KeptStates
from engine.models.loading import automatic_dtype, choose_device, folder_digest, hub_commit, load_model
from engine.models.packed_linear import pack_linear_layers
from engine.models.slot_trial import gives_the_models_own_logits
from engine.spec.preset_files import model_source
from engine.spec.settings import LoraSettings, ModelSettings
from engine.store.generations import Policy

WEIGHTS_FILE = "adapter_model.safetensors"
_TARGETS = {"attention": "attn|attention", "experts": "attn|attention|expert", "all": ""}


class BaseModel:
    def __init__(self, settings: ModelSettings, cards: range | None = None) -> None:
        """`cards` are among those that the job was given."""
        self.source, self.device = model_source(settings.name), choose_device(settings.device)
        self.commit = hub_commit(self.source, settings.revision)
        self.revision = self.commit or folder_digest(Path(self.source))
        self._cards = cards or range(settings.gpus)
        self.model, self.shape = load_model(self.source, self.commit, settings, self.device, self._cards)
        self.dtype = str(self.model.dtype).removeprefix("torch.")
        tokenizer = AutoTokenizer.from_pretrained(
            self.source, revision=self.commit, trust_remote_code=settings.trust_remote_code
        )
        config = self.model.config.get_text_config()
        stops = (self.model.generation_config.eos_token_id, config.eos_token_id, tokenizer.eos_token_id)
        stop_ids = (
            id for ids in stops if ids is not None for id in (ids if isinstance(ids, list) else [ids])
        )
        self.chat = Chat(tokenizer, stop_ids, settings.reasoning)
        self.context = min(self.shape.context, settings.context or self.shape.context)
        self.takes_our_attention = gives_the_models_own_logits(self.model)
        if self.device == "cpu" and self.dtype == automatic_dtype("cpu") == "bfloat16":
            pack_linear_layers(self.model)
            if self.takes_our_attention:
                self.model.config._attn_implementation = BLOCK_ATTENTION
        self.head = Head(self.model)
        self.frozen_states = KeptStates()
        self.vocabulary: int = self.model.get_output_embeddings().weight.shape[0]
        self._linear_layers = [
            name
            for name, module in self.model.named_modules()
            if isinstance(module, torch.nn.Linear | Conv1D)
            and module is not self.model.get_output_embeddings()
        ]
        self._expert_stacks = [
            name for name, p in self.model.named_parameters() if "expert" in name and p.ndim == 3
        ]
        self._layers = [
            module for module in self.model.modules() if isinstance(module, GradientCheckpointingLayer)
        ]
        if self.model.supports_gradient_checkpointing:
            self.model.activation_checkpointing_enable()
        self._peft: Any = None
        self.has_expert_adapters = False

    def add_adapter(self, name: str, lora: LoraSettings, seed: int) -> Any:
        """Returns the PEFT model, in which the adapter goes by `name`."""
        pattern = _TARGETS["all" if self.shape.experts == 1 and lora.targets == "experts" else lora.targets]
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
        keep_expert_updates_apart(self.model)
        self.has_expert_adapters |= bool(stacks)
        for layer in self.model.modules():
            if isinstance(layer, LoraLayer):
                # Autocast rounds the adapter for its product. PEFT would keep a float32 copy of each input.
                layer.cast_input_dtype_enabled = False
        self._peft.eval()
        return self._peft

    def adapter_parameters(self, name: str) -> dict[str, Any]:
        return {key: p for key, p in self._peft.named_parameters() if name in key.split(".")}

    def save_adapter(self, name: str, folder: Path, weights_file: str = WEIGHTS_FILE) -> None:
        """In the layout that PEFT and vLLM load."""
        self._peft.peft_config[name].save_pretrained(folder)
        its_own = {key: p.detach() for key, p in self.adapter_parameters(name).items()}
        weights = get_peft_model_state_dict(self._peft, its_own, name, save_embedding_layers=False)
        save_file(weights, folder / weights_file, metadata={"format": "pt"})

    @contextmanager
    def using(self, policy: Policy) -> Iterator[Any]:
        """Gives the model with that policy's weights in effect."""
        with ExitStack() as stack:
            if self._peft and policy.adapter is None:
                stack.enter_context(self._peft.disable_adapter())
            elif self._peft and self._peft.active_adapter != policy.adapter:
                self._peft.set_adapter(policy.adapter)
            if self.dtype == "bfloat16":
                stack.enter_context(torch.autocast(self.device, torch.bfloat16))
            yield self.model

    def checkpoint_if_needed(self, tokens: int) -> None:
        """Layers checkpoint only in training mode. Theirs alone is set, so dropout inside them stays off."""
        whole = self.shape.activation_bytes(tokens, self.model.dtype.itemsize, checkpointed=False)
        needed = 2 * whole > self.free_bytes()
        for layer in self._layers:
            layer.training = needed

    def free_bytes(self) -> int:
        if self.device == "cpu":
            return psutil.virtual_memory().available
        held = (torch.cuda.memory_reserved(card) - torch.cuda.memory_allocated(card) for card in self._cards)
        return len(self._cards) * min(
            torch.cuda.mem_get_info(card)[0] + spare for card, spare in zip(self._cards, held, strict=True)
        )


def _suffixes(names: list[str]) -> list[str]:
    """Each name from its layer's number on, which is how PEFT matches it in every layer."""
    return sorted({re.sub(r"^.*?\.\d+\.", "", name) for name in names})
