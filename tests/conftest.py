import os
import shutil

import pytest
from hypothesis import settings

from engine.store.workspace import Workspace
from tests.support import Finsd

# As in a worker: with the default, torch in this process is many times slower beside a busy core.
os.environ.setdefault("GOMP_SPINCOUNT", "1000")

pytest_plugins = ["tests.app_user"]
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def finsd(tmp_path):
    command = Finsd(tmp_path / "runs")
    yield command
    command.kill_all()


@pytest.fixture
def workspace(finsd):
    with Workspace(finsd.root) as opened:
        yield opened


@pytest.fixture(scope="session")
def practised(tmp_path_factory):
    """A workspace after `finsd run practice --wait`. Tests only read it."""
    command = Finsd(tmp_path_factory.mktemp("practised") / "runs")
    command.printed = command("run", "practice", "--wait").stdout
    return command


@pytest.fixture
def practised_copy(practised, finsd):
    shutil.copytree(practised.root, finsd.root)
    return finsd


@pytest.fixture(scope="session")
def practice():
    """The practice student, with no adapter."""
    from engine.models.base import BaseModel
    from engine.spec.loading import load

    return BaseModel(load("practice").model)


@pytest.fixture(scope="session", params=["gpt2", "gemma2", "gpt_oss"])
def tiny_folder(request, tmp_path_factory):
    """Random models with absolute positions, with a capped head and a sliding window, and with experts."""
    from tests.tiny_models import save_random_model

    return save_random_model(request.param, tmp_path_factory.mktemp(request.param))
