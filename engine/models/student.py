"""One run's trainable part: an adapter and its optimiser."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from engine.models.adapter import Adapter
from engine.models.base import WEIGHTS_FILE, BaseModel
from engine.models.speaker import Speaker
from engine.spec.settings import Settings
from engine.store.generations import Policy

_OPTIMISER = "optimizer.safetensors"


class Student:
    def __init__(self, base: BaseModel, name: str, settings: Settings) -> None:
        self.base, self.adapter = base, Adapter(base, name, settings)
        self._optimiser = torch.optim.Adam(self.adapter.parameters, lr=settings.train.learning_rate)
        self._max_grad_norm = settings.train.max_grad_norm
        self.updates = 0

    @property
    def policy(self) -> Policy:
        return self.adapter.policy

    @property
    def trainable(self) -> Speaker:
        """With the adapter on even while it does nothing, so that it gets a gradient."""
        return Speaker(self.base, Policy(self.adapter.name, self.policy.digest))

    def clip_gradient(self) -> float:
        """Returns the gradient's norm before clipping."""
        return float(torch.nn.utils.clip_grad_norm_(self.adapter.parameters, self._max_grad_norm))

    def apply_gradient(self) -> None:
        self._optimiser.step()
        self.updates += 1
        self.adapter.take_snapshot()

    def clear_gradient(self) -> None:
        self._optimiser.zero_grad()

    def save(self, folder: Path) -> None:
        """A plain PEFT adapter, with the optimiser's state beside it."""
        self.base.save_adapter(self.adapter.name, folder)
        state = self._optimiser.state_dict()["state"]
        moments = {f"{index}.{name}": value for index in state for name, value in state[index].items()}
        save_file(moments | {"updates": torch.tensor(self.updates)}, folder / _OPTIMISER)

    def load(self, folder: Path) -> None:
        moments = load_file(folder / _OPTIMISER)
        self.updates = int(moments.pop("updates"))
        state: dict[int, dict[str, torch.Tensor]] = {}
        for key, value in moments.items():
            index, name = key.split(".")
            state.setdefault(int(index), {})[name] = value
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})
        if self.updates:
            self.adapter.load(folder / WEIGHTS_FILE)
