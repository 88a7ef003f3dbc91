"""Applies expert LoRA as a product of its own, as vLLM does.

PEFT adds the update to a copy of the expert stack, where bfloat16 rounds a small one away. The adapter's
parameters, and the files that they are saved in, are still PEFT's.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from peft.tuners.lora.layer import ParamWrapper
from torch import Tensor
from transformers.integrations.moe import ExpertsInterface

_IMPLEMENTATION = "finsd_lora"


def keep_expert_updates_apart(model: Any) -> None:
    for wrapper in model.modules():
        if isinstance(wrapper, ParamWrapper):
            experts: Any = wrapper.get_base_layer()
            if getattr(experts, "has_gate", False) and not experts.has_post_expert_norm:
                experts.lora_factors = {}
                wrapper._activate_lora = partial(_hand_over_factors, wrapper)  # type: ignore[method-assign]
                model.config._experts_implementation = _IMPLEMENTATION


@contextmanager
def _hand_over_factors(wrapper: Any, active_adapters: list[str]) -> Iterator[None]:
    factors, count = wrapper.get_base_layer().lora_factors, wrapper.num_experts
    for name in set(active_adapters) & set(wrapper.lora_A):
        # PEFT stacks the experts slowest in A and fastest in B.
        down_ERI = wrapper.lora_A[name].weight.unflatten(0, (count, -1))
        up_ORE = wrapper.lora_B[name].weight.unflatten(1, (-1, count)) * wrapper.scaling[name]
        factors[wrapper.parameter_name] = list(zip(down_ERI.unbind(0), up_ORE.unbind(2), strict=True))
    try:
        yield
    finally:
        factors.pop(wrapper.parameter_name, None)


def _experts_forward(experts: Any, hidden_NH: Tensor, chosen_NK: Tensor, weights_NK: Tensor) -> Tensor:
    def project(name: str, expert: int, inputs: Tensor) -> Tensor:
        weight: Tensor = (
            getattr(experts, name)[expert] if experts.is_transposed else getattr(experts, name)[expert].T
        )
        if name in experts.lora_factors:
            down_RI, up_OR = experts.lora_factors[name][expert]
            update = (inputs.to(down_RI.dtype) @ down_RI.T @ up_OR.T).to(inputs.dtype)
        else:
            update = inputs.new_zeros(len(inputs), weight.shape[1])
        # Added inside the product, the update is there before the result is rounded.
        outputs: Tensor = torch.addmm(update, inputs, weight)
        return outputs.add(getattr(experts, f"{name}_bias")[expert]) if experts.has_bias else outputs

    sorted_S, order_S = chosen_NK.flatten().sort(stable=True)
    groups = hidden_NH[order_S // chosen_NK.shape[1]].split(sorted_S.bincount().tolist())
    outputs = [
        project("down_proj", expert, experts._apply_gate(project("gate_up_proj", expert, inputs)))
        for expert, inputs in enumerate(groups)
        if len(inputs)
    ]
    outputs_NKH: Tensor = torch.cat(outputs)[order_S.argsort()].unflatten(0, chosen_NK.shape)
    return (outputs_NKH * weights_NK[..., None]).sum(1).to(hidden_NH.dtype)


ExpertsInterface.register(_IMPLEMENTATION, _experts_forward)
