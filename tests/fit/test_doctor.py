import json
from itertools import pairwise
from types import SimpleNamespace

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from engine.errors import UserError
from engine.fit.memory import GIB
from engine.fit.shape import Shape, shape_of
from engine.models.base import BaseModel
from engine.models.student import Student
from engine.models.vllm.server import arguments, environment
from engine.spec.loading import load
from tests.support import sets, stand_in


@pytest.fixture
def box(finsd, tmp_path):
    """Gives the box some 80 GiB cards, and a vLLM to be found."""
    (tmp_path / "vllm").touch(0o755)
    finsd.environment |= stand_in("nvml") | {
        "TEST_CARDS": str(tmp_path / "cards.json"),
        "HF_HUB_OFFLINE": "1",
    }

    def examine(cards, spec, *overrides):
        (tmp_path / "cards.json").write_text(json.dumps([{}] * cards))
        done = finsd(
            "doctor", spec, *sets(f"sampler.vllm={tmp_path}/vllm", *overrides), "--json", status=None
        )
        jobs = json.loads(done.stdout)["jobs"]
        assert done.returncode == any(job["faults"] for job in jobs)
        # These two depend on the machine that runs the test.
        return jobs[0] | {
            "faults": [f for f in jobs[0]["faults"] if "CUDA build" not in f and "not fit in" not in f]
        }

    return examine


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("gpt_oss", {"num_hidden_layers": 24, "num_local_experts": 32}),
        ("gpt_oss", {}),
        ("qwen3_moe", {}),
        ("llama", {}),
    ],
)
def test_a_shape_counts_the_parameters_that_transformers_makes(kind, options):
    config = AutoConfig.for_model(kind, **options)
    with torch.device("meta"):
        counted = AutoModelForCausalLM.from_config(config).num_parameters()
    assert Shape.of(config.to_dict()).parameters == pytest.approx(counted, rel=0.005)


def test_the_bundled_shapes_have_the_published_sizes():
    small, large = shape_of("openai/gpt-oss-20b"), shape_of("openai/gpt-oss-120b")
    assert (small.parameters, large.parameters) == pytest.approx((20.9e9, 116.8e9), rel=0.005)
    assert (small.stored_bytes / GIB, large.stored_bytes / GIB) == pytest.approx((12.8, 60.8), rel=0.01)
    assert shape_of("Qwen/Qwen3-1.7B").parameters == pytest.approx(1.72e9, rel=0.005)


@pytest.mark.parametrize("targets", ["attention", "experts"])
def test_a_shape_counts_an_adapters_parameters(tiny_folder, targets):
    settings = load("practice", [f"model.name={tiny_folder}", f"lora.targets={targets}"])
    student = Student(BaseModel(settings.model), "student", settings)
    counted = sum(parameter.numel() for parameter in student.adapter.parameters)
    estimate = student.base.shape.adapter_parameters(targets, 8)
    # GPT-2 fuses its projections and has no gate, so the estimate is high there.
    assert counted < estimate < 1.7 * counted if "gpt2" in tiny_folder.name else counted == estimate


@pytest.mark.parametrize(
    ("preset", "cards", "gib"), [("gpt-oss-20b", 1, 78), ("gpt-oss-120b", 6, 78), ("qwen3-1.7b", 1, 22)]
)
def test_each_gpu_preset_fits_the_cards_that_it_is_for(box, preset, cards, gib):
    fit = box(cards, preset)
    assert (fit["gpus"], fit["sampler"], fit["faults"]) == (cards, "vllm", [])
    assert gib / 2 < fit["memory"] / GIB < gib and fit["download"] > 3 * GIB


def test_what_will_not_fit_says_what_to_change(box):
    [fault] = box(2, "gpt-oss-20b", "lora.rank=128")["faults"]
    assert (
        "--set lora.rank=8" in fault
        and "--set lora.targets=attention" in fault
        and "--set model.gpus=2" in fault
    )
    assert box(2, "gpt-oss-120b")["faults"] == ["it needs 6 GPUs, and 2 can be seen"]
    assert box(1, "gpt-oss-20b", "sampler.vllm=absent")["sampler"] == "torch"


def test_a_gpu_preset_is_refused_at_once_where_there_is_no_card_or_no_vllm(finsd):
    finsd.environment["CUDA_VISIBLE_DEVICES"] = ""
    generated = sets("data.train=generated:train", "data.dev=none", "data.eval=generated:eval")
    assert "needs 1 GPU and 0 can be seen" in finsd("run", "gpt-oss-20b", *generated, status=1).stderr
    assert (
        "there is no absent"
        in finsd("run", "practice", *sets("sampler.backend=vllm", "sampler.vllm=absent"), status=1).stderr
    )
    assert "by this estimate, it fits" in finsd("doctor", "practice").stdout


def server_options(preset, *overrides):
    settings = load(preset, overrides)
    model = SimpleNamespace(dtype=torch.bfloat16)
    base = SimpleNamespace(
        shape=shape_of(settings.model.name),
        model=model,
        dtype="bfloat16",
        context=16384,
        commit="abc",
        source="it",
    )
    words = arguments(base, [settings], 80 * GIB)
    return dict(pairwise(words))


def test_vllm_gets_the_share_of_a_card_that_the_trainer_leaves():
    options = server_options("gpt-oss-20b", "lora.rank=20")
    assert 20 < 80 * float(options["--gpu-memory-utilization"]) < 80 - 39 - 8
    assert (options["--max-lora-rank"], options["--generation-config"], options["--revision"]) == (
        "32",
        "vllm",
        "abc",
    )
    assert "--lora-target-modules" not in options
    with pytest.raises(UserError, match="the trainer leaves vLLM"):
        server_options("gpt-oss-20b", "lora.rank=128")


def test_on_cards_of_its_own_vllm_is_tensor_parallel_over_the_jobs_last(monkeypatch):
    options = server_options("gpt-oss-120b")
    assert (options["--tensor-parallel-size"], options["--gpu-memory-utilization"]) == ("2", "0.900")
    assert options["--lora-target-modules"] == "qkv_proj"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-a,GPU-b,GPU-c,GPU-d,GPU-e,GPU-f")
    assert environment([load("gpt-oss-120b")], "vllm")["CUDA_VISIBLE_DEVICES"] == "GPU-e,GPU-f"


async def test_the_launch_form_says_whether_a_run_fits(finsd, open_app):
    async with open_app(finsd) as user:
        await user.press("n")
        await user.sees("✓ needs", "on the CPU", seconds=10)
        await user.press("left", "left")
        await user.sees("gpt-oss-120b", "✗ it needs", seconds=10)
