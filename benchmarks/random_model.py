"""A model of a real shape with random weights, for a GPU box that cannot download one."""

from pathlib import Path

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from engine.fit.shape import known_configs
from engine.models.loading import choose_device
from engine.spec.preset_files import PRACTICE_FOLDER


def save_random_model(name: str, layers: int | None, folder: Path) -> None:
    """It has the practice student's tokenizer, and the real vocabulary's size."""
    tokenizer, sizes = AutoTokenizer.from_pretrained(PRACTICE_FOLDER), known_configs()[name]
    sizes.pop("quantization_config", None)
    sizes |= {"num_hidden_layers": layers or sizes["num_hidden_layers"]}
    config = AutoConfig.for_model(**sizes, eos_token_id=tokenizer.eos_token_id, bos_token_id=None)
    torch.manual_seed(0)
    with torch.device(choose_device("auto")):
        AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
