"""A checkpoint for each epoch, and the way back to the last one."""

import os
import shutil
from pathlib import Path

from safetensors import SafetensorError

from engine.errors import UserError
from engine.method.context import RunContext
from engine.store.runs import adapter_path


def save_checkpoint(run: RunContext) -> None:
    """The folder appears whole or not at all, and before the row, so a row always has its adapter."""
    if run.epoch:
        folder = adapter_path(run.recorder.workspace, run.recorder.run, run.epoch)
        partial = folder.with_name(f".{folder.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        run.student.save(partial)
        run.teacher.save(partial)
        for path in (*partial.iterdir(), partial):
            _flush(path)
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)
        _flush(folder.parent)
    run.recorder.checkpoint(run.epoch, run.step, run.student.policy.digest)


def restore(run: RunContext) -> bool:
    """Puts the run at its last checkpoint, and says whether that has been evaluated."""
    last = run.recorder.rewind()
    if last is None:
        save_checkpoint(run)
    elif last["epoch"]:
        run.step = last["step"]
        load_checkpoint(run, last["epoch"], last["adapter"])
        run.recorder.log(f"resuming from the checkpoint of epoch {run.epoch}")
    evaluated = last is not None and last["accuracy"] is not None
    per_evaluation = len(run.held_out) * run.settings.eval.replicates
    epochs_left = run.settings.epochs - run.epoch
    run.progress.expect(
        epochs_left * len(run.items["train"]) + (epochs_left + (not evaluated)) * per_evaluation,
        run.settings.epochs,
    )
    return evaluated


def load_checkpoint(run: RunContext, epoch: int, digest: str) -> None:
    """Checkpoints are loaded in rising order: the base has no folder to go back to."""
    folder = adapter_path(run.recorder.workspace, run.recorder.run, epoch)
    try:
        if epoch:
            run.student.load(folder)
            run.teacher.load(folder)
    except (OSError, SafetensorError) as error:
        raise UserError(f"the checkpoint {folder} is damaged ({error}); restore it from a copy") from error
    if run.student.policy.digest != digest:
        raise UserError(f"the adapter in {folder} is not the one that was saved; restore it from a copy")
    run.epoch = epoch


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
