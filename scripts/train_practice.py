"""Trains the practice student from scratch: `python -m scripts.train_practice FOLDER`."""

import random
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import GenerationConfig, LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from scripts.practice_corpus import Example, draw_example

SEED = 7
STEPS = 6000
BATCH = 32
USER, ASSISTANT, END = "<|user|>", "<|assistant|>", "<|end|>"
CHAT_TEMPLATE = (
    "{% for message in messages %}"
    "{{ '<|assistant|>' if message.role == 'assistant' else '<|user|>' }}{{ message.content }}<|end|>"
    "{% endfor %}{% if add_generation_prompt %}<|assistant|>{% endif %}"
)

Encoded = tuple[list[int], list[bool]]


def train_tokenizer(rng: random.Random) -> Tokenizer:
    """Byte-level, so any text can be read. Each word and number of the corpus becomes one token."""
    tokenizer = Tokenizer(models.BPE())
    words = pre_tokenizers.Split(Regex(r" ?\p{L}+| ?\$?\d+| ?[^\s\p{L}\d]|\s"), "isolated")
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, as_bytes])
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=2048,
        special_tokens=[END, USER, ASSISTANT],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    examples = [draw_example(rng) for _ in range(20_000)]
    tokenizer.train_from_iterator([text for e in examples for text in (e.user, *dict(e.reply))], trainer)
    return tokenizer


def encode(tokenizer: Tokenizer, example: Example) -> Encoded:
    ids: list[int] = []
    learned: list[bool] = []
    for text, is_learned in [(f"{USER}{example.user}{END}{ASSISTANT}", False), *example.reply, (END, True)]:
        stretch = tokenizer.encode(text).ids
        ids += stretch
        learned += [is_learned] * len(stretch)
    return ids, learned


def batches(tokenizer: Tokenizer, rng: random.Random) -> Iterator[list[Encoded]]:
    """Fresh examples for ever. A batch is a mix of lengths, sorted so that its parts pad little."""
    while True:
        yield sorted((encode(tokenizer, draw_example(rng)) for _ in range(BATCH)), key=lambda e: len(e[0]))


def summed_loss(model: LlamaForCausalLM, examples: list[Encoded]) -> torch.Tensor:
    pad = torch.nn.utils.rnn.pad_sequence
    ids = pad([torch.tensor(ids) for ids, _ in examples], batch_first=True)
    learned = pad([torch.tensor(learned[1:]) for _, learned in examples], batch_first=True)
    with torch.autocast("cpu", torch.bfloat16):
        logits = model(input_ids=ids[:, :-1], logits_to_keep=learned, use_cache=False).logits
    return torch.nn.functional.cross_entropy(logits.float(), ids[:, 1:][learned], reduction="sum")


def pretrain(model: LlamaForCausalLM, data: Iterator[list[Encoded]]) -> None:
    matrices = [p for name, p in model.named_parameters() if "proj" in name]
    others = [p for name, p in model.named_parameters() if "proj" not in name]
    optimisers = [
        torch.optim.Muon(matrices, lr=3e-3, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, lr=4e-3, betas=(0.9, 0.98), weight_decay=0.01, fused=True),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            o, lambda step: min((step + 1) / 100, 1, (STEPS - step) / (0.6 * STEPS))
        )
        for o in optimisers
    ]
    began, recent = time.monotonic(), 0.0
    for step, batch in zip(range(1, STEPS + 1), data, strict=False):
        tokens = sum(sum(learned) for _, learned in batch)
        for start in range(0, BATCH, 8):
            loss = summed_loss(model, batch[start : start + 8]) / tokens
            loss.backward()
            recent += loss.item()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
        if step % 100 == 0:
            print(
                f"step {step}/{STEPS}  loss {recent / 100:.4f}  {time.monotonic() - began:.0f} s", flush=True
            )
            recent = 0.0


def main(folder: Path) -> None:
    rng = random.Random(SEED)
    torch.manual_seed(SEED)
    # One thread makes the weights repeatable, whatever the number of cores.
    torch.set_num_threads(1)
    tokenizer = train_tokenizer(rng)
    end = tokenizer.token_to_id(END)
    config = LlamaConfig(
        vocab_size=tokenizer.get_vocab_size(),
        hidden_size=128,
        intermediate_size=320,
        num_hidden_layers=4,
        num_attention_heads=4,
        max_position_embeddings=4096,
        tie_word_embeddings=True,
        bos_token_id=None,
        eos_token_id=end,
    )
    model = LlamaForCausalLM(config)
    # At these lengths the fused kernel's bfloat16 backward pass is the slower one on a CPU.
    model.set_attn_implementation("eager")
    pretrain(model, batches(tokenizer, rng))
    model.generation_config = GenerationConfig(eos_token_id=end, pad_token_id=end)
    model.save_pretrained(folder)
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        eos_token=END,
        pad_token=END,
        extra_special_tokens=[USER, ASSISTANT],
        chat_template=CHAT_TEMPLATE,
    ).save_pretrained(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
