import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from safetensors.torch import load_file

from engine.jobs.failures import explain
from tests.support import SMALL, host, sets, train
from tests.tiny_models import save_random_model


@pytest.fixture
def hub(finsd, tmp_path):
    """Answers as the hub does for a gated model, and for one that is not there."""

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("X-Error-Code", "GatedRepo" if "gated" in self.path else "RepoNotFound")
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        finsd.environment |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "hf"),
        }
        yield
        server.shutdown()


@pytest.mark.parametrize(
    ("model", "advice"), [("some/gated", "accept its terms"), ("some/typo", "check the spelling")]
)
def test_a_model_that_the_hub_refuses_fails_in_one_line(finsd, hub, model, advice):
    [line] = finsd("run", "custom", "--set", f"model.name={model}", "--wait", status=1).stderr.splitlines()
    assert advice in line
    assert "Traceback" in finsd("logs", "custom").stdout


@pytest.mark.parametrize(
    ("phase", "advice"), [("training", "train.batch_tokens"), ("evaluating", "sampler.batch_tokens")]
)
def test_running_out_of_memory_names_the_setting_to_lower(phase, advice):
    with pytest.raises(RuntimeError) as on_cpu:
        torch.empty(2**60, dtype=torch.uint8)
    for error in (on_cpu.value, torch.OutOfMemoryError("Tried to allocate 2 GiB")):
        assert explain(error, phase).startswith(f"out of memory while {phase}; lower {advice}")


def test_a_non_finite_loss_fails_the_run_before_it_reaches_the_adapter(finsd, monkeypatch):
    monkeypatch.setattr("engine.method.divergences.kl_terms", lambda log_p, log_q: log_p * torch.nan)
    run = train(finsd.root, "r", *SMALL)
    assert run.cause.startswith("non-finite loss at step 1; lower train.learning_rate")
    assert finsd.rows("SELECT kl, skipped FROM steps") == [{"kl": None, "skipped": 1}]
    assert [alert["kind"] for alert in finsd.json("show", "r")["alerts"]] == ["non-finite KL"]


def test_a_full_disk_is_named_and_the_run_resumes_once_there_is_room(finsd):
    finsd.root.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", finsd.root], capture_output=True
    ).returncode:
        pytest.skip("a small disk cannot be mounted here")
    try:
        assert "the disk is full" in finsd("run", "practice", *sets(*SMALL), "--wait", status=1).stderr
        subprocess.run(["mount", "-o", "remount,size=64m", finsd.root], check=True)
        finsd("resume", "practice", "--wait")
        assert finsd.rows("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    finally:
        subprocess.run(["umount", "--lazy", finsd.root], check=True)


def test_a_damaged_adapter_is_not_trained_on(finsd, workspace):
    run = train(finsd.root, "r", *SMALL, "epochs=1")
    weights = finsd.root / run.folder / "epoch-1/adapter_model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\0\0\0\1")
    assert "is not the one that was saved" in host(finsd.root, "r")["r"].cause
    weights.write_bytes(b"")
    assert "is damaged" in host(finsd.root, "r")["r"].cause


def test_a_models_own_code_runs_only_when_asked_for(finsd, tmp_path):
    folder, trace = save_random_model("llama", tmp_path / "model"), tmp_path / "ran"
    (folder / "own.py").write_text(
        "from transformers import LlamaConfig, LlamaForCausalLM\n"
        f"open({str(trace)!r}, 'w').close()\n"
        "class Config(LlamaConfig): model_type = 'own'\n"
        "class Model(LlamaForCausalLM): config_class = Config\n"
    )
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | own))
    settings = (*SMALL, "epochs=0", "eval.max_tokens=2", f"model.name={folder}")
    assert "set model.trust_remote_code=true" in train(finsd.root, "wary", *settings).cause
    assert not trace.exists()
    finsd.environment["HF_MODULES_CACHE"] = str(tmp_path / "modules")
    finsd("run", "practice", *sets(*settings, "model.trust_remote_code=true"), "--wait")
    assert trace.exists()


def test_pickled_weights_are_not_loaded(finsd, tmp_path):
    folder = save_random_model("llama", tmp_path / "model")
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    assert "finsd unpickles nothing" in train(finsd.root, "r", *SMALL, f"model.name={folder}").cause


def test_a_run_is_not_resumed_on_a_model_that_has_changed(finsd, tmp_path):
    folder = save_random_model("llama", tmp_path / "model")
    train(finsd.root, "r", *SMALL, "epochs=0", "eval.max_tokens=2", f"model.name={folder}")
    save_random_model("llama", folder, initializer_range=0.1)
    assert "has changed since the run began" in host(finsd.root, "r")["r"].cause
