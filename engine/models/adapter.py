"""A LoRA adapter on the shared base model."""

import hashlib
from pathlib import Path

from peft import set_peft_model_state_dict
from safetensors.torch import load_file

from engine.models.base import BaseModel
from engine.spec.settings import Settings
from engine.store.generations import BASE, Policy


class Adapter:
    def __init__(self, base: BaseModel, name: str, settings: Settings) -> None:
        self.name, self._peft = name, base.add_adapter(name, settings.lora, settings.seed)
        self.config = self._peft.peft_config[name]
        self.parameters = list(base.adapter_parameters(name).values())
        self.policy = BASE
        """What samples for it: the base until it has changed, since a new adapter does nothing."""

    def take_snapshot(self) -> None:
        targets = sorted([*self.config.target_modules, *(self.config.target_parameters or ())])
        digest = hashlib.sha256(f"{self.config.lora_alpha}/{self.config.r} {targets}".encode())
        for parameter in self.parameters:
            digest.update(parameter.detach().cpu().numpy())
        self.policy = Policy(self.name, digest.hexdigest()[:32])

    def load(self, path: Path) -> None:
        set_peft_model_state_dict(self._peft, load_file(path), adapter_name=self.name)
        self.take_snapshot()
