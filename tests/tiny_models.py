"""Real architectures at toy size, with the practice student's tokenizer."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from engine.models.base import PRACTICE_FOLDER

_SHAPE = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 1024,
}
_GROUPED = {"num_key_value_heads": 2, "head_dim": 8, "intermediate_size": 32}
_EXTRAS = {
    "gpt2": {},
    "llama": _GROUPED,
    "gemma2": _GROUPED | {"sliding_window": 8, "final_logit_softcapping": 2.0},
    "gpt_oss": _GROUPED | {"sliding_window": 8, "num_local_experts": 4, "num_experts_per_tok": 2},
}


def random_model(kind, tokenizer, **overrides):
    torch.manual_seed(0)
    ids = {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.eos_token_id, "bos_token_id": None}
    options = _SHAPE | _EXTRAS[kind] | ids | {"initializer_range": 0.2} | overrides
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **options))


def save_random_model(kind, folder, **overrides):
    tokenizer = AutoTokenizer.from_pretrained(PRACTICE_FOLDER)
    random_model(kind, tokenizer, **overrides).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_parrot(folder, markers, opening, replies):
    """A model trained to give each reply to its message. Its prompts end with `opening`."""
    tokenizer = AutoTokenizer.from_pretrained(PRACTICE_FOLDER)
    tokenizer.add_special_tokens({"eos_token": "<|return|>"})
    tokenizer.add_tokens(markers)
    tokenizer.chat_template = "<|user|>{{ messages[0].content }}<|assistant|>" + opening
    model = random_model("llama", tokenizer, hidden_size=64, initializer_range=0.02)
    rows = [
        torch.tensor([tokenizer.encode(f"<|user|>{message}<|assistant|>{opening}{reply}<|return|>")])
        for message, reply in replies.items()
    ]
    optimiser = torch.optim.Adam(model.parameters(), lr=5e-3)
    for _ in range(200):
        sum(model(input_ids=row, labels=row).loss for row in rows).backward()
        optimiser.step()
        optimiser.zero_grad()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
