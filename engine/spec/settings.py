"""Every setting of a run, with its type, default and help."""

import shlex
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from engine.problems.wording import HEDGES
from engine.spec import templates

OWN_WEIGHTS = ("base", "current", "ema")

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
Temperature = Annotated[float, Field(ge=0, le=2)]
Source = Annotated[str, Field(min_length=1)]


def _placeholders(*required: str, optional: tuple[str, ...] = ()) -> AfterValidator:
    return AfterValidator(lambda template: templates.check(template, required, optional))


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must begin with http:// or https://")
    if parts.username or parts.password or parts.query:
        raise ValueError("is stored, so it may hold no password or query")
    return url


def _check_words(words: str) -> str:
    shlex.split(words)
    return words


def _check_variable(name: str) -> str:
    if not (name.isidentifier() and name.isupper()):
        raise ValueError("must be the name of an environment variable, in capitals, and not the key itself")
    return name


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
    """`auto` is bfloat16 on a GPU, and on a CPU that is built for it unless the model is tiny."""
    context: Count | None = None
    """The most tokens in one sequence, if that should be less than the model allows."""
    reasoning: Literal["default", "off", "on", "low", "medium", "high"] = "default"
    """Thinking `on` or `off` for models such as Qwen3, or GPT-OSS's effort. One with no effect is refused."""
    trust_remote_code: bool = False
    """Runs Python code that comes with the run's models, which some need. Read that code first."""


class DataSettings(Section):
    train: Source = "generated:train"
    """Training problems: a file, `hf:NAME:SPLIT`, `generated:train` or `finance-reasoning:train`."""
    dev: Source | None = None
    """Problems to tune on, scored at each checkpoint."""
    eval: Source = "generated:eval"
    """Held-out problems to report: a file, `hf:NAME:SPLIT`, `generated:eval` or `finance-reasoning:hard`."""
    train_limit: Count | None = None
    """Use only the first so many training problems."""
    eval_limit: Count | None = None
    """Use only the first so many held-out problems, and as many of `data.dev`."""
    untrained_families: str = ""
    """Families, with commas, to leave out of training. Held-out ones are scored apart, as `untrained`."""
    decimal: Literal["auto", "point", "comma"] = "auto"
    """The decimal mark of answers typed as text. `auto` refuses a file that leaves it in doubt."""
    first_choice: Annotated[int, Field(ge=0, le=1)] | None = None
    """Where answers count a list of choices, as in MMLU: the number of the first, 0 or 1."""
    grader: Source | None = None
    """Your own grading function, as `FILE.py:NAME`. It takes the reply and the truth, and gives a boolean."""


class ColumnSettings(Section):
    question: Source | None = None
    """The column of questions, if it is not `question`, `problem` or `prompt`."""
    answer: Source | None = None
    """The column of right answers, if it is not `answer` or `ground_truth`."""
    context: Source | None = None
    """The column that goes before the question, if it is not `context`."""
    choices: Source | None = None
    """The column of choices, which go after the question, if it is not `choices` or `options`."""
    solution: Source | None = None
    """The column of worked solutions, if it is not `solution`."""
    hint: Source | None = None
    """The column of reference hints, if it is not `hint`. Generated problems also have a fuller `outline`."""
    id: Source | None = None
    """The column of ids, if it is not `id` or `question_id`."""
    family: Source | None = None
    """The column that groups problems into families, if it is not `family`."""
    output: Source | None = None
    """For `finsd import`: the column of replies, if it is not `output`, `response` or `completion`."""


class HintSettings(Section):
    source: Literal["self", "placebo", "writer", "reference", "solution", "unrelated", "sibling", "none"] = (
        "self"
    )
    """What the teacher is told: the student's own hint, the placebo, another model's hint, the data's hint,
    the worked solution, another problem's solution, a right attempt of the student's, or nothing."""
    form: Literal["critique", "guidance"] = "critique"
    """What `self` and `writer` write: a hint about the failed attempt, or a reply to `prompts.guidance`."""
    placement: Literal["step", "prompt"] = "step"
    """Where the teacher sees the hint: at the cut, or in the prompt."""
    placebo: Source = "Your mistake is conceptual."
    """The placebo sentence."""
    guidance_tokens: Count = 512
    """The longest guidance."""
    siblings: Count = 7
    """Further attempts among which `sibling` looks for a right one."""


class WriterSettings(Section):
    model: Source | None = None
    """Who locates and writes when `hint.source` is `writer`: a local model, or one at `writer.url`."""
    gpus: Annotated[int, Field(ge=0)] = 1
    """Cards that a local writer has to itself. With 0 it shares the student's."""
    url: Annotated[str, AfterValidator(_check_url)] | None = None
    """An OpenAI-compatible endpoint, such as `http://localhost:8000/v1`. It is sent problems and traces."""
    key_variable: Annotated[str, AfterValidator(_check_variable)] = "FINSD_WRITER_KEY"
    """The name of the environment variable that holds the endpoint's key. The key is never stored."""
    timeout: Positive = 300.0
    """Seconds to wait for one reply."""
    retries: Annotated[int, Field(ge=0)] = 6
    """Further tries after a time-out, a rate limit or a server's error."""
    concurrency: Count = 8
    """Requests in flight at once."""


class TeacherSettings(Section):
    weights: Source = "base"
    """`base`, the student's `current` ones, their average `ema`, or a model with the same tokenizer."""
    ema_rate: Annotated[float, Field(gt=0, le=1)] = 0.01
    """How far the average moves towards the student at each update."""
    gpus: Annotated[int, Field(ge=0)] = 1
    """Cards that a separate teacher has to itself. With 0 it shares the student's."""


class LossSettings(Section):
    divergence: Literal["reverse_kl", "forward_kl", "jsd"] = "reverse_kl"
    """KL(student‖teacher), KL(teacher‖student), or GKD's generalised Jensen-Shannon divergence."""
    jsd_beta: Annotated[float, Field(gt=0, lt=1)] = 0.5
    """The teacher's weight in the JSD's mixture."""
    clip: Positive | None = None
    """OPSD's cap on each vocabulary entry's term, before the sum."""
    select: Literal["all", "teachable"] = "all"
    """Train on every window token, or on the most teachable of each optimiser step."""
    teachable_share: Annotated[float, Field(gt=0, le=1)] = 0.1
    """The share of tokens that `teachable` keeps."""
    teachable_top_k: Count = 16
    """How many of each side's likeliest tokens the teachability score looks at."""


class LocateSettings(Section):
    reasoning_tokens: Count = 2048
    """How long a reasoning model may think before it has to name a step."""
    hint_tokens: Count = 96
    """The longest hint."""
    temperature: Temperature = 0.6
    """Temperature of the critique. 0 is greedy."""


class WindowSettings(Section):
    start: Literal["error", "beginning", "random"] = "error"
    """Where the trace is cut: at the located step, before the first, or at a random one as a control."""
    sampled_by: Literal["student", "teacher"] = "student"
    """Who samples the window. The teacher samples with the hint in view, which is off-policy."""
    tokens: Count = 100
    """How many tokens are sampled from the cut, and trained on."""
    temperature: Temperature = 1.0
    """Temperature at which the window is sampled. The loss is always taken at 1."""


class TrainSettings(Section):
    on: Literal["conceptual", "wrong", "all"] = "conceptual"
    """Located conceptual errors, every wrong attempt, or all. With no step located, the cut is at step 1."""
    learning_rate: Positive = 2e-5
    """Adam's constant rate."""
    items_per_step: Count = 4
    """Windows in one optimiser step."""
    max_grad_norm: Positive = 1.0
    """Gradients are clipped to this norm."""
    batch_tokens: Count = 1024
    """Tokens in one training pass, padding included. It changes memory and speed, not the gradient."""


class LoraSettings(Section):
    targets: Literal["attention", "experts", "all"] = "attention"
    """Attention; attention and experts (in a dense model, its MLPs); or every layer but the head."""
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
    backend: Literal["auto", "torch", "vllm"] = "auto"
    """What generates tokens. `auto` is vLLM given a `url`, or where there are both vLLM and a GPU."""
    temperature: Temperature = 1.0
    """Temperature of answers, in evaluation and in training attempts. 0 is greedy."""
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Answers draw from the likeliest tokens that hold this much probability."""
    top_k: Count | None = None
    """Answers draw from this many of the likeliest tokens."""
    batch_tokens: Count = 65536
    """Prompt and budget tokens of the sequences that torch samples together. Lower it to save memory."""
    url: Annotated[str, AfterValidator(_check_url)] | None = None
    """A running vLLM server to use, in place of starting one. It must see the workspace at the same path."""
    vllm: Source = "vllm"
    """The vLLM executable, which may be in another environment."""
    vllm_args: Annotated[str, AfterValidator(_check_words)] = ""
    """Further arguments for `vllm serve`."""
    gpus: Annotated[int, Field(ge=0)] = 0
    """Cards that vLLM has to itself. With 0 it shares the student's."""
    batch_invariant: bool = False
    """Starts vLLM in its batch-invariant mode, which is slower, and repeatable."""
    timeout: Positive = 300.0
    """Seconds without a token after which vLLM counts as hung."""


class PromptSettings(Section):
    attempt: Annotated[str, _placeholders("problem")] = (
        "{problem}\n\nWork through this step by step. End with the sentence "
        '"Therefore, the answer is X", where X is just the number, True or False, letter or words asked for.'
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
    hint_at_step: Annotated[str, _placeholders("hint")] = "[Hint for the next step: {hint}]\n\n"
    """What the teacher sees at the cut. Holds `{hint}`. It takes on the prefix's trailing white space."""
    hint_in_prompt: Annotated[str, _placeholders("prompt", "hint")] = "{prompt}\n\nHint: {hint}"
    """The teacher's prompt when `hint.placement` is `prompt`. Holds `{prompt}` and `{hint}`."""
    solution: Annotated[str, _placeholders("solution")] = (
        "here is a correct solution.\n<solution>\n{solution}\n</solution>\n"
        "Understand it, but do not copy or mention it: reach the answer by your own reasoning."
    )
    """Wraps a worked solution, or a sibling attempt, to make it a hint. Holds `{solution}`."""
    unrelated: Annotated[str, _placeholders("solution", optional=("problem",))] = (
        "here is an unrelated problem with its solution.\n<problem>\n{problem}\n</problem>\n"
        "<solution>\n{solution}\n</solution>\nNow solve the first problem by your own reasoning."
    )
    """Wraps another problem's solution. Holds `{solution}`, and maybe that `{problem}`."""
    guidance: Annotated[str, _placeholders("problem", optional=("solution", "answer"))] = (
        "Problem:\n{problem}\n\nSolution:\n{solution}\n\nDescribe how to solve the problem under four "
        "headings: Initial state, Goal, Constraints, and Transitions (the steps, in order). "
        "Leave out the final answer."
    )
    """What the writer is asked for guidance. Holds `{problem}`, maybe `{solution}` and `{answer}`."""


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
    columns: ColumnSettings = ColumnSettings()
    hint: HintSettings = HintSettings()
    locate: LocateSettings = LocateSettings()
    writer: WriterSettings = WriterSettings()
    teacher: TeacherSettings = TeacherSettings()
    window: WindowSettings = WindowSettings()
    loss: LossSettings = LossSettings()
    train: TrainSettings = TrainSettings()
    lora: LoraSettings = LoraSettings()
    eval: EvalSettings = EvalSettings()
    sampler: SamplerSettings = SamplerSettings()
    prompts: PromptSettings = PromptSettings()
    drift: DriftSettings = DriftSettings()

    @property
    def teacher_model(self) -> str | None:
        return None if self.teacher.weights in OWN_WEIGHTS else self.teacher.weights

    @property
    def local_writer(self) -> str | None:
        return self.writer.model if self.hint.source == "writer" and not self.writer.url else None

    @property
    def needs_critique(self) -> bool:
        written = self.hint.source in ("self", "writer") and self.hint.form == "critique"
        return written or self.train.on == "conceptual" or self.window.start == "error"
