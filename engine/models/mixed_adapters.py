"""Lets each token of one pass have its own adapter, so that a study's arms are sampled together."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from peft.tuners.lora.layer import Linear
from torch import Tensor


class MixedAdapters:
    """The adapters' factors are laid side by side as one wide adapter, and a token keeps its own ranks."""

    def __init__(self, model: Any, names: Sequence[str]) -> None:
        self._layers = [module for module in model.modules() if isinstance(module, Linear)]
        self._names, self._device = list(names), model.device
        self._owners: dict[tuple[tuple[str, int], ...], Tensor] = {}
        self._masks: dict[tuple[tuple[str, int], ...], Tensor] = {}

    @contextmanager
    def in_effect(self) -> Iterator[None]:
        """While it lasts, PEFT's own choice of adapter is ignored."""
        before = [vars(layer).get("forward") for layer in self._layers]
        for layer in self._layers:
            layer.forward = self._forward_for(layer)  # type: ignore[method-assign]
        try:
            yield
        finally:
            for layer, forward in zip(self._layers, before, strict=True):
                del layer.forward
                vars(layer).update({"forward": forward} if forward else {})

    def assign(self, adapters: Sequence[str | None]) -> None:
        """Names each token's adapter for the next pass. None is the base."""
        numbers = [-1 if name is None else self._names.index(name) for name in adapters]
        numbers_N1 = torch.tensor(numbers, device=self._device)[:, None]
        self._masks = {ranks: numbers_N1 == owners_R for ranks, owners_R in self._owners.items()}

    def _forward_for(self, layer: Any) -> Any:
        names = [name for name in self._names if name in layer.lora_A]
        if not names:
            # Not the module itself: assigning that would register a child, and leave PEFT's forward in place.
            return layer.base_layer.__call__
        ranks = tuple((name, layer.r[name]) for name in names)
        owners = [self._names.index(name) for name, rank in ranks for _ in range(rank)]
        self._owners[ranks] = torch.tensor(owners, device=self._device)
        down_IR = torch.cat([layer.lora_A[name].weight for name in names]).T
        up_RO = torch.cat([layer.lora_B[name].weight * layer.scaling[name] for name in names], 1).T
        return partial(self._forward, layer.base_layer, down_IR, up_RO, ranks)

    def _forward(self, base_layer: Any, down_IR: Tensor, up_RO: Tensor, ranks: Any, inputs: Tensor) -> Tensor:
        outputs: Tensor = base_layer(inputs)
        # `where` and not a product: one arm's overflow must not reach the others' tokens.
        low_NR = torch.where(
            self._masks[ranks].to(inputs.device), inputs.flatten(0, -2).to(down_IR.dtype) @ down_IR, 0
        )
        return outputs.add_((low_NR @ up_RO).view_as(outputs))
