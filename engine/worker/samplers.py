"""Chooses the job's sampler, and starts it."""

import os
from collections.abc import Sequence
from pathlib import Path

from engine.fit.box import uses_vllm
from engine.models.roster import Roster
from engine.models.sampler import TorchSampler
from engine.models.sampling import Sampler
from engine.spec.settings import Settings
from engine.store.runs import Run
from engine.store.workspace import Workspace


def start_samplers(
    workspace: Workspace, roster: Roster, runs: Sequence[Run], settings: Sequence[Settings]
) -> tuple[Sampler, Sampler]:
    """The one for the students, and the one for a separate teacher or writer."""
    in_process = TorchSampler(roster.model_of, min(each.sampler.batch_tokens for each in settings))
    chosen = settings[0].sampler
    # A run's checkpoints are comparable only if one kind of sampler evaluates them all.
    began_with = workspace.value("SELECT sampler FROM runs WHERE id = ?", runs[0].subject_id)
    vllm = began_with.startswith("vllm") if began_with else uses_vllm(chosen, roster.base.device == "cuda")
    if not vllm or runs[0].kind == "probe":
        return in_process, in_process
    from engine.models.vllm.sampler import VllmSampler
    from engine.models.vllm.server import start_server

    log = workspace.root / runs[0].folder / "vllm.log"
    server = (
        None if chosen.url else start_server(roster.base, settings, Path(os.environ["FINSD_SCRATCH"]), log)
    )
    return VllmSampler(
        roster.base, chosen, workspace.served_adapters(runs[0].job_id or 0), server
    ), in_process
