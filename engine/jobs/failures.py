"""Says in one line why a run failed, and what to change."""

import re
import signal

from engine.errors import UserError

_MEMORY_ADVICE = {
    "loading": "use a smaller model, model.dtype=bfloat16 or more model.gpus",
    "training": "lower train.batch_tokens, or raise model.gpus",
}
_MEMORY = re.compile(
    r"OutOfMemoryError|MemoryError|out of memory|can't allocate memory|Cannot allocate memory"
)
# Matched against the names and messages of an error and its causes, since libraries wrap each other's.
_KNOWN = {
    r"No space left on device|disk is full|quota exceeded": "the disk is full; free some space, then resume",
    r"GatedRepoError": (
        "the model is gated; accept its terms on huggingface.co and run `hf auth login`, then resume"
    ),
    r"trust_remote_code": (
        "the model needs code of its own; if you trust that, set model.trust_remote_code=true"
    ),
    r"(?:no|have a) file named .{0,20}\.safetensors": (
        "the model has no safetensors weights, and finsd unpickles nothing; convert it"
    ),
    r"RevisionNotFoundError": "the model has no such revision; check model.revision",
    r"RepositoryNotFoundError|HFValidationError|not a valid model identifier": (
        "there is no such model; check the spelling of model.name, or run `hf auth login` if it is private"
    ),
    r"LocalEntryNotFoundError|OfflineModeIsEnabled|couldn't connect to": (
        "the hub did not serve the model; check model.name and the network, or name a folder"
    ),
}


def explain(error: BaseException, phase: str | None) -> str:
    if isinstance(error, UserError):
        return str(error)
    chain: list[BaseException] = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    text = "\n".join(f"{type(link).__name__}: {link}" for link in chain)
    return _recognise(text, phase) or f"{text.splitlines()[0][:200]} (the log has the traceback)"


def explain_exit(code: int, output: str, phase: str | None) -> tuple[bool, str]:
    """For a worker that recorded no ending: whether it was killed, and the cause."""
    if code == -signal.SIGKILL:
        return True, "killed by SIGKILL, from a person or for lack of memory; it can be resumed"
    if code < 0:
        return True, f"ended by a signal ({signal.strsignal(-code)}); it can be resumed"
    last_line = output.strip().rpartition("\n")[2][:200]
    return False, _recognise(output, phase) or f"the worker exited with status {code}: {last_line}"


def _recognise(text: str, phase: str | None) -> str | None:
    if _MEMORY.search(text):
        advice = _MEMORY_ADVICE.get(phase or "loading", "lower sampler.batch_tokens")
        return f"out of memory while {phase or 'loading'}; {advice}"
    return next((advice for pattern, advice in _KNOWN.items() if re.search(pattern, text)), None)
