"""Whether finsd's own attention and cache can stand in for a model's."""

from typing import Any

import torch

from engine.models.slot_cache import Prompt, SlotCache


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
    except Exception:
        return False
    error = (torch.cat([prefilled[1:], decoded]) - expected_2V).norm() / expected_2V.norm()
    return bool(error < (0.05 if model.dtype == torch.bfloat16 else 1e-4))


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
