"""How far a run has come, written often enough to watch and seldom enough to cost nothing."""

import time
from collections import deque

from engine.store.recorder import Recorder

_WRITE_EVERY_SECONDS = 0.25
_RATE_OVER_SECONDS = 10
_ANSWERING = ("attempting", "evaluating")


class Progress:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.phase, self.epoch, self._done, self._total = "loading", 0, 0, 0
        self._began = self._written = time.monotonic()
        self._tokens = 0
        self._token_counts = deque([(self._began, 0)])
        self._answers_left = self._answers_made = 0

    def expect(self, answers: int) -> None:
        """Answers take most of a run's time, so the time left is reckoned from those still to come."""
        self._answers_left, self._began = answers, time.monotonic()

    def begin(self, epoch: int, phase: str, total: int) -> None:
        self.epoch, self.phase, self._done, self._total = epoch, phase, 0, total
        self._write()

    def advance(self, made: int, reused: int = 0, tokens: int = 0) -> None:
        self._done += made + reused
        self._tokens += tokens
        if self.phase in _ANSWERING:
            # An attempt that is found stored was counted with the evaluation that made it.
            self._answers_left = max(0, self._answers_left - made - reused * (self.phase == "evaluating"))
            self._answers_made += made
        if time.monotonic() - self._written >= _WRITE_EVERY_SECONDS:
            self._write()

    def _write(self) -> None:
        now = self._written = time.monotonic()
        while len(self._token_counts) > 1 and now - self._token_counts[1][0] > _RATE_OVER_SECONDS:
            self._token_counts.popleft()
        since, tokens_then = self._token_counts[0]
        self._token_counts.append((now, self._tokens))
        made = self._answers_made
        self._recorder.set(
            epoch=self.epoch,
            phase=self.phase,
            done=self._done,
            total=self._total,
            tokens_per_second=(self._tokens - tokens_then) / (now - since) if self._tokens else None,
            seconds_left=(now - self._began) / made * self._answers_left if made else None,
        )
