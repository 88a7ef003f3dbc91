import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from engine.models.base import BaseModel
from engine.models.block_attention import BLOCK_ATTENTION
from engine.models.loading import automatic_dtype
from engine.models.slot_cache import Prompt, SlotCache
from engine.models.slot_trial import gives_the_models_own_logits, largest_score
from engine.models.speaker import Speaker
from engine.models.student import Student
from engine.spec.loading import load
from engine.spec.preset_files import PRACTICE_FOLDER
from engine.spec.settings import ModelSettings
from engine.store.generations import BASE
from tests.tiny_models import random_model, save_random_model


@pytest.mark.skipif(automatic_dtype("cpu") != "bfloat16", reason="this processor has no bfloat16")
@pytest.mark.parametrize("kind", ["llama", "mistral"])
def test_packed_weights_and_block_attention_are_as_near_to_float32_as_the_plain_model(kind, tmp_path):
    folder = save_random_model(kind, tmp_path, initializer_range=0.1, attention_bias=True)
    ours = BaseModel(ModelSettings(name=str(folder), device="cpu", dtype="bfloat16")).model
    assert ours.config._attn_implementation == BLOCK_ATTENTION and "forward" in vars(ours.lm_head)
    exact, plain = (AutoModelForCausalLM.from_pretrained(folder, dtype=d) for d in ("float32", "bfloat16"))
    ids = torch.randint(900, (2, 600), generator=torch.Generator().manual_seed(0))

    def logits_and_gradient(model):
        inputs = model.get_input_embeddings()(ids).detach().requires_grad_()
        output = model(inputs_embeds=inputs, labels=ids, use_cache=False)
        return output.logits.float(), torch.autograd.grad(output.loss, inputs)[0].float()

    for right, usual, fast in zip(*map(logits_and_gradient, (exact, plain, ours)), strict=True):
        assert (fast - right).norm() < 1.5 * (usual - right).norm()


def test_only_the_frozen_models_states_are_kept_and_a_gradient_never_takes_them(tiny_folder):
    base, rows = BaseModel(ModelSettings(name=str(tiny_folder), device="cpu")), [((5, 6, 7), (8, 9))]
    student, passes = Student(base, "student", load("practice", ())), []
    base.model.get_input_embeddings().register_forward_hook(lambda *_: passes.append(None))
    with torch.no_grad():
        frozen = Speaker(base, BASE).states(rows)
    student.trainable.states(rows).square().sum().backward()
    student.apply_gradient()
    with torch.no_grad():
        assert not torch.equal(student.trainable.states(rows), frozen)
        assert torch.equal(Speaker(base, BASE).states(rows), frozen)
    assert len(passes) == 3


@pytest.mark.parametrize("kind", ["gpt2", "llama", "mistral"])
def test_rows_laid_end_to_end_get_the_states_of_padded_ones(kind, tmp_path):
    base = BaseModel(ModelSettings(name=str(save_random_model(kind, tmp_path)), device="cpu"))
    rows = [(tuple(range(5, 40)), (8, 9, 10)), ((7,), (3,)), ((4, 5, 6), tuple(range(50, 70)))]
    padded = base.head.inputs(rows)
    base.model.config._attn_implementation = BLOCK_ATTENTION
    torch.testing.assert_close(base.head.inputs(rows), padded, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_in_bfloat16_slots_are_as_near_to_float32_as_the_plain_model():
    model = random_model("llama", AutoTokenizer.from_pretrained(PRACTICE_FOLDER), initializer_range=0.1)
    ids = torch.randint(900, (1, 60), generator=torch.Generator().manual_seed(0))
    right = model.bfloat16().float()(input_ids=ids).logits[0, 29:]
    usual, stored, tokens = (
        model.bfloat16()(input_ids=ids).logits[0, 29:],
        SlotCache(model, 1, 60),
        ids[0].tolist(),
    )
    steps = [stored.prefill([Prompt(0, tokens[:30])])]
    steps += [stored.decode([0], [tokens[at]], [at + 1]) for at in range(30, 60)]
    assert (torch.cat(steps) - right).norm() < 1.5 * (usual - right).norm()


@torch.no_grad()
def test_a_model_whose_scores_are_too_large_for_bfloat16_keeps_its_own_attention():
    model = random_model("qwen2", AutoTokenizer.from_pretrained(PRACTICE_FOLDER), initializer_range=0.02)
    assert gives_the_models_own_logits(model.bfloat16())
    attention = model.model.layers[0].self_attn
    attention.k_proj.bias[3] = attention.q_proj.bias[3] = 20
    assert largest_score(model) > 128 and not gives_the_models_own_logits(model)
    assert gives_the_models_own_logits(model.float())
