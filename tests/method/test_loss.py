import random

import pytest
import torch
from transformers import AutoModelForCausalLM

from engine.method.compare import CHUNK_TOKENS, Pair
from engine.method.update import accumulate_gradient
from engine.models.base import BaseModel
from engine.models.sampler import TorchSampler
from engine.models.speaker import Speaker
from engine.models.student import Student
from engine.spec.loading import load
from engine.store.generations import BASE, Request, Sampling
from tests.tiny_models import save_random_model


def uneven_pairs():
    rng = random.Random(1)

    def tokens(count):
        # 0 is both the stop token and the padding, so masking by id would lose it.
        return (*rng.choices(range(900), k=count - 1), 0)

    shapes = [(1, 3, 1), (30, 4, 17), (22, 9, 25), (41, 1, 6), (35, 12, 20)]
    contexts = [(tokens(prefix), tokens(hint), tokens(window)) for prefix, hint, window in shapes]
    return [Pair(prefix, prefix + hint, window) for prefix, hint, window in contexts]


def naive_loss(student_model, teacher_model, pairs):
    """One window at a time, with logits at every position and a teacher loaded on its own."""
    per_token = []
    for pair in pairs:
        p, q = (
            model(input_ids=torch.tensor([context + pair.window]))
            .logits[0, len(context) - 1 : -1]
            .softmax(-1)
            for model, context in (
                (student_model, pair.student_context),
                (teacher_model, pair.teacher_context),
            )
        )
        per_token.append((p * (p / q.detach()).log()).sum(-1))
    return torch.cat(per_token)


def trained_a_little(folder, *overrides):
    settings = load("practice", [f"model.name={folder}", *overrides])
    base = BaseModel(settings.model)
    student = Student(base, "student", settings)
    for parameter in student.adapter.parameters:
        torch.nn.init.normal_(parameter, std=0.1)
    return settings, student, Speaker(base, BASE)


@pytest.mark.parametrize(
    ("batch_tokens", "chunk_tokens", "setting"),
    [
        (1, 256, "loss.select=all"),
        (130, 7, "lora.targets=experts"),
        (100_000, 256, "loss.select=all"),
        (130, 7, "loss.select=teachable"),
    ],
)
def test_loss_and_gradient_match_a_naive_reference_whatever_the_split(
    tiny_folder, batch_tokens, chunk_tokens, setting, monkeypatch
):
    settings, student, teacher = trained_a_little(tiny_folder, setting)
    pairs, parameters = uneven_pairs(), student.adapter.parameters
    unsplit = accumulate_gradient(student.trainable, teacher, pairs, settings.loss, 100_000)["chosen"]
    student.clear_gradient()
    with student.base.using(student.trainable.policy) as model:
        expected = naive_loss(model, AutoModelForCausalLM.from_pretrained(tiny_folder), pairs)
    gradients = torch.autograd.grad(expected[unsplit].mean(), parameters)
    monkeypatch.setattr("engine.method.compare.CHUNK_TOKENS", chunk_tokens)

    measured = accumulate_gradient(student.trainable, teacher, pairs, settings.loss, batch_tokens)

    assert measured["chosen"].sum() == (7 if "teachable" in setting else 69)
    assert measured["loss"].tolist() == pytest.approx(expected.tolist(), abs=2e-5)
    for parameter, gradient in zip(parameters, gradients, strict=True):
        assert gradient.norm() > 0
        assert (parameter.grad - gradient).norm() < 1e-4 * gradient.norm()


def test_logits_are_never_made_for_more_than_a_chunk_of_a_long_window(tiny_folder):
    settings, student, teacher = trained_a_little(tiny_folder)
    sizes = []
    student.base.model.get_output_embeddings().register_forward_hook(
        lambda layer, inputs, logits: sizes.append(logits[..., 0].numel())
    )
    accumulate_gradient(student.trainable, teacher, [Pair((5,), (5, 6), (7,) * 1000)], settings.loss, 4096)
    assert max(sizes) == CHUNK_TOKENS


def test_the_worked_draw_visits_b_and_no_gradient_passes_through_it(tmp_path):
    tiny_folder = save_random_model("llama", tmp_path)
    settings, student, teacher = trained_a_little(tiny_folder)
    base, x, a, b = student.base, (5, 6), 3, 4
    reference, head = AutoModelForCausalLM.from_pretrained(tiny_folder), base.model.get_output_embeddings()
    with torch.no_grad(), base.using(student.trainable.policy) as model:
        bias = torch.full((base.vocabulary,), -40.0)
        bias[[a, b]] = (
            torch.tensor([0.75, 0.25]).log() - model(input_ids=torch.tensor([x])).logits[0, -1, [a, b]]
        )
    head.bias = reference.get_output_embeddings().bias = torch.nn.Parameter(bias, requires_grad=False)
    seed = next(seed for seed in range(9999) if round(random.Random(seed).random(), 3) == 0.8)
    request = Request(student.trainable.policy, x, Sampling(2, (), 1.0), seed)

    [sampled] = (
        r for tick in TorchSampler(lambda _: base, 99).sample([request], bool) for r in tick.finished
    )
    pairs = [Pair(x, (*x, 7), sampled.tokens)]
    measured = accumulate_gradient(student.trainable, teacher, pairs, settings.loss, 99)

    assert measured["student_probabilities"][0, :2].tolist() == pytest.approx([0.75, 0.25], abs=1e-5)
    assert sampled.tokens[0] == b
    # The reference holds the path fixed. A gradient through the draw would add a term in log p(B).
    with base.using(student.trainable.policy) as model:
        gradients = torch.autograd.grad(
            naive_loss(model, reference, pairs).mean(), student.adapter.parameters
        )
    for parameter, gradient in zip(student.adapter.parameters, gradients, strict=True):
        torch.testing.assert_close(parameter.grad, gradient, atol=1e-5, rtol=1e-3)
