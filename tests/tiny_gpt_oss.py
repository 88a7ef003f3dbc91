"""A toy GPT-OSS with the real vocabulary and chat template, saved in packed MXFP4 as the real ones are."""

import json
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import torch
from openai_harmony import HarmonyEncodingName, load_harmony_encoding
from safetensors.torch import load_file, save_file
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
from transformers import GenerationConfig, PreTrainedTokenizerFast
from transformers.convert_slow_tokenizer import bytes_to_unicode

from tests.tiny_models import random_model

ORDINARY_TOKENS, VOCABULARY = 199_998, 201_088
# The o200k pattern, which harmony keeps to itself.
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD, _TAIL = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_WORDS = "|".join(
    [
        f"{_LEAD}{_UPPER}*{_LOWER}+{_TAIL}",
        f"{_LEAD}{_UPPER}+{_LOWER}*{_TAIL}",
        r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    ]
)
# Each token makes the next one likely, so that random weights still write in channels.
_HABITS = (
    "assistant<|channel|>analysis<|message|>We add it up.\n\nThen check.\nSo done!<|end|><|start|>assistant",
    "<|channel|>final<|message|>",
    "!<|return|>",
)


def harmony():
    return load_harmony_encoding(HarmonyEncodingName.HARMONY_GPT_OSS)


def real_tokenizer():
    encoding, letters = harmony(), bytes_to_unicode()
    words = ["".join(map(letters.get, encoding._inner.decode_bytes([id]))) for id in range(ORDINARY_TOKENS)]
    ranks = {word: rank for rank, word in enumerate(words)}
    merges = [
        (w[:cut], w[cut:]) for w in words for cut in range(1, len(w)) if w[:cut] in ranks and w[cut:] in ranks
    ]
    tokenizer = Tokenizer(models.BPE(ranks, merges, ignore_merges=True))
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex(_WORDS), "isolated"), as_bytes]
    )
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([encoding.decode([id]) for id in range(ORDINARY_TOKENS, 200_019)])
    template = Path(find_spec("trl").origin).parent / "chat_templates/gptoss.jinja"
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<|return|>", chat_template=template.read_text()
    )


def save_packed_gpt_oss(folder):
    tokenizer = real_tokenizer()
    model = random_model("gpt_oss", tokenizer, vocab_size=VOCABULARY, hidden_size=64, initializer_range=0.05)
    pairs = [pair for habit in _HABITS for pair in pairwise(tokenizer.encode(habit))]
    speakers = sorted({token for token, _ in pairs})
    with torch.no_grad():
        model.model.embed_tokens.weight[speakers] = 8 * torch.eye(64)[: len(speakers)]
        model.lm_head.weight[[following for _, following in pairs]] = 0
        for token, following in pairs:
            model.lm_head.weight[following, speakers.index(token)] = 2.6
    model.generation_config = GenerationConfig(eos_token_id=[200002, 199999, 200012])
    model.to(torch.bfloat16).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    pack_experts(folder)
    return folder


def pack_experts(folder):
    weights = load_file(folder / "model.safetensors")
    for name in [name for name in weights if name.endswith(("experts.gate_up_proj", "experts.down_proj"))]:
        experts, inputs, outputs = weights.pop(name).shape
        weights[f"{name}_blocks"] = torch.randint(
            256, (experts, outputs, inputs // 32, 16), dtype=torch.uint8
        )
        weights[f"{name}_scales"] = torch.randint(
            120, 123, (experts, outputs, inputs // 32), dtype=torch.uint8
        )
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    config = json.loads((folder / "config.json").read_text())
    kept = ["model.layers.*.self_attn", "model.layers.*.mlp.router", "model.embed_tokens", "lm_head"]
    config["quantization_config"] = {"quant_method": "mxfp4", "modules_to_not_convert": kept}
    (folder / "config.json").write_text(json.dumps(config))
