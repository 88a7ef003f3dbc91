import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from engine.errors import UserError
from engine.problems.benchmark_files import benchmark_problems
from tests.support import FINANCE_REASONING, needs_finance_reasoning


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A folder, served in the place of the benchmark's repository."""
    folder = tmp_path / "mirror"
    folder.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("FINSD_FINANCE_REASONING", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield folder
        server.shutdown()


@needs_finance_reasoning
def test_a_file_is_downloaded_once_and_again_if_its_copy_is_damaged(mirror, tmp_path):
    served = shutil.copyfile(FINANCE_REASONING / "hard.json", mirror / "hard.json")
    assert len(benchmark_problems("hard")) == 238
    [cached] = (tmp_path / "cache").rglob("*.json")
    cached.write_text("[]")
    assert len(benchmark_problems("hard")) == 238
    served.unlink()
    assert len(benchmark_problems("hard")) == 238


def test_a_failed_or_altered_download_is_refused_and_not_kept(mirror, tmp_path):
    with pytest.raises(UserError, match=r"cannot download .*404.* set \$FINSD_FINANCE_REASONING to a folder"):
        benchmark_problems("hard")
    (mirror / "hard.json").write_text('[{"question": "q", "ground_truth": 1}]')
    with pytest.raises(UserError, match="wrong checksum"):
        benchmark_problems("hard")
    assert not (tmp_path / "cache").exists()


@needs_finance_reasoning
def test_with_no_network_a_folder_gives_three_sets_that_share_no_question(monkeypatch):
    monkeypatch.setenv("FINSD_FINANCE_REASONING", str(FINANCE_REASONING))
    train, dev, hard = ({p.question for p in benchmark_problems(part)} for part in ("train", "dev", "hard"))
    assert (len(train), len(dev)) == (220, 100)
    assert not (train & dev or train & hard or dev & hard)
    with pytest.raises(UserError, match=r"easy\.json is missing"):
        benchmark_problems("easy")
