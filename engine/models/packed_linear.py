"""Frozen bfloat16 layers on a CPU, with weights laid out once for oneDNN and not again at each product."""

from functools import partial
from typing import Any

import psutil
import torch
from torch import Tensor

_USUAL_ROWS = 64
# The packed weights are a second copy, which is worth its memory only where that is plentiful.
_MOST_OF_FREE_MEMORY = 0.3


def pack_linear_layers(model: Any) -> None:
    layers = [module for module in model.modules() if type(module) is torch.nn.Linear]
    if (
        sum(layer.weight.nbytes for layer in layers)
        > _MOST_OF_FREE_MEMORY * psutil.virtual_memory().available
    ):
        return
    for layer in layers:
        packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight, _USUAL_ROWS)
        layer.forward = partial(_forward, layer.weight, packed, layer.bias)  # type: ignore[method-assign]


def _forward(weight: Tensor, packed: Tensor, bias: Tensor | None, inputs: Tensor) -> Any:
    if inputs.requires_grad and torch.is_grad_enabled():
        return _Product.apply(inputs, weight, packed, bias)  # type: ignore[no-untyped-call]
    return _product(inputs, packed, bias)


def _product(inputs: Tensor, packed: Tensor, bias: Tensor | None) -> Any:
    return torch.ops.mkldnn._linear_pointwise.default(inputs.bfloat16(), packed, bias, "none", [], "")


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, packed: Tensor, bias: Tensor | None) -> Any:
        context.weight = weight
        return _product(inputs, packed, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return gradient @ context.weight, None, None, None
