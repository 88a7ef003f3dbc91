"""Stands in for NVML where there is no GPU. The cards are a JSON list in the file $TEST_CARDS."""

import json
import os
from pathlib import Path
from types import SimpleNamespace


class NVMLError(Exception):
    pass


def _cards():
    return json.loads(Path(os.environ["TEST_CARDS"]).read_text())


def nvmlInit():
    pass


def nvmlDeviceGetCount():
    return len(_cards())


def nvmlDeviceGetHandleByIndex(index):
    return {"uuid": f"GPU-test{index}", "used": 0, "processes": 0} | _cards()[index]


def nvmlDeviceGetUUID(card):
    return card["uuid"]


def nvmlDeviceGetMemoryInfo(card):
    return SimpleNamespace(used=card["used"] * 2**30, total=80 * 2**30)


def nvmlDeviceGetUtilizationRates(card):
    return SimpleNamespace(gpu=90 if card["used"] else 0)


def nvmlDeviceGetComputeRunningProcesses(card):
    return [object()] * card["processes"]
