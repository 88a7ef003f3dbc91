from engine.models.sampler import TorchSampler
from tests.support import SMALL, Finsd, add_run, host, results, train


def test_runs_in_one_job_get_what_they_would_alone(finsd, workspace, tmp_path):
    arms = {"own": (), "placebo": ("hint.source=placebo", "lora.rank=4", "lora.targets=all")}
    for name, overrides in arms.items():
        add_run(workspace, name, *SMALL, *overrides)
    assert {run.state for run in host(finsd.root, *arms).values()} == {"done"}
    for name, overrides in arms.items():
        alone = Finsd(tmp_path / name)
        train(alone.root, name, *SMALL, *overrides)
        assert results(finsd, name) == results(alone, name)


def test_an_error_or_a_stop_in_one_run_leaves_the_others_going(finsd, workspace):
    add_run(workspace, "sound", *SMALL)
    add_run(workspace, "blown", *SMALL, "train.learning_rate=1e30")
    stopped = add_run(workspace, "stopped", *SMALL, "seed=1")
    workspace.connection.execute(
        f"""CREATE TRIGGER stop AFTER INSERT ON steps WHEN new.run_id = {stopped.id}
            BEGIN UPDATE runs SET stop_requested = 1 WHERE id = new.run_id; END"""
    )
    runs = host(finsd.root, "sound", "blown", "stopped")
    assert {name: run.state for name, run in runs.items()} == {
        "sound": "done",
        "blown": "failed",
        "stopped": "stopped",
    }
    assert "lower train.learning_rate" in runs["blown"].cause


def test_a_stored_generation_is_never_sampled_again(finsd, workspace, monkeypatch):
    asked, sample = [], TorchSampler.sample

    def counting(sampler, requests, *rest):
        asked.extend(requests)
        return sample(sampler, requests, *rest)

    monkeypatch.setattr(TorchSampler, "sample", counting)
    for name in "abc":
        add_run(workspace, name, *SMALL)
    host(finsd.root, "a", "b")
    host(finsd.root, "c")
    assert len(asked) == finsd.count("generations")
