"""Against a real vLLM server: `make test-vllm`."""

import json
import os
import signal
import socket
import stat
import subprocess
from dataclasses import replace
from pathlib import Path

import httpx
import psutil
import pytest
import torch

from engine.errors import UserError
from engine.models.base import BaseModel
from engine.models.student import Student
from engine.models.vllm.sampler import VllmSampler
from engine.models.vllm.server import arguments, environment
from engine.problems.generator import generate
from engine.spec.loading import load
from engine.store.generations import BASE, Request, Sampling
from tests.support import SMALL, sets, until
from tests.tiny_models import save_random_model

pytestmark = pytest.mark.vllm

EXECUTABLE = os.environ.get("TEST_VLLM", "vllm")
ON_CPU = not torch.cuda.is_available()
FOR_THE_CPU_BUILD = {"VLLM_CPU_KVCACHE_SPACE": "1", "VLLM_CPU_OMP_THREADS_BIND": "nobind"}
SETTINGS = (
    *("sampler.backend=vllm", f"sampler.vllm={EXECUTABLE}", "sampler.vllm_args=--enforce-eager"),
    *("model.device=auto", "model.dtype=bfloat16", "model.context=512"),
)


def family_of(pid):
    return psutil.Process(pid).children(recursive=True)


def assert_all_end(processes):
    assert len(processes) >= 2
    until(
        lambda: not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in processes), seconds=10
    )


def test_a_run_survives_a_dead_server_and_a_killed_worker_and_learns(finsd):
    finsd.environment |= FOR_THE_CPU_BUILD
    finsd(
        "run",
        "practice",
        *sets(
            *SETTINGS, "epochs=3", "data.eval_limit=56", "train.items_per_step=8", "train.learning_rate=3e-3"
        ),
    )

    def under_way():
        made = finsd.count("steps")
        until(lambda: finsd.count("steps") > made + 1 or not finsd.run("practice").active, seconds=600)
        run = finsd.run("practice")
        assert run.state == "running", run.cause
        return run.pid, family_of(run.pid)

    pid, family = under_way()
    server = next(process for process in family if "--uds" in process.cmdline())
    folder = Path(server.cmdline()[-1]).parent
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700 and server.environ()["VLLM_NO_USAGE_STATS"] == "1"
    assert not [c for c in server.net_connections("tcp") if c.status == psutil.CONN_LISTEN]
    server.kill()
    assert finsd.when("practice", lambda run: not run.active).cause.startswith("vLLM failed")
    assert_all_end(family)

    finsd("resume", "practice")
    pid, family = under_way()
    os.kill(pid, signal.SIGKILL)
    assert_all_end(family)

    finsd("resume", "practice", "--wait")
    shown = finsd.json("show", "practice")
    assert shown["sampler"].startswith("vllm/") and shown["on_policy"] == 1
    assert shown["checkpoints"][-1]["accuracy"] > shown["checkpoints"][0]["accuracy"] + 0.15
    assert (
        finsd.count("sampler_checks WHERE effect > 0") >= finsd.count("steps") - 1
        and shown["sampler_gap"] < 0.2
    )
    assert finsd.count("diagnoses WHERE reply NOT LIKE 'Step: %'") == 0
    until(lambda: not finsd.processes())
    assert not folder.exists() and not list(finsd.root.glob(".jobs/*.adapters"))


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A server of the user's own, on a port."""
    settings = load("practice", SETTINGS)
    base = BaseModel(settings.model)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = arguments(base, [settings], None if ON_CPU else torch.cuda.mem_get_info()[1])
    variables = (
        environment([settings], EXECUTABLE)
        | FOR_THE_CPU_BUILD
        | ({} if ON_CPU else {"CUDA_VISIBLE_DEVICES": "0"})
    )
    process = subprocess.Popen(
        [EXECUTABLE, *words, "--host", "127.0.0.1", "--port", str(port)], env=variables, process_group=0
    )

    def is_up():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        until(is_up, seconds=600)
        process.base, process.url = base, f"http://127.0.0.1:{port}"
        until(lambda: httpx.get(f"{process.url}/health", timeout=600).is_success)
        yield process
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def sampler(served, tmp_path):
    opened = VllmSampler(
        served.base,
        load("practice", [f"sampler.url={served.url}", "sampler.timeout=5"]).sampler,
        tmp_path,
        None,
    )
    yield opened
    opened.close()


def sampled(sampler, *requests):
    found = {result.request: result for tick in sampler.sample(requests, bool) for result in tick.finished}
    return [found[request] for request in requests]


def question(base, policy=BASE, **sampling):
    prompt = base.chat.prompt(generate("eval")[0].question)
    return Request(policy, prompt, replace(Sampling(100, base.chat.stop_ids, 0), **sampling), 2**62)


def changed_student(base, name):
    student = Student(base, name, load("practice"))
    for parameter in student.adapter.parameters:
        torch.nn.init.normal_(parameter, std=0.1)
    student.adapter.take_snapshot()
    return student


def test_a_run_uses_a_server_by_its_url_and_leaves_it_as_it_was(finsd, served):
    finsd("run", "practice", *sets(*SMALL, "model.context=512", f"sampler.url={served.url}/v1"), "--wait")
    assert served.url in finsd("show", "practice").stdout
    assert len(httpx.get(f"{served.url}/v1/models").json()["data"]) == 1
    assert (
        "set model.context=512"
        in finsd("run", "practice", *sets(f"sampler.url={served.url}"), "--wait", status=1).stderr
    )


def test_stops_budgets_and_the_context_end_answers_as_they_do_in_torch(served, sampler):
    base, asked = served.base, question(served.base)
    [newline] = base.chat.encode("\n")
    requests = [asked, question(base, max_tokens=5), question(base, stop_ids=(newline, *base.chat.stop_ids))]
    requests += [
        replace(asked, prompt=(5,) * length, openings=(base.chat.encode("Step: 1\nType"),))
        for length in (510, 512)
    ]
    results = sampled(sampler, *requests)
    assert [result.finish for result in results] == ["stop", "length", "stop", "context", "context"]
    assert [results[0].tokens[-1], results[2].tokens[-1]] == [*base.chat.stop_ids, newline]
    assert [len(result.tokens) for result in (results[1], *results[3:])] == [5, 2, 0]
    assert "The answer is" in base.chat.decode(results[0].tokens)


def test_a_new_version_of_an_adapter_is_never_answered_from_the_old_ones_cache(served, sampler):
    student, answers = changed_student(served.base, "versions"), set()
    for _ in range(3):
        answers.add(sampled(sampler, question(served.base, student.policy, max_tokens=20))[0].tokens)
        for parameter in student.adapter.parameters:
            torch.nn.init.normal_(parameter, std=0.2)
        student.adapter.take_snapshot()
    assert len(answers) == 3
    assert len(httpx.get(f"{served.url}/v1/models").json()["data"]) == 2


def test_an_adapter_that_has_no_effect_in_vllm_fails_the_run(served, sampler, monkeypatch):
    student, save = changed_student(served.base, "lost"), served.base.save_adapter

    def save_with_no_strength(name, folder):
        save(name, folder)
        config = json.loads((folder / "adapter_config.json").read_text())
        (folder / "adapter_config.json").write_text(json.dumps(config | {"lora_alpha": 0}))

    monkeypatch.setattr(served.base, "save_adapter", save_with_no_strength)
    with pytest.raises(UserError, match="the adapter is not in effect"):
        sampled(sampler, question(served.base, student.policy))


def test_a_server_with_another_model_is_refused(served, tmp_path):
    other = BaseModel(
        load("practice", [*SETTINGS, f"model.name={save_random_model('llama', tmp_path)}"]).model
    )
    sampler = VllmSampler(other, load("practice", [f"sampler.url={served.url}"]).sampler, tmp_path, None)
    with pytest.raises(UserError, match="serving another model"):
        sampled(sampler, question(other))


def test_a_server_that_hangs_is_given_up_on(served, sampler):
    sampled(sampler, question(served.base))
    engine = family_of(served.pid)
    try:
        for process in engine:
            process.suspend()
        with pytest.raises(UserError, match="gave nothing for 5 s"):
            sampled(sampler, question(served.base, max_tokens=9))
    finally:
        for process in engine:
            process.resume()
