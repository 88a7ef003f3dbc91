import random

import pytest

from benchmarks.workspaces import add_finished_run
from engine.analysis.alerts import epoch_alerts

HEALTHY = {"mean_tokens": 100, "completion_rate": 0.95, "kl": 0.1}


@pytest.mark.parametrize(
    ("change", "messages"),
    [
        ({"mean_tokens": 149, "completion_rate": 0.91}, []),
        ({"mean_tokens": 160}, ["answers are 1.6× longer than at base"]),
        ({"mean_tokens": 40}, []),
        ({"mean_tokens": 25}, ["answers are 4.0× shorter than at base"]),
        ({"completion_rate": 0.9}, ["completion fell from 95% to 90%"]),
    ],
)
def test_an_epoch_is_measured_against_the_base(workspace, change, messages):
    run_id = add_finished_run(workspace, "r", random.Random(0), epochs=1)
    workspace.update("checkpoints", {"epoch": 0}, **HEALTHY)
    workspace.update("checkpoints", {"epoch": 1}, **HEALTHY | change)
    assert [message for _, message in epoch_alerts(workspace, run_id, 1)] == messages


def test_a_healthy_run_raises_none(practised):
    assert practised.json("show", "practice")["alerts"] == []
