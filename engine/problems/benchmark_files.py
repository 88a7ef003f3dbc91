"""FinanceReasoning, which finsd may not ship: fetched at a pinned commit, or read from a folder."""

import hashlib
import os
import random
import urllib.request
from http.client import HTTPException
from pathlib import Path
from tempfile import NamedTemporaryFile

from engine.errors import UserError
from engine.problems.problem import Problem
from engine.problems.problem_files import Reading, read_problems

PARTS = ("train", "dev", "hard", "medium", "easy")
_COMMIT = "b0fe6455396f831955e4eb988472b4a563403bc5"
_ORIGIN = (
    f"https://raw.githubusercontent.com/BUPT-Reasoning-Lab/FinanceReasoning/{_COMMIT}/data/FinanceReasoning"
)
_SHA256 = {
    "hard": "ca8c055ef104176131da2e0f533897350cde3b93c4754575b09c7c7fbd046d9f",
    "medium": "98098f9b54c0a8c6192b3f3f8b7afe514b0fef2b0972ff0fe63ff43202c20e22",
    "easy": "53890ee130f33759cf53cc71943248671e27e6035e75e4234373587784e56dd9",
}
_OF_MEDIUM = {"train": slice(220), "dev": slice(220, 320)}
_VARIABLE = "FINSD_FINANCE_REASONING"


def benchmark_problems(part: str) -> list[Problem]:
    if part not in _OF_MEDIUM:
        return read_problems(str(_file(part)), Reading())
    # A few questions are there twice, and must not land on both sides.
    distinct = list({problem.question: problem for problem in benchmark_problems("medium")}.values())
    random.Random(0).shuffle(distinct)
    return distinct[_OF_MEDIUM[part]]


def _file(level: str) -> Path:
    origin, name = os.environ.get(_VARIABLE) or _ORIGIN, f"{level}.json"
    cached = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "finsd", _COMMIT, name).expanduser()
    is_folder = not origin.startswith(("http://", "https://"))
    path = Path(origin, name).expanduser() if is_folder else cached
    if path.is_file() and _is_intact(path.read_bytes(), level):
        return path
    if is_folder:
        raise UserError(f"{path} is missing, or is not the file of commit {_COMMIT[:7]}")
    try:
        with urllib.request.urlopen(f"{origin.rstrip('/')}/{name}", timeout=30) as response:
            content = response.read()
    except (OSError, HTTPException) as error:
        raise UserError(
            f"cannot download {origin}/{name} ({error}); set ${_VARIABLE} to a folder that holds it"
        ) from error
    if not _is_intact(content, level):
        raise UserError(f"{origin}/{name} has the wrong checksum, so it was not kept")
    cached.parent.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=cached.parent, delete=False) as partial:
        partial.write(content)
    return Path(partial.name).replace(cached)


def _is_intact(content: bytes, level: str) -> bool:
    return hashlib.sha256(content).hexdigest() == _SHA256[level]
