"""transformers and TRL, set up to do finsd's work as fast as they can."""

import tempfile
from collections.abc import Sequence
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl.experimental.sdft import SDFTConfig, SDFTTrainer

from benchmarks.sides import model_name
from engine.models.loading import automatic_dtype, choose_device
from engine.spec.settings import Settings


def load_peer() -> tuple[Any, Any]:
    """In the dtype that finsd takes on this machine."""
    device = choose_device("auto")
    model = AutoModelForCausalLM.from_pretrained(
        model_name(), dtype=automatic_dtype(device), device_map=device
    )
    return model, AutoTokenizer.from_pretrained(model_name(), padding_side="left")


def rendered(tokenizer: Any, message: str) -> str:
    chat = [{"role": "user", "content": message}]
    return str(tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False))


def generate(
    model: Any, tokenizer: Any, prompts: Sequence[str], settings: Settings, **options: Any
) -> list[list[int]]:
    """One batch. Each reply ends with its stop token, if it has one."""
    inputs = tokenizer(prompts, padding=True, add_special_tokens=False, return_tensors="pt").to(model.device)
    sampling = {"do_sample": True, "temperature": settings.sampler.temperature, "top_k": 0}
    output = model.generate(**inputs, **sampling, max_new_tokens=settings.eval.max_tokens, **options)
    replies, stop = output[:, inputs["input_ids"].shape[1] :].tolist(), tokenizer.eos_token_id
    return [reply[: reply.index(stop) + 1] if stop in reply else reply for reply in replies]


def sdft_trainer(
    model: Any,
    tokenizer: Any,
    rows: Sequence[tuple[str, str]],
    settings: Settings,
    micro_batch: int,
    **options: Any,
) -> Any:
    """`rows` are each a prefix and the hint that follows it for the teacher."""
    config = SDFTConfig(
        output_dir=tempfile.gettempdir(),
        distillation_mode="full_logits",
        distillation_alpha=float(settings.loss.divergence == "reverse_kl"),
        distillation_is_clip=None,
        teacher_model_kind="base",
        teacher_prompt_template="{prompt}{privileged_context}",
        max_prompt_length=None,
        max_completion_length=settings.window.tokens,
        num_generations=1,
        per_device_train_batch_size=micro_batch,
        gradient_accumulation_steps=settings.train.items_per_step // micro_batch,
        num_train_epochs=1,
        learning_rate=settings.train.learning_rate,
        lr_scheduler_type="constant",
        activation_checkpointing=False,
        bf16=model.dtype == torch.bfloat16,
        use_cpu=model.device.type == "cpu",
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        **options,
    )
    targets = ["q_proj", "k_proj", "v_proj", "o_proj"]
    lora = LoraConfig(r=settings.lora.rank, lora_alpha=settings.lora.alpha, target_modules=targets)
    dataset = Dataset.from_list([{"prompt": prefix, "privileged_context": hint} for prefix, hint in rows])
    adapter = None if isinstance(model, PeftModel) else lora
    return SDFTTrainer(model, config, dataset, processing_class=tokenizer, peft_config=adapter)


def train(trainer: Any) -> float:
    """Returns how many tokens it sampled."""
    trainer.train()
    lengths = [
        entry["completions/mean_length"]
        for entry in trainer.state.log_history
        if "completions/mean_length" in entry
    ]
    return float(sum(lengths) * trainer.args.generation_batch_size)
