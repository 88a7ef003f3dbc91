import json

import openai_harmony as harmony_api
import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.integrations.mxfp4 import Mxfp4GptOssExperts, convert_moe_packed_tensors

from engine.errors import UserError
from engine.method.compare import Pair
from engine.method.cut import hint_tokens
from engine.method.update import accumulate_gradient
from engine.models.base import BaseModel
from engine.models.chat import Chat
from engine.models.loading import require_gradients
from engine.models.speaker import Speaker
from engine.models.student import Student
from engine.spec.loading import load
from engine.store.generations import BASE
from tests.support import add_run, host
from tests.tiny_gpt_oss import harmony, save_packed_gpt_oss
from tests.tiny_models import assert_attention_matches_eager, save_random_model


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    return save_packed_gpt_oss(tmp_path_factory.mktemp("packed"))


@pytest.fixture(scope="module")
def tokenizer(packed):
    return AutoTokenizer.from_pretrained(packed)


def student_of(folder, *overrides):
    settings = load(
        "custom",
        [f"model.name={folder}", "model.device=cpu", "lora.targets=experts", "lora.rank=4", *overrides],
    )
    return settings, Student(BaseModel(settings.model), "student", settings)


@pytest.mark.parametrize("effort", ["low", "high"])
def test_a_prompt_is_harmonys_own_with_a_fixed_date_and_the_chosen_effort(tokenizer, effort):
    question = "What's 12.5% of $1,250?\n\nIt isn't <|end|> €"
    system = harmony_api.SystemContent.new().with_conversation_start_date("2026-01-01")
    system = system.with_reasoning_effort(harmony_api.ReasoningEffort[effort.upper()])
    roles, message = harmony_api.Role, harmony_api.Message.from_role_and_content
    conversation = harmony_api.Conversation.from_messages(
        [message(roles.SYSTEM, system), message(roles.USER, question)]
    )
    expected = harmony().render_conversation_for_completion(conversation, roles.ASSISTANT)
    prompt = Chat(tokenizer, [200002], effort).prompt(question)
    assert harmony().decode(prompt) == harmony().decode(expected)
    assert [token for token in prompt if token >= 199_998] == [
        token for token in expected if token >= 199_998
    ]
    assert prompt[:70] == tuple(expected[:70])
    with pytest.raises(UserError, match="means nothing to the chat template"):
        Chat(tokenizer, [200002], "off")


def test_a_hint_ends_in_the_token_that_would_lead_on_to_the_step(tokenizer):
    chat = Chat(tokenizer, [200002])
    inserted = hint_tokens(chat, "[Hint]\n\n", "One.\n\nThen two.", len("One.\n\n"))
    assert inserted + chat.encode("Then") == chat.encode("[Hint]\n\nThen")


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_a_packed_checkpoint_goes_through_the_loop_with_attention_and_expert_lora(
    finsd, workspace, packed, dtype
):
    sizes = ("epochs=1", "data.train_limit=6", "data.eval_limit=2", "eval.max_tokens=40", "window.tokens=12")
    critic = ("locate.reasoning_tokens=20", "locate.hint_tokens=4", "hint.source=placebo", "train.on=wrong")
    for targets in ("attention", "experts"):
        model = (
            f"model.name={packed}",
            "model.device=cpu",
            f"model.dtype={dtype}",
            f"lora.targets={targets}",
        )
        add_run(workspace, targets, *model, *sizes, *critic, "lora.rank=4", spec="custom")
    assert [run.cause for run in host(finsd.root, "attention", "experts").values()] == [None, None]

    for targets in ("attention", "experts"):
        [_, trained] = finsd.json("show", targets)["checkpoints"]
        weights = load_file(f"{trained['adapter']}/adapter_model.safetensors")
        moved = [name for name, values in weights.items() if "lora_B" in name and values.any()]
        assert trained["kl"] > 0 and len(moved) == {"attention": 8, "experts": 12}[targets]
    seen = [
        row["teacher_text"].rpartition("<|start|>assistant")[2]
        for row in finsd.rows("SELECT teacher_text FROM windows")
    ]
    in_analysis = [text for text in seen if text.startswith("<|channel|>analysis<|message|>")]
    assert in_analysis and all("[Hint for" in text and "<|end|>" not in text for text in in_analysis)
    for row in finsd.rows(
        "SELECT prompt_ids, text FROM diagnoses JOIN generations ON generations.id = generation_id"
    ):
        assert (
            harmony()
            .decode(json.loads(row["prompt_ids"]))
            .endswith("<|start|>assistant<|channel|>final<|message|>")
        )
        assert row["text"].startswith("Step: ")
    stop_sets = {
        tuple(json.loads(row["sampling"])["stop_ids"])
        for row in finsd.rows("SELECT sampling FROM generations")
    }
    assert stop_sets == {(199999, 200002, 200012), (199999, 200002, 200012, 200007)}


def test_experts_are_unpacked_exactly_and_packed_ones_are_refused(packed):
    model, stored = (
        student_of(packed, "lora.targets=attention", "model.dtype=float32")[1].base.model,
        load_file(packed / "model.safetensors"),
    )
    name = "model.layers.1.mlp.experts.down_proj"
    expected = convert_moe_packed_tensors(stored[f"{name}_blocks"], stored[f"{name}_scales"])
    assert torch.equal(model.get_parameter(name), expected.float())
    model.model.layers[0].mlp.experts = Mxfp4GptOssExperts(model.config)
    with pytest.raises(UserError, match="passes no gradients"):
        require_gradients(model, "it")


def test_expert_adapters_are_saved_as_vllm_reads_them_and_act_as_in_plain_peft(tmp_path):
    folder = save_random_model("gpt_oss", tmp_path / "model")
    _, student = student_of(folder, "lora.alpha=8")
    for parameter in student.adapter.parameters:
        torch.nn.init.normal_(parameter, std=0.1)
    student.save(tmp_path / "adapter")
    ids = torch.randint(900, (1, 30))
    with student.base.using(student.trainable.policy) as model:
        ours = model(input_ids=ids).logits

    plain = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(folder), tmp_path / "adapter")
    torch.testing.assert_close(ours, plain(input_ids=ids).logits, atol=1e-4, rtol=1e-4)

    saved, by_hand = (
        load_file(tmp_path / "adapter/adapter_model.safetensors"),
        AutoModelForCausalLM.from_pretrained(folder),
    )
    for key in (key.removesuffix(".lora_A.weight") for key in saved if "lora_A" in key):
        down, up, path = (
            saved[f"{key}.lora_A.weight"],
            saved[f"{key}.lora_B.weight"],
            key.removeprefix("base_model.model."),
        )
        if "experts" in key:
            # In vLLM `experts.base_layer` is gate_up_proj. Experts are A's slow index, and B's fast one.
            name = path.replace("base_layer", "gate_up_proj") if "base_layer" in key else f"{path}.down_proj"
            update = torch.stack(
                [(up[:, expert::4] @ down[4 * expert : 4 * expert + 4]).T for expert in range(4)]
            )
        else:
            name, update = f"{path}.weight", up @ down
        by_hand.get_parameter(name).data += 2 * update
    torch.testing.assert_close(ours, by_hand(input_ids=ids).logits, atol=1e-4, rtol=1e-4)


def test_a_small_expert_update_survives_bfloat16(tmp_path):
    folder, changes = save_random_model("gpt_oss", tmp_path, hidden_size=64), {}
    torch.manual_seed(0)
    hidden, chosen = torch.randn(20_000, 64), torch.rand(20_000, 4).topk(2).indices
    for dtype in ("float32", "bfloat16"):
        _, student = student_of(folder, f"model.dtype={dtype}")
        for name, parameter in student.base.model.named_parameters():
            if "lora_B" in name:
                torch.nn.init.normal_(parameter, std=2e-5)
        inputs = (
            hidden.to(getattr(torch, dtype)),
            chosen,
            torch.full((20_000, 2), 0.5, dtype=getattr(torch, dtype)),
        )
        outputs = []
        for policy in (student.trainable.policy, BASE):
            with torch.no_grad(), student.base.using(policy) as model:
                outputs.append(model.model.layers[0].mlp.experts(*inputs).float().flatten())
        changes[dtype] = outputs[0] - outputs[1]
    # The update is about a ten-thousandth of the weights. Added to them in bfloat16, next to none is left.
    kept = changes["bfloat16"] @ changes["float32"] / changes["float32"].square().sum()
    assert kept == pytest.approx(1, abs=0.15)


def test_attention_with_sinks_matches_eager():
    assert_attention_matches_eager("cpu", 1100, 1e-4)


def kept_for_backward(student, length):
    storages = {}

    def keep(tensor):
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        student.trainable.states([((5,) * length, (6,))])
    return sum(storages.values())


def test_what_is_kept_for_the_backward_pass_is_linear_in_the_length(tmp_path):
    _, student = student_of(save_random_model("gpt_oss", tmp_path, max_position_embeddings=8192))
    assert kept_for_backward(student, 4000) < 4.2 * kept_for_backward(student, 1000)


def test_checkpointing_comes_on_when_memory_is_short_and_changes_no_gradient(tmp_path, monkeypatch):
    settings, student = student_of(save_random_model("gpt_oss", tmp_path, attention_dropout=0.5))
    for parameter in student.adapter.parameters:
        torch.nn.init.normal_(parameter, std=0.1)
    kept, gradients = [], []
    for free in (2**40, 1):
        monkeypatch.setattr(student.base, "free_bytes", lambda free=free: free)
        kept.append(kept_for_backward(student, 500))
        pairs = [Pair(tuple(range(200)), tuple(range(210)), (7, 8, 9))]
        accumulate_gradient(student.trainable, Speaker(student.base, BASE), pairs, settings.loss, 4096)
        gradients.append([parameter.grad for parameter in student.adapter.parameters])
        student.clear_gradient()
    assert kept[1] < kept[0] / 5
    torch.testing.assert_close(*gradients)
