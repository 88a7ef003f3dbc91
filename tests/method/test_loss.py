import math
import random

import pytest
import torch
from transformers import AutoModelForCausalLM

from engine.method.compare import Pair
from engine.method.divergences import reverse_kl
from engine.method.update import accumulate_gradient
from engine.models.base import BaseModel
from engine.models.drawing import draw
from engine.models.student import Student
from engine.spec.loading import load
from engine.store.generations import Sampling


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


@pytest.mark.parametrize("batch_tokens", [1, 130, 100_000])
def test_loss_and_gradient_match_a_naive_reference_whatever_the_split(tiny_folder, batch_tokens):
    settings = load("practice", [f"model.name={tiny_folder}"])
    base = BaseModel(settings.model)
    student, pairs = Student(base, "student", settings), uneven_pairs()
    for parameter in student.parameters:
        torch.nn.init.normal_(parameter, std=0.1)
    with base.using(student.trainable) as model:
        expected = naive_loss(model, AutoModelForCausalLM.from_pretrained(tiny_folder), pairs)
    gradients = torch.autograd.grad(expected.mean(), student.parameters)

    measured = accumulate_gradient(base, student.trainable, pairs, batch_tokens)

    assert [kl for window in measured for kl in window.kl] == pytest.approx(expected.tolist(), abs=1e-5)
    for parameter, gradient in zip(student.parameters, gradients, strict=True):
        assert gradient.norm() > 0
        assert (parameter.grad - gradient).norm() < 1e-4 * gradient.norm()


def test_the_draw_is_detached_and_the_student_is_not():
    at_x = torch.tensor([[0.75, 0.25]]).log().requires_grad_()
    after = torch.tensor([[0.5, 0.5], [0.6, 0.4]]).log().requires_grad_()
    visited = draw(at_x, torch.tensor([0.8], dtype=torch.float64), Sampling(1, (), 1.0))
    assert visited.tolist() == [1]

    loss = reverse_kl(after[visited].log_softmax(-1), torch.tensor([[0.2, 0.8]]).log()).sum()
    loss.backward()

    kl = 0.6 * math.log(0.6 / 0.2) + 0.4 * math.log(0.4 / 0.8)
    assert loss.item() == pytest.approx(kl)
    assert at_x.grad is None
    slope = 0.6 * (math.log(3) - kl)
    assert after.grad.flatten().tolist() == pytest.approx([0, 0, slope, -slope])


def test_a_probability_that_underflows_leaves_the_gradient_finite():
    logits = torch.tensor([[0.0, -500.0, 3.0]], requires_grad=True)
    reverse_kl(logits.log_softmax(-1), torch.tensor([[-500.0, 0.0, 1.0]]).log_softmax(-1)).sum().backward()
    assert logits.grad.isfinite().all()
