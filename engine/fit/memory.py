"""How much memory a job needs, and how a card is shared between the trainer and vLLM."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.fit.shape import Shape
from engine.spec.settings import Settings

GIB = 2**30
# Logits exist for this many positions at a time, however long a window is.
CHUNK_TOKENS = 256
# Block attention holds this many scores at a time.
ATTENTION_SCORES = 2**26
_PROCESS_BYTES = GIB
_VLLM_WORKING_BYTES = 3 * GIB
_PROMPT_TOKENS = 1000
_MOST_OF_A_CARD = 0.9
_MOST_ADAPTERS_IN_A_BATCH = 4


@dataclass(frozen=True)
class Needs:
    """In bytes, on each card that has a part of it."""

    weights: int
    adapters: int
    training: int
    sampling: int
    """For vLLM, the least that it can start with. For torch, a full batch."""
    vllm: bool
    vllm_shares_cards: bool

    @property
    def trainer(self) -> int:
        return (
            self.weights + self.adapters + (self.training if self.vllm else max(self.training, self.sampling))
        )

    @property
    def per_card(self) -> int:
        if self.vllm and not self.vllm_shares_cards:
            return max(self.trainer, int(self.sampling / _MOST_OF_A_CARD))
        return self.trainer + self.sampling * self.vllm

    def vllm_share(self, card_bytes: int) -> float:
        """All that the trainer does not need: vLLM's spare memory is its batch."""
        return min(_MOST_OF_A_CARD, 1 - self.vllm_shares_cards * self.trainer / card_bytes)


def served_adapters(runs: Sequence[Settings]) -> int:
    return min(len(runs), _MOST_ADAPTERS_IN_A_BATCH)


def job_needs(shape: Shape, runs: Sequence[Settings], value_bytes: int, vllm: bool) -> Needs:
    model, sampler = runs[0].model, runs[0].sampler
    context = min(shape.context, model.context or shape.context)
    longest = min(context, max(_PROMPT_TOKENS + run.eval.max_tokens + run.window.tokens for run in runs))
    sizes = [shape.adapter_parameters(run.lora.targets, run.lora.rank) for run in runs]
    # Float32 weights and two moments each, an average for some, and one gradient with Adam's scratch.
    adapters = sum(
        4 * size * (3 + (run.teacher.weights == "ema")) for size, run in zip(sizes, runs, strict=True)
    )
    tokens = max(longest, *(run.train.batch_tokens for run in runs))
    scores = 4 * 4 * min(ATTENTION_SCORES, shape.heads * tokens * longest)
    training = (
        shape.activation_bytes(tokens, value_bytes, True) + 8 * 4 * CHUNK_TOKENS * shape.vocabulary + scores
    )
    if not vllm:
        # The cache, and one layer's work on the prompts that enter together.
        batch = max(sampler.batch_tokens, longest)
        cache = batch * shape.cache_bytes_per_token * value_bytes // 2
        sampling = (
            cache // model.gpus
            + shape.activation_bytes(max(batch // 8, longest), value_bytes, False) // shape.layers
        )
    elif sampler.url:
        sampling = 0
    else:
        served = (
            shape.stored_bytes
            + 2 * max(sizes) * served_adapters(runs)
            + context * shape.cache_bytes_per_token
        )
        sampling = served // (sampler.gpus or model.gpus) + _VLLM_WORKING_BYTES
    weights = shape.parameters * value_bytes // model.gpus + _PROCESS_BYTES
    return Needs(
        weights, (adapters + 8 * max(sizes)) // model.gpus, training, sampling, vllm, not sampler.gpus
    )
