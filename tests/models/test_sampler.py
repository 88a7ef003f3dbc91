import random
import shutil
from dataclasses import replace

import pytest
import torch
from transformers import GenerationConfig

from engine.method import critique
from engine.models.base import BaseModel
from engine.models.drawing import draw
from engine.models.sampler import TorchSampler
from engine.models.slot_decoding import can_use_slots
from engine.models.student import Student
from engine.problems.generator import generate
from engine.spec.loading import load
from engine.spec.preset_files import PRACTICE_FOLDER
from engine.spec.settings import ModelSettings
from engine.store.generations import BASE, Request, Sampling
from tests.tiny_models import save_random_model

PLAIN = Sampling(max_tokens=12, stop_ids=(0,), temperature=1.0)


@pytest.fixture(scope="module")
def tiny(tiny_folder):
    return BaseModel(ModelSettings(name=str(tiny_folder), device="cpu"))


def sampled(base, requests, batch_tokens=65536):
    found = {
        result.request: result
        for tick in TorchSampler(lambda _: base, batch_tokens).sample(requests, bool)
        for result in tick.finished
    }
    return [found[request] for request in requests]


def slow_sample(model, request):
    """No batch, no padding and no cache."""
    rng, tokens = random.Random(request.seed), []
    while len(tokens) < request.sampling.max_tokens and not set(tokens) & set(request.sampling.stop_ids):
        logits = model(input_ids=torch.tensor([[*request.prompt, *tokens]])).logits[0, -1]
        tokens.append(int((logits.double().softmax(-1).cumsum(-1) <= rng.random()).sum()))
    return tuple(tokens)


def test_a_batch_gives_each_sequence_what_it_would_get_alone(tiny):
    rng = random.Random(0)
    requests = [
        Request(BASE, tuple(rng.choices(range(3, 900), k=length)), replace(PLAIN, max_tokens=budget), seed)
        for seed, (length, budget) in enumerate([(1, 5), (14, 12), (21, 3), (25, 12), (400, 6), (600, 9)])
    ]
    alone = [slow_sample(tiny.model, request) for request in requests]
    for batch_tokens in (65536, 64):
        assert [result.tokens for result in sampled(tiny, requests, batch_tokens)] == alone


def test_the_worked_draw_visits_b():
    logits = torch.tensor([[0.75, 0.25]] * 4).log()
    uniforms = torch.tensor([0.8, 0.0, 0.7499, 0.7501], dtype=torch.float64)
    assert draw(logits, uniforms, PLAIN).tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize(
    ("limit", "reached"), [({}, 200), ({"top_k": 3}, 3), ({"top_p": 0.02}, 3), ({"temperature": 0}, 1)]
)
def test_only_the_settings_truncate_the_distribution(limit, reached):
    logits = torch.linspace(0, -1, 200).expand(4000, -1)
    uniforms = torch.linspace(0, 0.9999, 4000, dtype=torch.float64)
    assert set(draw(logits, uniforms, replace(PLAIN, **limit)).tolist()) == set(range(reached))


def test_any_token_of_the_models_stop_set_ends_an_answer(tmp_path, practice):
    [newline] = practice.chat.encode("\n")
    folder = shutil.copytree(PRACTICE_FOLDER, tmp_path / "model")
    GenerationConfig(eos_token_id=[newline]).save_pretrained(folder)
    base = BaseModel(ModelSettings(name=str(folder), device="cpu"))
    assert set(base.chat.stop_ids) == {newline, *practice.chat.stop_ids}
    prompt = base.chat.prompt(generate("eval")[0].question)
    [result] = sampled(base, [Request(BASE, prompt, Sampling(100, base.chat.stop_ids, 1.0), 0)])
    assert (result.finish, result.tokens.index(newline)) == ("stop", len(result.tokens) - 1)


def test_running_out_of_context_is_not_running_out_of_budget(tiny):
    lengths = (tiny.context + 1, tiny.context, tiny.context - 3, 5)
    results = sampled(
        tiny, [Request(BASE, (5,) * length, replace(PLAIN, stop_ids=()), 0) for length in lengths]
    )
    assert [(r.finish, len(r.tokens)) for r in results] == [
        ("context", 0),
        ("context", 0),
        ("context", 3),
        ("length", 12),
    ]


def test_even_a_random_models_critique_parses(tiny):
    openings = tuple(map(tiny.chat.encode, critique.openings(12)))
    sampling = replace(PLAIN, max_tokens=30)
    results = sampled(tiny, [Request(BASE, (5, 6, 7), sampling, seed, openings) for seed in range(40)])
    critiques = [critique.parse(tiny.chat.decode(result.tokens), 12) for result in results]
    for found, result in zip(critiques, results, strict=True):
        assert tiny.chat.decode(result.tokens).startswith(critique.opening(found.step, found.error_type))
    assert len({found.step for found in critiques}) > 3


def test_a_withdrawn_request_leaves_and_the_others_finish(tiny):
    requests = [Request(BASE, (5, 6), replace(PLAIN, stop_ids=()), seed) for seed in range(2)]
    withdrawn, finished = set(), []
    for tick in TorchSampler(lambda _: tiny, 65536).sample(
        requests, lambda request: request not in withdrawn
    ):
        finished += tick.finished
        withdrawn.update(requests[:1] if tick.new_tokens else ())
    assert [result.tokens for result in finished] == [slow_sample(tiny.model, requests[1])]


@pytest.mark.parametrize("kind", ["gpt2", "llama", "mistral", "gemma3_text", "gpt_oss", "gemma2"])
def test_each_architecture_samples_its_own_tokens_and_in_slots_unless_it_caps_scores(kind, tmp_path):
    base = BaseModel(ModelSettings(name=str(save_random_model(kind, tmp_path)), device="cpu"))
    assert can_use_slots(base) == (kind != "gemma2")
    rng = random.Random(0)
    start = rng.choices(range(3, 900), k=19)
    prompts = [(*start[:shared], *rng.choices(range(3, 900), k=7)) for shared in (0, 3, 8, 19, 19)]
    requests = [Request(BASE, prompt, PLAIN, seed) for seed, prompt in enumerate(prompts)]
    alone = [slow_sample(base.model, request) for request in requests]
    for batch_tokens in (65536, 80, 1):
        assert [result.tokens for result in sampled(base, requests, batch_tokens)] == alone


@pytest.mark.parametrize("batch_tokens", [65536, 1500, 1])
def test_adapters_replicates_and_latecomers_in_one_batch_get_what_each_would_alone(tmp_path, batch_tokens):
    folder, rng, policies = save_random_model("llama", tmp_path), random.Random(0), [BASE]
    base = BaseModel(ModelSettings(name=str(folder), device="cpu"))
    for name, overrides in (("first", ()), ("second", ("lora.rank=3", "lora.targets=all"))):
        student = Student(base, name, load("practice", overrides))
        for parameter in student.adapter.parameters:
            torch.nn.init.normal_(parameter, std=0.1)
        policies.append(student.trainable.policy)
    prompts = [tuple(rng.choices(range(3, 900), k=length)) for length in (1, 9, 30, 31, 420)]
    requests = [
        Request(policy, prompt, replace(PLAIN, max_tokens=rng.choice([2, 2, 9])), rng.getrandbits(60))
        for policy in policies
        for prompt in prompts * 2
    ]
    alone = []
    for request in requests:
        with base.using(request.policy) as model:
            alone.append(slow_sample(model, request))
    assert [result.tokens for result in sampled(base, requests, batch_tokens)] == alone
    # The base and the attention-only adapter, each with no other in the batch to cover the other layers.
    for part in (slice(0, 10), slice(10, 20)):
        with base.using(policies[2]):
            assert [result.tokens for result in sampled(base, requests[part], batch_tokens)] == alone[part]
    with base.using(policies[1]) as model:
        assert slow_sample(model, requests[10]) == alone[10]
