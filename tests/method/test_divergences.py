import math

import pytest
import torch

from engine.method.divergences import divergence_and_loss
from engine.method.teachability import disagreement_and_compatibility, most_teachable
from engine.spec.settings import LossSettings

P = torch.tensor([[0.75, 0.25]]).log()
EVEN = torch.tensor([[0.5, 0.5]]).log()


@pytest.mark.parametrize(
    ("loss", "by_hand"),
    [
        ({"divergence": "reverse_kl"}, 0.75 * math.log(1.5) + 0.25 * math.log(0.5)),
        ({"divergence": "forward_kl"}, 0.5 * math.log(2 / 3) + 0.5 * math.log(2)),
        # The mixture is [0.7, 0.3].
        (
            {"divergence": "jsd", "jsd_beta": 0.2},
            0.1 * math.log(5 / 7 * 5 / 3) + 0.8 * (0.75 * math.log(75 / 70) + 0.25 * math.log(25 / 30)),
        ),
        # The cap is on each entry, so the loss can be negative.
        ({"divergence": "forward_kl", "clip": 0.05}, 0.5 * math.log(2 / 3) + 0.05),
    ],
)
def test_each_divergence_matches_a_value_worked_by_hand(loss, by_hand):
    assert divergence_and_loss(P, EVEN, LossSettings(**loss))[1].item() == pytest.approx(by_hand, abs=1e-6)


@pytest.mark.filterwarnings("ignore:You are importing from")
@pytest.mark.parametrize(
    ("name", "beta"), [("reverse_kl", 1.0), ("forward_kl", 0.0), ("jsd", 0.5), ("jsd", 0.1)]
)
def test_values_and_gradients_match_trl(name, beta):
    from trl.experimental.sdft.loss_utils import compute_divergence

    torch.manual_seed(0)
    logits, log_q = (3 * torch.randn(7, 500)).requires_grad_(), (3 * torch.randn(7, 500)).log_softmax(-1)
    settings = LossSettings(divergence=name, **{"jsd_beta": beta} if name == "jsd" else {})
    ours = divergence_and_loss(logits.log_softmax(-1), log_q, settings)[1]
    theirs = compute_divergence(logits.log_softmax(-1), log_q, beta)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), logits) for each in (ours, theirs)))


@pytest.mark.parametrize("name", ["reverse_kl", "forward_kl", "jsd"])
def test_a_probability_that_underflows_leaves_the_gradient_finite(name):
    logits = torch.tensor([[0.0, -500.0, 3.0]], requires_grad=True)
    log_q = torch.tensor([[-500.0, 0.0, 1.0]]).log_softmax(-1)
    divergence_and_loss(logits.log_softmax(-1), log_q, LossSettings(divergence=name))[1].sum().backward()
    assert logits.grad.isfinite().all()


def test_teachability_measures_match_values_worked_by_hand():
    p, q = torch.tensor([[0.5, 0.3, 0.1, 0.1]]).log(), torch.tensor([[0.1, 0.3, 0.55, 0.05]]).log()
    # The student's top two are entries 0 and 1, the teacher's 2 and 1. Their union holds 0.9 and 0.95.
    forward = sum(b / 0.95 * math.log(b / 0.95 / (a / 0.9)) for a, b in ((0.5, 0.1), (0.3, 0.3), (0.1, 0.55)))
    assert disagreement_and_compatibility(p, q, 2)[0].tolist() == pytest.approx([forward, 0.4], abs=1e-6)


@pytest.mark.parametrize(
    ("disagreement", "compatibility", "share", "chosen"),
    [
        # Normalised: [0, .22, .5, .78, 1] and [1, .9, .66, .29, 0]. The scores: [0, .2, .33, .23, 0].
        ([0, 1, 2, 3, 4], [1.0, 0.9, 0.7, 0.4, 0.1], 0.4, [2, 3]),
        ([0, 1, 2, 3, 4], [1.0, 0.9, 0.7, 0.4, 0.1], 0.01, [2]),
        ([3, 1, 4, 0, 2], [1.0, 1 - 1e-7, 1 - 2e-7, 1.0, 1.0], 0.4, [0, 2]),
        ([1, 1, 1, 1, 1], [0.2, 0.9, 0.7, 0.4, 0.1], 0.2, [1]),
        ([0, 0, 0, 0, 0], [1, 1, 1, 1, 1], 0.4, [0, 1]),
    ],
)
def test_the_most_teachable_share_is_chosen_even_where_a_measure_is_constant(
    disagreement, compatibility, share, chosen
):
    measures = torch.tensor([disagreement, compatibility], dtype=torch.float32).T
    assert most_teachable(measures, share).nonzero().flatten().tolist() == chosen
