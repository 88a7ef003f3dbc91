"""Records what a run is made with, and holds a resumed one to it."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path

from engine.errors import UserError
from engine.models.base import BaseModel
from engine.models.speaker import Speaker
from engine.problems.grading import Grader
from engine.problems.own_grader import OwnGrader
from engine.spec.settings import ModelSettings
from engine.store.recorder import Recorder
from engine.store.runs import Run
from engine.store.workspace import Workspace


def as_it_began(workspace: Workspace, run: Run, model: ModelSettings) -> ModelSettings:
    [began] = workspace.rows("SELECT model_revision, dtype FROM runs WHERE id = ?", run.subject_id)
    is_commit = began["model_revision"] and ":" not in began["model_revision"]
    pinned = {"revision": began["model_revision"] if is_commit else None, "dtype": began["dtype"]}
    return model.model_copy(update={name: value for name, value in pinned.items() if value})


def record_provenance(recorder: Recorder, base: BaseModel, name: str, sampler: str) -> None:
    sql = "SELECT model_revision, device, sampler, versions FROM runs WHERE id = ?"
    [before] = recorder.workspace.rows(sql, recorder.run.id)
    if before["model_revision"] not in (None, base.revision):
        raise UserError(f"{name} has changed since the run began; restore it or start a new run")
    versions = {package: version(package) for package in ("finsd", "torch", "transformers", "peft")}
    versions["finsd"] += f"+{_source_digest()}"
    earlier = json.loads(before["versions"] or "{}")
    recorder.set(
        model_revision=base.revision,
        dtype=base.dtype,
        device=_then(before["device"], base.device),
        sampler=_then(before["sampler"], sampler),
        versions={package: _then(earlier.get(package), now) for package, now in versions.items()},
    )
    recorder.log(f"loaded {name} ({base.revision}) on {base.device} in {base.dtype}; sampler {sampler}")


def hold_to_revisions(
    recorder: Recorder, teacher: Speaker | None, writer: Speaker | None, grader: Grader
) -> None:
    """Of what a run uses besides its student."""
    now = {role: each.base.revision for role, each in (("teacher", teacher), ("writer", writer)) if each}
    if isinstance(grader, OwnGrader):
        now["grader"] = grader.digest
    workspace, run_id = recorder.workspace, recorder.run.subject_id
    before = json.loads(workspace.value("SELECT other_revisions FROM runs WHERE id = ?", run_id) or "{}")
    for role, revision in now.items():
        if before.get(role, revision) != revision:
            raise UserError(f"the {role} has changed since the run began; restore it or start a new run")
    recorder.set(other_revisions=now)


def _then(earlier: str | None, now: str) -> str:
    if earlier is None:
        return now
    return earlier if earlier.split(" then ")[-1] == now else f"{earlier} then {now}"


def _source_digest() -> str:
    """Two checkouts have the same version number."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]
