from types import SimpleNamespace

from engine.worker import threads


def test_threads_follow_the_cores_that_other_programs_leave(monkeypatch):
    now, chosen = SimpleNamespace(clock=0.0, ours_and_idle=0.0), []
    monkeypatch.setattr(threads, "time", SimpleNamespace(monotonic=lambda: now.clock))
    monkeypatch.setattr(threads, "_ours_and_idle", lambda: now.ours_and_idle)
    monkeypatch.setattr(
        threads, "torch", SimpleNamespace(get_num_threads=lambda: 4, set_num_threads=chosen.append)
    )
    share = threads.ThreadShare()
    for seconds, cores in ((2, 3.9), (0.1, 0), (2, 2.2), (2, 0.2), (2, 16)):
        now.clock, now.ours_and_idle = now.clock + seconds, now.ours_and_idle + seconds * cores
        share.adjust()
    assert chosen == [4, 2, 1, 4]
