"""Every setting of a run, with its type, default and help."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from engine.problems.wording import HEDGES
from engine.spec import templates

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
Temperature = Annotated[float, Field(ge=0, le=2)]
Source = Annotated[str, Field(min_length=1)]


def _placeholders(*required: str, optional: tuple[str, ...] = ()) -> AfterValidator:
    return AfterValidator(lambda template: templates.check(template, required, optional))


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


class ModelSettings(Section):
    name: Source
    """A Hugging Face chat model: a name on the hub, a folder, or `practice`."""
    revision: str | None = None
    """The hub branch, tag or commit. A run keeps the commit that it began with."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU where there is one."""
    gpus: Count = 1
    """How many cards the model's layers are spread over."""
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` is float32 on a CPU and bfloat16 on a GPU. Adapters and the loss are always float32."""
    context: Count | None = None
    """The most tokens in one sequence, if that should be less than the model allows."""


class DataSettings(Section):
    train: Source = "generated:train"
    """Training problems: a JSON file, or `generated:train`."""
    dev: Source | None = None
    """Problems to tune on, scored at each checkpoint: a JSON file, or `generated:dev`."""
    eval: Source = "generated:eval"
    """Held-out problems to report: a JSON file, or `generated:eval`."""
    train_limit: Count | None = None
    """Use only the first so many training problems."""
    eval_limit: Count | None = None
    """Use only the first so many held-out problems, and as many of `data.dev`."""


class HintSettings(Section):
    source: Literal["self", "placebo", "reference", "none"] = "self"
    """What the teacher is told: the student's own hint, the placebo, the data's hint, or nothing."""
    placement: Literal["step", "prompt"] = "step"
    """Where the teacher sees the hint: at the cut, or in the prompt."""
    placebo: Source = "Your mistake is conceptual."
    """The placebo sentence."""


class LocateSettings(Section):
    reasoning_tokens: Count = 2048
    """How long a reasoning model may think before it has to name a step."""
    hint_tokens: Count = 96
    """The longest hint."""
    temperature: Temperature = 0.6
    """Temperature of the critique. 0 is greedy."""


class WindowSettings(Section):
    tokens: Count = 100
    """How many tokens the student samples from the cut, and is trained on."""
    temperature: Temperature = 1.0
    """Temperature at which the window is sampled. The loss is always taken at 1."""


class TrainSettings(Section):
    on: Literal["conceptual", "wrong"] = "conceptual"
    """Located conceptual errors, or every wrong attempt (from its beginning where no step was located)."""
    learning_rate: Positive = 2e-5
    """Adam's constant rate."""
    items_per_step: Count = 4
    """Windows in one optimiser step."""
    max_grad_norm: Positive = 1.0
    """Gradients are clipped to this norm."""
    batch_tokens: Count = 4096
    """Tokens in one training pass, padding included. It changes memory and speed, not the gradient."""


class LoraSettings(Section):
    targets: Literal["attention", "all"] = "attention"
    """The attention projections, or every linear layer but the head."""
    rank: Count = 32
    """The adapter's rank."""
    alpha: Count = 32
    """The adapter's output is scaled by alpha / rank."""


class EvalSettings(Section):
    max_tokens: Count = 8000
    """The token budget of an answer, in evaluation and in training attempts. An unfinished one is wrong."""
    replicates: Count = 1
    """Answers sampled for each held-out problem."""


class SamplerSettings(Section):
    backend: Literal["auto", "torch"] = "auto"
    """What generates tokens. `auto` is `torch`."""
    temperature: Temperature = 1.0
    """Temperature of answers, in evaluation and in training attempts. 0 is greedy."""
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Answers draw from the likeliest tokens that hold this much probability."""
    top_k: Count | None = None
    """Answers draw from this many of the likeliest tokens."""
    batch_tokens: Count = 65536
    """Prompt and budget tokens of the sequences sampled together. Lower it to save memory."""


class PromptSettings(Section):
    attempt: Annotated[str, _placeholders("problem")] = (
        "{problem}\n\nWork through this step by step. Give the result as a bare number, or as True or "
        'False, and end with the sentence "Therefore, the answer is X".'
    )
    """What the student is asked. Holds `{problem}`."""
    locate: Annotated[str, _placeholders("problem", "steps", optional=("answer", "cut_off"))] = (
        "Here is a finance problem and an attempt at it that failed.\n\nProblem:\n{problem}\n\n"
        "Attempt:\n{steps}\n{cut_off}\nThe right answer is {answer}.\n\n"
        "Find the first step that is wrong, and reply in three lines:\n"
        "Step: its number, or none if every step is right\n"
        "Type: arithmetic if only a calculation slipped, otherwise conceptual\n"
        'Hint: one or two sentences, "Your logic diverged when ... Assume ...", that do not give the answer'
    )
    """What the frozen student is asked. Holds `{problem}` and `{steps}`, maybe `{answer}` and `{cut_off}`."""
    cut_off: str = "The attempt was cut off here, before it reached an answer.\n"
    """Stands for `{cut_off}` when the attempt did not finish."""
    hint_at_step: Annotated[str, _placeholders("hint")] = "\n[Hint for the next step: {hint}]\n\n"
    """What the teacher sees between the prefix and the window. Holds `{hint}`."""
    hint_in_prompt: Annotated[str, _placeholders("prompt", "hint")] = "{prompt}\n\nHint: {hint}"
    """The teacher's prompt when `hint.placement` is `prompt`. Holds `{prompt}` and `{hint}`."""


class DriftSettings(Section):
    hedges: str = HEDGES
    """The words that count as hedges in a trace, separated by commas."""


class Settings(Section):
    epochs: Annotated[int, Field(ge=0)] = 5
    """Passes over the training problems. 0 evaluates the base model only."""
    seed: Annotated[int, Field(ge=0)] = 7
    """Seeds the adapter, the training samples and their order. Evaluation seeds do not depend on it."""
    model: ModelSettings
    data: DataSettings = DataSettings()
    hint: HintSettings = HintSettings()
    locate: LocateSettings = LocateSettings()
    window: WindowSettings = WindowSettings()
    train: TrainSettings = TrainSettings()
    lora: LoraSettings = LoraSettings()
    eval: EvalSettings = EvalSettings()
    sampler: SamplerSettings = SamplerSettings()
    prompts: PromptSettings = PromptSettings()
    drift: DriftSettings = DriftSettings()
