"""Whether finsd's own attention and cache can stand in for a model's."""

import logging
from typing import Any

import torch

from engine.models.block_attention import block_attention
from engine.models.slot_cache import Prompt, SlotCache, logits_with

# Ours rounds its scores, and SDPA does not. Past this, bfloat16 is off by up to half a nat.
_LARGEST_BFLOAT16_SCORE = 128


@torch.no_grad()
def gives_the_models_own_logits(model: Any) -> bool:
    """Tried on the model, since any layer that keeps a state of its own would be given none here."""
    if _changes_with_length(model) or len(set(getattr(model, "hf_device_map", {}).values())) > 1:
        return False
    tokens, stored = [9, 8, 7, 6, 5], SlotCache(model, 2, 8)
    expected_2V = model(input_ids=torch.tensor([tokens], device=model.device)).logits[0, -2:].float()
    try:
        prefilled = stored.prefill([Prompt(1, [9, 4]), Prompt(0, tokens[:4], shared=1, donor=1)])
        decoded = stored.decode([0], tokens[4:], [5])
    except Exception as error:
        logging.getLogger(__name__).warning("sampling with transformers' slower cache: %r", error)
        return False
    if model.dtype == torch.bfloat16 and largest_score(model) > _LARGEST_BFLOAT16_SCORE:
        return False
    gap = (torch.cat([prefilled[1:], decoded]) - expected_2V).norm() / expected_2V.norm()
    return bool(gap < (0.05 if model.dtype == torch.bfloat16 else 1e-4))


def largest_score(model: Any) -> float:
    """Keys with a large bias give large scores, whatever the text."""
    largest: list[float] = []

    def attention(_: int, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, **options: Any) -> Any:
        scores = query.float().reshape(*key.shape[:2], -1, key.shape[3]) @ key.float().mT
        largest.append(float(scores.abs().max()) * (options.get("scaling") or key.shape[3] ** -0.5))
        return block_attention(None, query, key, value, None, **options)[0]

    logits_with(model, [list(range(40, 56))], [list(range(16))], attention, 1)
    return max(largest)


def _changes_with_length(model: Any) -> bool:
    """What sets in only with length would pass a short trial."""
    config = model.config.get_text_config()
    kinds = set(getattr(config, "layer_types", None) or ())
    rescales = (getattr(config, "rope_parameters", None) or {}).get("rope_type") in ("dynamic", "longrope")
    # Other models put their window in the mask alone, and do not name it to the attention.
    window_is_named = config.model_type in ("gpt_oss", "mistral", "mixtral", "qwen2", "qwen3", "gemma3_text")
    has_window = "sliding_attention" in kinds if kinds else bool(getattr(config, "sliding_window", None))
    is_other_kind = bool(kinds - {"full_attention", "sliding_attention"})
    return rescales or is_other_kind or (has_window and not window_is_named)
