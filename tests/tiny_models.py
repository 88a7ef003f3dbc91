"""Real architectures at toy size, with the practice student's tokenizer."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from engine.models.block_attention import BLOCK_ATTENTION
from engine.spec.preset_files import PRACTICE_FOLDER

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
    "qwen2": _GROUPED,
    "mistral": _GROUPED | {"sliding_window": 8},
    "gemma3_text": _GROUPED | {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]},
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


def assert_attention_matches_eager(device, length, tolerance):
    """Logits and gradients, through a sliding and a full layer, over several blocks of queries."""
    tokenizer = AutoTokenizer.from_pretrained(PRACTICE_FOLDER)
    model = random_model("gpt_oss", tokenizer, max_position_embeddings=length, sliding_window=128).to(device)
    ids = torch.randint(len(tokenizer), (2, length), device=device)
    attention = [weights for name, weights in model.named_parameters() if "self_attn" in name]
    found = []
    for implementation in ("eager", BLOCK_ATTENTION):
        model.config._attn_implementation = implementation
        output = model(input_ids=ids, labels=ids, use_cache=False)
        found.append((output.logits, *torch.autograd.grad(output.loss, attention)))
    for eager, ours in zip(*found, strict=True):
        assert (ours - eager).norm() < tolerance * eager.norm()
