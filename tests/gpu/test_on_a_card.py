"""On a CUDA card, with no network: `make test-gpu`. Each prints what it measured."""

import os
import random
import signal
import time

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from engine.fit.memory import GIB, job_needs
from engine.fit.shape import shape_of
from engine.jobs.gpus import visible_cards
from engine.method.compare import Pair
from engine.method.update import accumulate_gradient
from engine.models import loading
from engine.models.base import BaseModel
from engine.models.speaker import Speaker
from engine.models.student import Student
from engine.spec.loading import load
from engine.store.generations import BASE
from tests.support import sets, start_endless, until
from tests.tiny_models import assert_attention_matches_eager, save_random_model

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA card"),
]

# The tests that queue a job come first: once this process has used the card, it is no longer free.
ON_THE_CARD = ("model.device=cuda", "sampler.backend=torch")


def test_the_practice_student_learns_on_cuda(finsd):
    print(finsd("run", "practice", *sets(*ON_THE_CARD), "--wait").stdout[-700:])
    shown = finsd.json("show", "practice")
    assert "slower cache" not in finsd("logs", "practice").stdout
    assert (shown["device"], shown["dtype"]) == ("cuda", "bfloat16")
    assert shown["checkpoints"][-1]["accuracy"] >= shown["checkpoints"][0]["accuracy"] + 0.2


def test_the_card_is_free_after_a_kill(finsd):
    def used():
        return sum(card.memory_used for card in visible_cards())

    time.sleep(2)
    idle = used()
    start_endless(finsd, "r", *ON_THE_CARD)
    pid = finsd.when("r", lambda run: run.epoch).pid
    assert used() > idle + GIB / 8
    os.kill(pid, signal.SIGKILL)
    until(lambda: used() < idle + GIB / 16 and not finsd.processes(), seconds=15)


def test_attention_gradients_match_eager():
    assert_attention_matches_eager("cuda", 3000, 1e-3)


def prepare_an_epoch(folder, monkeypatch, settings, sizes, longest):
    """25 windows, after prefixes of up to `longest` tokens, on random weights made in place."""
    config = AutoConfig.for_model("gpt_oss", **sizes)
    config.save_pretrained(save_random_model("gpt_oss", folder))

    def made_in_place(*_, experts_implementation, **__):
        with torch.device(settings.model.device):
            return AutoModelForCausalLM.from_config(
                config, dtype=torch.bfloat16, experts_implementation=experts_implementation
            ).eval()

    monkeypatch.setattr(loading.AutoModelForCausalLM, "from_pretrained", made_in_place)
    base, rng = BaseModel(settings.model.model_copy(update={"name": str(folder)})), random.Random(0)
    student = Student(base, "student", settings)

    def tokens(count):
        return tuple(rng.choices(range(config.vocab_size), k=count))

    prefixes = [
        tokens(length) for length in (longest, *(rng.randint(longest // 30, longest // 2) for _ in range(24)))
    ]
    pairs = [Pair(prefix, prefix + tokens(40), tokens(100)) for prefix in prefixes]
    return base, student, [pairs[start : start + 4] for start in range(0, 25, 4)]


def test_an_epoch_at_the_20b_shape_stays_within_the_doctors_estimate(tmp_path, monkeypatch):
    total = torch.cuda.mem_get_info()[1]
    if total < 75 * GIB:
        pytest.skip("it needs an 80 GB card")
    settings = load("gpt-oss-20b")
    needs = job_needs(shape_of(settings.model.name), [settings], 2, vllm=True)
    # Stands for vLLM, so that the trainer has only the room that it would really have.
    for_vllm = torch.empty(int(needs.vllm_share(total) * total), dtype=torch.uint8, device="cuda")
    sizes = {"num_hidden_layers": 24, "num_local_experts": 32}
    base, student, steps = prepare_an_epoch(tmp_path, monkeypatch, settings, sizes, longest=8000)
    torch.cuda.reset_peak_memory_stats()
    began = time.monotonic()
    for pairs in steps:
        accumulate_gradient(
            student.trainable, Speaker(base, BASE), pairs, settings.loss, settings.train.batch_tokens
        )
        assert 0 < student.clip_gradient() < float("inf")
        student.apply_gradient()
        student.clear_gradient()
    peak = torch.cuda.max_memory_allocated() - for_vllm.numel()
    print(f"{time.monotonic() - began:.0f} s; peak {peak / GIB:.1f} GiB, estimated {needs.trainer / GIB:.1f}")
    assert 0.8 * needs.trainer < peak < needs.trainer
