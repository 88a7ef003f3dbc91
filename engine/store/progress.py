"""How far a run has come, written often enough to watch and seldom enough to cost nothing."""

import time
from collections import defaultdict, deque
from dataclasses import dataclass

from engine.store.recorder import Recorder

_WRITE_EVERY_SECONDS = 0.25
_RATE_OVER_SECONDS = 10
_ANSWERING = ("attempting", "evaluating")


@dataclass
class _Work:
    """One kind of work, of which the pace so far says how long the rest will take."""

    seconds: float = 0
    made: int = 0
    left: int = 0


class Progress:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.phase, self.epoch, self._done, self._total = "loading", 0, 0, 0
        self._timed = self._written = time.monotonic()
        self._tokens = 0
        self._token_counts = deque([(self._timed, 0)])
        self._work = defaultdict[str, _Work](_Work)
        self._last_epoch = 0

    def expect(self, answers: int, last_epoch: int = 0) -> None:
        self._work[_ANSWERING[0]].left, self._last_epoch = answers, last_epoch

    def begin(self, epoch: int, phase: str, total: int) -> None:
        self._count_time()
        self.epoch, self.phase, self._done, self._total = epoch, phase, 0, total
        if phase not in _ANSWERING:
            # Later epochs are taken to have as many errors as this one.
            self._current.left = total * (1 + max(0, self._last_epoch - epoch))
        self._write()

    def advance(self, made: int, reused: int = 0, tokens: int = 0) -> None:
        self._done += made + reused
        self._tokens += tokens
        # An attempt that is found stored was counted with the evaluation that made it.
        self._current.left = max(0, self._current.left - made - reused * (self.phase != "attempting"))
        self._current.made += made
        if time.monotonic() - self._written >= _WRITE_EVERY_SECONDS:
            self._write()

    @property
    def _current(self) -> _Work:
        return self._work[_ANSWERING[0] if self.phase in _ANSWERING else self.phase]

    def _count_time(self) -> None:
        since, self._timed = self._timed, time.monotonic()
        self._current.seconds += self._timed - since

    def _write(self) -> None:
        self._count_time()
        now = self._written = time.monotonic()
        while len(self._token_counts) > 1 and now - self._token_counts[1][0] > _RATE_OVER_SECONDS:
            self._token_counts.popleft()
        since, tokens_then = self._token_counts[0]
        self._token_counts.append((now, self._tokens))
        paced = [work for work in self._work.values() if work.made]
        self._recorder.set(
            epoch=self.epoch,
            phase=self.phase,
            done=self._done,
            total=self._total,
            tokens_per_second=(self._tokens - tokens_then) / (now - since) if self._tokens else None,
            seconds_left=sum(work.seconds / work.made * work.left for work in paced) if paced else None,
        )
