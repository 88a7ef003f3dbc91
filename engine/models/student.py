"""One run's trainable part: a LoRA adapter on the shared base model, and its optimiser."""

import hashlib
import os
import shutil
from pathlib import Path

import torch
from peft import get_peft_model_state_dict, set_peft_model_state_dict
from safetensors.torch import load_file, save_file

from engine.models.base import BaseModel
from engine.spec.settings import Settings
from engine.store.generations import BASE, Policy

_WEIGHTS, _OPTIMISER = "adapter_model.safetensors", "optimizer.safetensors"


class Student:
    def __init__(self, base: BaseModel, name: str, settings: Settings) -> None:
        self._peft = base.add_adapter(name, settings.lora, settings.seed)
        self._name = name
        self.parameters = [p for key, p in self._peft.named_parameters() if name in key.split(".")]
        self._optimiser = torch.optim.Adam(self.parameters, lr=settings.train.learning_rate)
        self._max_grad_norm = settings.train.max_grad_norm
        self.updates = 0
        self.policy = BASE
        """What samples for the student: the base until an update, since a new adapter changes nothing."""

    @property
    def trainable(self) -> Policy:
        return Policy(self._name, self.policy.digest)

    def clip_gradient(self) -> float:
        """Returns the gradient's norm before clipping."""
        return float(torch.nn.utils.clip_grad_norm_(self.parameters, self._max_grad_norm))

    def apply_gradient(self) -> None:
        self._optimiser.step()
        self.updates += 1
        self._take_snapshot()

    def clear_gradient(self) -> None:
        self._optimiser.zero_grad()

    def save(self, folder: Path) -> None:
        """Writes a plain PEFT adapter and the optimiser's state. The folder appears whole or not at all."""
        partial = folder.with_name(f".{folder.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        self._peft.peft_config[self._name].save_pretrained(partial)
        weights = get_peft_model_state_dict(self._peft, adapter_name=self._name, save_embedding_layers=False)
        save_file(weights, partial / _WEIGHTS, metadata={"format": "pt"})
        state = self._optimiser.state_dict()["state"]
        moments = {f"{index}.{name}": value for index in state for name, value in state[index].items()}
        save_file(moments | {"updates": torch.tensor(self.updates)}, partial / _OPTIMISER)
        for path in (*partial.iterdir(), partial):
            _flush(path)
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)
        _flush(folder.parent)

    def load(self, folder: Path) -> None:
        set_peft_model_state_dict(self._peft, load_file(folder / _WEIGHTS), adapter_name=self._name)
        moments = load_file(folder / _OPTIMISER)
        self.updates = int(moments.pop("updates"))
        state: dict[int, dict[str, torch.Tensor]] = {}
        for key, value in moments.items():
            index, name = key.split(".")
            state.setdefault(int(index), {})[name] = value
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})
        if self.updates:
            self._take_snapshot()

    def _take_snapshot(self) -> None:
        config = self._peft.peft_config[self._name]
        digest = hashlib.sha256(f"{config.lora_alpha}/{config.r} {sorted(config.target_modules)}".encode())
        for parameter in self.parameters:
            digest.update(parameter.detach().cpu().numpy())
        self.policy = Policy(self._name, digest.hexdigest()[:32])


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
